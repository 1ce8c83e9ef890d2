"""Template filters for money, time and text that someone else wrote."""

from datetime import datetime

from django import template
from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from foundation import markup, money
from foundation.values import in_words

register = template.Library()
register.filter("dollars", money.dollars)
register.filter("in_words", in_words)


@register.filter
def when(moment: datetime | None) -> str:
    """A time in the active zone, with as much of the date as tells it from today."""
    if not moment:
        return ""
    local, today = timezone.localtime(moment), timezone.localdate()
    day = "" if local.date() == today else "j M, " if local.year == today.year else "j M Y, "
    return _time(moment, dateformat.format(local, f"{day}H:i"))


@register.filter
def ago(moment: datetime) -> str:
    seconds = (timezone.now() - moment).total_seconds()
    roughly = seconds if seconds < 3600 else seconds // 3600 * 3600
    return _time(moment, "just now" if seconds < 60 else f"{duration(roughly)} ago")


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
def markdown(text: str, place: markup.Place | None = None) -> SafeString:
    try:
        html = mark_safe(markup.to_html(text, place))
    except markup.TooIntricate:
        html = format_html(
            '<p class="help">Too intricate to format, so shown as written.</p><p class="wrap">{}</p>', text
        )
    return format_html('<div class="prose" dir="auto">{}</div>', html)
