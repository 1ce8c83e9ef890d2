"""Template tags for what an agent wrote about its files. None makes a query or reads a file."""

from django import template
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from foundation import media
from foundation.filters import markdown
from missions.models import Handover
from missions.pages.reading.sources import Frozen, Live
from missions.pages.reading.tables import first_rows

register = template.Library()

EXCERPT_ROWS, EXCERPT_COLUMNS, EXCERPT_LINES = 6, 8, 12


@register.filter
def is_image(path: str) -> bool:
    return bool(media.image_type(path))


@register.simple_tag
def handed_markdown(text: str, mission_id: str, path: str = "") -> SafeString:
    """For a card whose title is an h3. Links and images lead to the files as they were handed over."""
    return format_html('<div class="handed">{}</div>', markdown(text, Frozen.place(mission_id, path, top_heading=4)))


@register.simple_tag
def live_markdown(text: str, mission_id: str) -> SafeString:
    return markdown(text, Live.place(mission_id, "", top_heading=3))


@register.simple_tag
def excerpt(handover: Handover) -> str:
    """How its main deliverable starts."""
    text = handover.excerpt.removeprefix("\ufeff")
    if not (text.strip() and handover.deliverables):
        return ""
    path = handover.deliverables[0].path
    if path.lower().endswith(media.MARKDOWN):
        return handed_markdown(text, handover.mission_id, path)
    if path.lower().endswith(media.TABLES) and (rows := first_rows(text, EXCERPT_ROWS, EXCERPT_COLUMNS)[0]):
        return format_html(
            '<div class="handed">{}</div>', render_to_string("missions/reading/table.html", {"rows": rows})
        )
    start = "\n".join(text.strip("\r\n").splitlines()[:EXCERPT_LINES])
    return format_html('<div class="handed"><p class="wrap" dir="auto">{}</p></div>', start)
