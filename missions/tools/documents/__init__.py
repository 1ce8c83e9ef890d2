"""A file's text, as a person sees it in the file's own program. A document is converted once, in another process."""

import hashlib
import re
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from missions.tools.documents.kinds import ZIP, document_kind, is_document, is_mail
from missions.tools.documents.limits import AN_ARCHIVE, MAX_BYTES, MAX_CHARACTERS, MAX_SECONDS, Converted
from missions.tools.plain_text import Unreadable, decode
from missions.workspace.apart import GaveUp, Helpers

if TYPE_CHECKING:
    from missions.brain.parts import Image

__all__ = ["document_kind", "holds", "is_document", "page_image", "parsed", "scanned_pages", "to_text"]

MOST_KEPT = 200  # documents, of MAX_CHARACTERS in all
_MARKS = re.compile(r"</?(?:sup|sub|s|u)>|[*~`]|(?<=\d),(?=\d{3}\b)")
_GAPS = re.compile(r"(?:<br>|[|,\s])+")

Cancelled = Callable[[], bool]
ParsedT = TypeVar("ParsedT")

_parsers = Helpers()
_kept: dict[tuple[object, bytes], Converted] = {}  # the one that was used longest ago comes first
_kept_lock = threading.Lock()


def to_text(name: str, content: bytes, cancelled: Cancelled = lambda: False) -> str:
    """A document as Markdown, or a text file's text. The content decides which: names are often wrong."""
    if is_document(name, content):
        return _converted(name, content, cancelled).text
    if content.startswith(ZIP):
        raise Unreadable(AN_ARCHIVE)
    return decode(content).text.replace("\0", "")


def scanned_pages(name: str, content: bytes, cancelled: Cancelled = lambda: False) -> list[int]:
    """The pages of a PDF, from 1, that can only be read by looking at them."""
    return list(_converted(name, content, cancelled).scanned) if is_document(name, content) else []


def page_image(content: bytes, page: int, cancelled: Cancelled = lambda: False) -> "Image":
    from missions.tools.documents import pdf

    return parsed(partial(pdf.draw, content, page), cancelled)


def holds(name: str, content: bytes, wanted: str, cancelled: Cancelled = lambda: False) -> bool:
    """Whether a file has some text. In a document, bold type or a cell's border in the middle of it does not count."""
    text = to_text(name, content, cancelled)
    if wanted in text or not is_document(name, content):
        return wanted in text
    bare, wanted = (_GAPS.sub(" ", _MARKS.sub("", each)).strip() for each in (text, wanted))
    return bool(wanted) and wanted in bare


def parsed(parse: "partial[ParsedT]", cancelled: Cancelled = lambda: False) -> ParsedT:
    """Run a parser in a process of its own. A small file can keep one busy for minutes."""
    try:
        return _parsers.run(parse, MAX_SECONDS, cancelled)
    except GaveUp:
        if cancelled():
            raise Unreadable("Reading it was interrupted.") from None
        raise Unreadable(f"It is too large to read in {MAX_SECONDS} seconds and 2 GB. Split it into parts.") from None


def _converted(name: str, content: bytes, cancelled: Cancelled) -> Converted:
    from django_scopes import get_scope

    from missions.tools.documents.convert import convert

    if len(content) > MAX_BYTES:
        raise Unreadable(f"The file is too large: the limit is {MAX_BYTES // 10**6} MB.")
    # By tenant, or a quick answer would tell one tenant that another has the same file.
    key = (getattr(get_scope().get("tenant"), "pk", None), hashlib.sha256(content).digest())
    with _kept_lock:
        if key in _kept:
            return _kept.setdefault(key, _kept.pop(key))
    converted = parsed(partial(convert, content, is_mail(name, content)), cancelled)
    with _kept_lock:
        _kept[key] = converted
        while len(_kept) > MOST_KEPT or sum(len(each.text) for each in _kept.values()) > MAX_CHARACTERS:
            del _kept[next(iter(_kept))]
    return converted
