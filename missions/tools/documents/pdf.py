"""A PDF, page by page. This runs in a helper process.

pdf-inspector finds headings, columns and tables. It is the engine inside anydoc, which itself gives no pages and
refuses a whole file for one scanned page. PDFium shows what that reading missed, and draws pages.
"""

import ctypes
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from missions.tools.documents.limits import MAX_PAGES, Converted
from missions.tools.markup import PICTURE
from missions.tools.plain_text import Unreadable

if TYPE_CHECKING:
    from missions.brain.parts import Image

_MOST_STAMPED = 200  # characters; a scanner or a signing service adds a line or two of text to its picture
_SMALLEST_PICTURE = 0.01  # of the page; less is a bullet or a rule
_MARKUP = re.compile(r"</?(?:sup|sub|s|u)>")


def read(content: bytes) -> Converted:
    with _opened(content) as document:
        if len(document) > MAX_PAGES:
            raise Unreadable(f"The PDF is too large: the limit is {MAX_PAGES:,} pages.")
        laid_out, pages, scanned = _laid_out(content, len(document)), [], []
        for number, markdown in enumerate(laid_out, 1):
            with closing(document[number - 1]) as page:
                text, is_scan = _page(document, page, markdown, number)
            pages.append(f"[Page {number}]\n{text}")
            scanned += [number] * is_scan
        files = [document.get_attachment(place).get_name() for place in range(document.count_attachments())]
    notes = [f"[Files attached to the PDF, not shown: {', '.join(files)}]"] * bool(files)
    return Converted("\n\n".join([*notes, *pages]), tuple(scanned))


def sizes(content: bytes) -> list[tuple[float, float]]:
    with _opened(content) as document:
        return [document.get_page_size(place) for place in range(min(len(document), MAX_PAGES))]


def draw(content: bytes, number: int) -> "Image":
    from missions.tools import images

    with _opened(content) as document:
        if not 1 <= number <= len(document):
            raise Unreadable(f"There is no page {number}. The PDF has {len(document)}.")
        page = document[number - 1]
        return images.fitted(page.render(scale=images.LONGEST_SIDE / max(page.get_size())).to_pil())


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    import pypdfium2

    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            document.init_forms()
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("The PDF is encrypted. Save a copy without the password.") from None
        raise Unreadable("The PDF is damaged and can't be read.") from None


def _laid_out(content: bytes, count: int) -> list[str]:
    """Each page's Markdown, or "" where it could not be made. PDFium opens files that pdf-inspector can't."""
    import pdf_inspector

    try:
        pages = pdf_inspector.extract_pages_markdown_bytes(content[content.find(b"%PDF-") :]).pages
    except ValueError:
        pages = []
    return [page.markdown.strip() for page in pages] if len(pages) == count else [""] * count


def _page(document: Any, page: Any, markdown: str, number: int) -> tuple[str, bool]:
    """Its text, and whether it is a scan."""
    from pypdfium2 import raw

    # PDFium marks a hyphen at the end of a line with U+0002 or U+FFFE.
    plain = re.sub("[\x02\ufffe\r]", "", page.get_textpage().get_text_range()).strip()
    area = max(page.get_width() * page.get_height(), 1)
    bounds = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    pictures = [(right - left) * (top - bottom) / area for left, bottom, right, top in bounds]
    lines = [markdown or plain]
    if markdown and (missed := _missed(markdown, plain)):
        lines.append(f"[Also on this page] {missed}")
    if not lines[0] or _is_garbled(lines[0]):
        is_scan = raw.FPDFPage_CountObjects(page) > 0
        lines = [f"[Page {number} is a picture, with no text that can be read.]" if is_scan else "[It is blank.]"]
    elif is_scan := sum(pictures) > 0.5 and len(plain) <= _MOST_STAMPED:
        lines.append(f"[Page {number} is a picture, with no text but this.]")
    elif count := sum(share >= _SMALLEST_PICTURE for share in pictures):
        lines.append(f"[{PICTURE}]" if count == 1 else f"[{count} pictures, not shown]")
    elif not markdown and "\n" in plain:
        lines.append("[This page's layout could not be read, so columns may run together.]")
    return "\n".join([*lines, *_annotations(document, page)]), is_scan


def _is_garbled(text: str) -> bool:
    """A font that does not say which letters it draws gives control characters, or private ones."""
    start = "".join(text[:2000].split())
    return sum(each == "\ufffd" or not each.isprintable() for each in start) > len(start) / 3


def _missed(markdown: str, plain: str) -> str:
    """The lines that the Markdown lacks. pdf-inspector drops what it takes for a page number, which may be a sum."""

    def words(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text))

    have, want = words(_MARKUP.sub("", markdown)), words(plain)
    letters = Counter("".join(want)) - Counter("".join(have))
    lacking = {word for word in Counter(want) - Counter(have) if Counter(word) <= letters} if letters else set()
    lines = []
    for line in sorted(plain.splitlines(), key=len) if lacking else ():
        if found := lacking.intersection(words(line)):
            lines.append(line.strip())
            lacking -= found
    return " / ".join(sorted(lines, key=plain.find))


def _annotations(document: Any, page: Any) -> Iterator[str]:
    from pypdfium2 import raw

    for place in range(raw.FPDFPage_GetAnnotCount(page)):
        each = raw.FPDFPage_GetAnnot(page, place)
        kind = raw.FPDFAnnot_GetSubtype(each)
        if kind == raw.FPDF_ANNOT_WIDGET and (form := document.formenv):
            value = _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, each))
            is_radio = raw.FPDFAnnot_GetFormFieldType(form, each) == raw.FPDF_FORMFIELD_RADIOBUTTON
            if value and (not is_radio or raw.FPDFAnnot_IsChecked(form, each)):
                yield f"[Form field] {_string(partial(raw.FPDFAnnot_GetFormFieldName, form, each))}: {value}"
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            said = " ".join(_string(partial(raw.FPDFAnnot_GetStringValue, each, b"Contents")).split())
            if kind == raw.FPDF_ANNOT_STRIKEOUT:
                yield "[A reader has struck out some of this page's text.]"
            if said:
                yield f"[Comment: {said}]"
        raw.FPDFPage_CloseAnnot(each)


def _string(fill: Callable[[Any, int], int]) -> str:
    """PDFium first says how many bytes of UTF-16 it has, and then fills a buffer."""
    buffer = ctypes.create_string_buffer(size := fill(None, 0))
    fill(ctypes.cast(buffer, ctypes.POINTER(ctypes.c_ushort)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
