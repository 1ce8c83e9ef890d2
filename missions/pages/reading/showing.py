"""What the viewer shows of one file."""

import io
from dataclasses import dataclass, field, replace
from functools import partial

from django.utils.safestring import mark_safe

from foundation import media
from foundation.filters import markdown
from foundation.guardrails import mask
from missions.pages.reading import highlighting, tables
from missions.pages.reading.sources import Source
from missions.tools import documents
from missions.tools.plain_text import Unreadable, decode
from tenants import vault

MAX_TEXT_BYTES, MAX_DOCUMENT_BYTES = 5 * 2**20, 25 * 2**20
CHARACTERS_SHOWN = 100_000
PAGES_SHOWN = 200
PAGE_WIDTH = 1000  # with its height, this holds a page's room until it is drawn


@dataclass
class Shown:
    size: int
    kind: str = ""  # image, frame, pages, prose, table or code. Without one, `why_not` says why
    why_not: str = ""
    html: str = ""
    rows: list[list[str]] = field(default_factory=list)
    page_heights: list[int] = field(default_factory=list)
    masked: list[str] = field(default_factory=list)
    is_cut: bool = False
    is_converted: bool = False
    text_view: str = ""  # what its other view is called, if it has one


def show(source: Source, path: str, as_text: bool) -> Shown:
    kind = media.image_type(path)
    with source.open(path) as file:
        shown = Shown(file.seek(0, io.SEEK_END))
        if kind and not (kind == media.SVG and as_text):
            return replace(shown, kind="image", text_view="Source" * (kind == media.SVG))
        file.seek(0)
        content = file.read(MAX_DOCUMENT_BYTES if documents.document_kind(path) else MAX_TEXT_BYTES)
    try:
        if len(content) < shown.size:
            raise Unreadable(f"This file is larger than {len(content) >> 20} MB.")
        if documents.is_document("", content):  # without its name, mail is text
            _document(shown, source, path, content, as_text)
        else:
            _text(shown, source, path, text_of(content), as_text)
    except Unreadable as error:
        shown.why_not = str(error)
    return shown


def text_of(content: bytes) -> str:
    try:
        return decode(content).text.removeprefix("\ufeff")
    except Unreadable:
        raise Unreadable("This file is not plain text.") from None


def _document(shown: Shown, source: Source, path: str, content: bytes, as_text: bool) -> None:
    from missions.tools.documents import kinds, pdf

    if not content.startswith((kinds.ZIP, kinds.OLE, kinds.RTF)):
        shown.text_view = "Text"
        if not as_text:
            sizes = documents.parsed(partial(pdf.sizes, content))
            shown.page_heights = [round(PAGE_WIDTH * height / max(width, 1)) for width, height in sizes[:PAGES_SHOWN]]
            shown.kind, shown.is_cut = "pages", len(sizes) > PAGES_SHOWN
            return
    text = tables.with_short_tables(documents.to_text(path, content))
    shown.is_converted = True
    _prose(shown, source, path, _masked_start(shown, text[:MAX_TEXT_BYTES]))


def _text(shown: Shown, source: Source, path: str, text: str, as_text: bool) -> None:
    start, name = _masked_start(shown, text), path.lower()
    if name.endswith((*media.MARKDOWN, *media.HTML, *media.TABLES, ".svg")):
        shown.text_view = "Source"
    if not as_text:
        if name.endswith(media.MARKDOWN):
            return _prose(shown, source, path, start)
        if name.endswith(media.HTML):
            shown.kind, shown.is_cut = "frame", False
            return None
        if name.endswith(media.TABLES):
            shown.rows, has_more = tables.first_rows(start)
            shown.is_cut |= has_more
    if shown.rows:
        shown.kind = "table"
    else:
        shown.kind, shown.html = "code", mark_safe(highlighting.of_file(path, start))


def _masked_start(shown: Shown, text: str) -> str:
    text, hits = mask(text, vault.policy())  # before it is cut: half a secret would not be recognised
    shown.masked, shown.is_cut = [hit.what for hit in hits], len(text) > CHARACTERS_SHOWN
    return text[:CHARACTERS_SHOWN]


def _prose(shown: Shown, source: Source, path: str, text: str) -> None:
    place = replace(source.place(source.mission.id, path, 2), has_anchors=True, highlight=highlighting.of_blocks)
    shown.kind, shown.html = "prose", markdown(text, place)
