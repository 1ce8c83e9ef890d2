"""The design system's template tags. Every template has them without `{% load %}`."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from django import template
from django.forms.utils import flatatt
from django.template import Context
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from foundation.forms import Form
from foundation.money import dollars

register = template.Library()

MAX_DIFF_LINES = 2000
TONE_ICONS = {"good": "done", "bad": "alert", "waiting": "clock", "active": "info", "neutral": "info"}
MESSAGE_TONES = {"success": "good", "error": "bad", "warning": "waiting", "info": "neutral"}


@register.simple_tag
@lru_cache  # a list shows the same few in every row
def icon(name: str) -> SafeString:
    markup = '<svg class="icon icon-{0}" aria-hidden="true"><use href="{1}#{0}"/></svg>'
    return format_html(markup, name, static("icons.svg"))


@register.simple_tag
def badge(words: str, tone: str = "neutral", symbol: str = "") -> SafeString:
    """A status is always an icon and words."""
    return format_html('<span class="badge tone-{}">{}{}</span>', tone, icon(symbol or TONE_ICONS[tone]), words)


@register.simple_block_tag
def notice(content: str, tone: str = "neutral", symbol: str = "") -> SafeString:
    tone = MESSAGE_TONES.get(tone, tone)
    symbol = symbol or ("alert" if tone == "waiting" else TONE_ICONS[tone])
    return format_html('<div class="notice tone-{}">{}<div>{}</div></div>', tone, icon(symbol), content)


@register.simple_tag(takes_context=True)
def current(context: Context, page: str) -> str:
    return _current(context, reverse(page))


def _href(page: str, of: str) -> str:
    """`page` is the name of a URL, and `of` the id in it."""
    return reverse(page, args=[of] if of else [])


def _current(context: Context, href: str) -> str:
    path = context["request"].path
    return mark_safe('aria-current="page"') if path == href or (href != "/" and path.startswith(href)) else ""


@register.simple_tag(takes_context=True)
def nav_link(context: Context, page: str, words: str, symbol: str = "", of: str = "") -> SafeString:
    href, markup = _href(page, of), '<a class="nav-link" href="{}" {}>{}{}</a>'
    return format_html(markup, href, _current(context, href), icon(symbol) if symbol else "", words)


@register.simple_tag
def live(url: str, kinds: str = "", mission: str = "", every: str = "", throttle: str = "1s", select: str = "") -> str:
    """The attributes of a region that reads its content from `url` again after events whose kind starts so."""
    attributes = {
        "data-live": kinds,
        "data-mission": mission or None,
        "hx-get": url,
        "hx-headers": '{"X-Refresh": "1"}',
        "hx-trigger": f"live throttle:{throttle}" + (f", every {every}" if every else ""),
        "hx-select": f"#{select} > *" if select else None,
        "hx-swap": "innerMorph ignoreTitle:true",
        "hx-sync": "queue last",
    }
    return flatatt(attributes)


@register.inclusion_tag("components/field.html")
def field(
    form: Form,
    name: str,
    label: str,
    type: str = "text",
    help: str = "",
    choices: Iterable[tuple[Any, str]] | None = None,
    hide_label: bool = False,
    **attributes: Any,
) -> dict[str, Any]:
    """A labelled control with what was typed and its error. Further keywords become attributes, `_` as `-`."""
    value, error, own_id = form.values.get(name), form.error_at(name), f"{form.prefix}-{name}"
    described_by = " ".join(f"{own_id}-{part}" for part, text in (("help", help), ("error", error)) if text)
    attributes = {key.replace("_", "-"): given for key, given in attributes.items() if given != ""}
    attributes |= {"id": own_id, "name": name, "aria-describedby": described_by or None}
    if form.errors:
        attributes |= {"aria-invalid": "true" if error else None, "autofocus": bool(error)}
    return {
        "id": own_id,
        "name": name,
        "label": label,
        "hide_label": hide_label,
        # In a field of one line, a browser would silently drop the line breaks.
        "type": "textarea" if type == "text" and "\n" in str(value) else type,
        "help": help,
        "error": error,
        "value": "" if value is None else "\n".join(value) if isinstance(value, list) else str(value),
        "checked": str(value).lower() == "true",
        "choices": None if choices is None else [(str(option), words) for option, words in choices],
        "attributes": flatatt(attributes),
    }


@register.inclusion_tag("components/empty.html")
def empty_state(symbol: str, title: str, text: str, page: str = "", action: str = "", of: str = "") -> dict[str, str]:
    return {"symbol": symbol, "title": title, "text": text, "href": page and _href(page, of), "action": action}


@register.inclusion_tag("components/meter.html")
def meter(label: str, used: int, limit: int, money: bool = False, large: bool = False) -> dict[str, Any]:
    share = min(used / limit, 1) if limit else float(used > 0)
    show = dollars if money else str
    return {
        "label": label,
        "large": large,
        "used": show(used),
        "limit": show(limit),
        "percent": f"{max(share * 100, 1 if used else 0):.1f}",
        "tone": "waiting" if money and share >= 0.8 else "active",
    }


@register.inclusion_tag("components/diff.html")
def diff(text: str, limit: int = MAX_DIFF_LINES) -> dict[str, Any]:
    """One file's unified diff. Whatever comes before its first hunk is a heading, and not a change."""
    rows = text.removesuffix("\n").split("\n")
    first_hunk = next((place for place, row in enumerate(rows) if row.startswith("@@")), 0)
    rows = rows[first_hunk:]
    return {"lines": [(row[:1], row) for row in rows[:limit]], "left_out": max(len(rows) - limit, 0)}
