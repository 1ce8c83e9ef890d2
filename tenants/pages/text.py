"""Template filters for money, time and text that someone else wrote."""

from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from django import template
from django.utils import dateformat, timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from tenants import money

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

register = template.Library()
register.filter("dollars", money.dollars)


@register.filter
def when(moment: datetime | None) -> str:
    """A time in the tenant's zone, with as much of the date as tells it from today."""
    if not moment:
        return ""
    local, today = timezone.localtime(moment), timezone.localdate()
    day = "" if local.date() == today else "j M, " if local.year == today.year else "j M Y, "
    return _time(moment, dateformat.format(local, f"{day}H:i"))


@register.filter
def ago(moment: datetime) -> str:
    seconds = (timezone.now() - moment).total_seconds()
    return _time(moment, "just now" if seconds < 60 else f"{duration(seconds)} ago")


@register.filter
def duration(seconds: float) -> str:
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes} min" if minutes else f"{int(seconds)} s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours // 24} days" if hours >= 48 else f"{hours} h {minutes} min".removesuffix(" 0 min")


def _time(moment: datetime, words: str) -> SafeString:
    local = timezone.localtime(moment)
    in_full = dateformat.format(local, "j F Y, H:i:s T")
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(timespec="seconds"), in_full, words)


@register.filter
def markdown(text: str) -> SafeString:
    """Markdown from anyone. HTML in it stays text, and an image is only named, so that nothing is loaded."""
    import nh3

    html = nh3.clean(
        _parser().render(text),
        tags=nh3.ALLOWED_TAGS - {"img"},
        attributes={"a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )
    html = html.replace("<table>", '<div class="scroll"><table>').replace("</table>", "</table></div>")
    return mark_safe(f'<div class="prose" dir="auto">{html}</div>')


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    def image(renderer: Any, tokens: Any, index: int, *_: Any) -> str:
        return f"<em>[image: {escape(tokens[index].content or tokens[index].attrs['src'])}]</em>"

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.add_render_rule("image", image)
    return parser
