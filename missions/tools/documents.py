"""The text of a file: PDF, Word, Excel, or any kind of plain text."""

import csv
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from datetime import time as time_of_day
from functools import partial
from io import BytesIO, StringIO
from typing import Any, TypeVar

from missions.tools.plain_text import Decoded, Unreadable, decode, replace_once
from missions.workspace.apart import GaveUp, Helpers

__all__ = ["Decoded", "Unreadable", "decode", "is_document", "parsed", "replace_once", "to_text"]

MAX_BYTES = 100_000_000  # a file's size, and how much it may grow when unpacked
MAX_CHARACTERS = 50_000_000
MAX_PAGES = 5_000
MAX_CELLS = 5_000_000  # with the empty ones before the last in each row
MAX_SECONDS = 120

_PDF = b"%PDF-"
_ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0"  # Office before 2007, and the wrapper of any Office file with a password
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"

_parsers = Helpers()
ParsedT = TypeVar("ParsedT")


def is_document(content: bytes) -> bool:
    """Whether these bytes are a PDF or an office file, whatever they are called."""
    return content[:1024].lstrip().startswith((_PDF, _ZIP, _OLE))


def parsed(parse: "partial[ParsedT]", cancelled: Callable[[], bool] = lambda: False) -> ParsedT:
    """Run a parser in a process of its own. A small file can keep one busy for minutes."""
    try:
        return _parsers.run(parse, MAX_SECONDS, cancelled)
    except GaveUp:
        if cancelled():
            raise Unreadable("Reading it was interrupted.") from None
        raise Unreadable(f"It is too large to read in {MAX_SECONDS} seconds and 2 GB. Split it into parts.") from None


def to_text(name: str, content: bytes, cancelled: Callable[[], bool] = lambda: False) -> str:
    """The file's text. Its content decides how it is read: names and content types are often wrong."""
    if len(content) > MAX_BYTES:
        raise Unreadable(f"The file is too large: the limit is {MAX_BYTES // 10**6} MB.")
    if content.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise Unreadable("The file is encrypted. Save a copy without the password.")
        raise Unreadable("The file is in an old binary Office format. Save it as .docx, .xlsx or PDF.")
    if not is_document(content) and not (name.lower().endswith(".pdf") and _PDF in content[:1024]):
        return decode(content).text.replace("\0", "")
    return parsed(partial(_document, content, MAX_CELLS), cancelled)


def _document(content: bytes, most_cells: int) -> str:
    try:
        return _join(_office(content, most_cells) if content.startswith(_ZIP) else _pdf(content))
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # the parsers raise all sorts of errors on a broken file
        raise Unreadable(f"The file is damaged and can't be read ({str(error)[:200]}).") from error


def _join(pieces: Iterator[str]) -> str:
    text = StringIO()
    for piece in pieces:
        text.write(piece)
        if text.tell() > MAX_CHARACTERS:
            raise Unreadable(f"The file is too large when unpacked: the limit is {MAX_CHARACTERS:,} characters.")
    # A PDF's font can map to NUL or half a character, which no database stores.
    return text.getvalue().replace("\0", "").encode(errors="replace").decode().strip()


def _pdf(content: bytes) -> Iterator[str]:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError, LimitReachedError

    found_text = False
    try:
        reader = PdfReader(BytesIO(content))
        if len(reader.pages) > MAX_PAGES:
            raise Unreadable(f"The PDF is too large: the limit is {MAX_PAGES:,} pages.")
        for number, page in enumerate(reader.pages, 1):
            text = page.extract_text().strip()
            found_text = found_text or bool(text)
            yield f"[Page {number}]\n{text or '(No text on this page. It may be a scan.)'}\n\n"
        fields = reader.get_fields() or {}
    except FileNotDecryptedError as error:
        raise Unreadable("The PDF is encrypted. Save a copy without the password.") from error
    except LimitReachedError as error:
        raise Unreadable("The PDF is too large when unpacked.") from error
    if filled := [f"{name}: {field.value}\n" for name, field in fields.items() if field.value]:
        yield "[Form fields]\n" + "".join(filled)
    elif not found_text:
        raise Unreadable("The PDF has no text. It is probably scanned, and needs OCR first.")


def _office(content: bytes, most_cells: int) -> Iterator[str]:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        parts = archive.infolist()
    # zipfile never unpacks more than the size that a part declares. The file's own size allows for pictures.
    if sum(part.file_size for part in parts) > MAX_BYTES + len(content):
        raise Unreadable(f"The file is too large when unpacked: the limit is {MAX_BYTES // 10**6} MB.")
    if any(part.filename.startswith("word/") for part in parts):
        return _docx(content)
    if any(part.filename == "xl/workbook.xml" for part in parts):
        return _xlsx(content, most_cells)
    raise Unreadable("The file is a binary zip archive, and neither a .docx nor an .xlsx file.")


def _docx(content: bytes) -> Iterator[str]:
    from docx import Document
    from docx.oxml import parse_xml

    document = Document(BytesIO(content))
    for block in _blocks(document.element.body):
        yield block + "\n"
    for relation in document.part.rels.values():
        kind = relation.reltype.rpartition("/")[2]
        if kind in ("header", "footer", "footnotes", "endnotes", "comments"):
            text = "\n".join(_blocks(parse_xml(relation.target_part.blob))).strip()
            yield f"\n[{kind.capitalize()}]\n{text}\n" if text else ""


def _blocks(container: Any) -> Iterator[str]:
    """Paragraphs and table rows in order. python-docx's own walk skips content controls and tracked insertions."""
    for element in container:
        if element.tag == _W + "p":
            yield _paragraph_prefix(element) + "".join(_runs(element))
        elif element.tag == _W + "tr":
            yield "| " + " | ".join(_cells(element)) + " |"
        else:
            yield from _blocks(element)


def _paragraph_prefix(paragraph: Any) -> str:
    style = paragraph.style or ""
    if style[:-1] == "Heading" and style[-1].isdigit():
        return "#" * int(style[-1]) + " "
    return "- " if style.startswith(("ListB", "ListN")) or paragraph.find(f"{_W}pPr/{_W}numPr") is not None else ""


def _runs(container: Any) -> Iterator[str]:
    for element in container:
        if element.tag in (_W + "del", _W + "moveFrom", _FALLBACK):
            continue
        if element.tag in (_W + "r", _W + "p"):
            yield element.text if element.tag == _W + "r" else "\n"  # a paragraph in here is in a text box
        yield from _runs(element)


def _cells(row: Any) -> Iterator[str]:
    for element in row:
        if element.tag == _W + "tc":
            yield " ".join(" ".join(_blocks(element)).split()).replace("|", r"\|")
            yield from [""] * (min(element.grid_span, 64) - 1)
        else:
            yield from _cells(element)


def _xlsx(content: bytes, most_cells: int) -> Iterator[str]:
    from openpyxl import load_workbook

    cells_left = most_cells
    with closing(load_workbook(BytesIO(content), read_only=True, data_only=True, keep_links=False)) as book:
        formulas = _Formulas(content)
        for sheet in book.worksheets:
            yield f"\n[Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}]\n"
            for number, row in enumerate(_rows(sheet), 1):
                cells_left -= len(row) or 1
                if cells_left < 0:
                    raise Unreadable(
                        f"The workbook is too large: by row {number:,} of “{sheet.title}” it spans over {most_cells:,} "
                        "cells. Delete any stray cells far from the data."
                    )
                if row:
                    yield _csv_line([_shown(formulas.value_of(cell)) for cell in row])


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong, in either direction
    yield from sheet.iter_rows()


class _Formulas:
    """A workbook that a script wrote has formulas with no results. They are shown, lest the cells look empty."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._book: Any = None
        self._title = ""
        self._rows: Iterator[tuple[Any, ...]] = iter(())
        self._row: tuple[Any, ...] = ()
        self._number = 0

    def value_of(self, cell: Any) -> Any:
        """Cells must come in reading order: a second reader of the file follows along, and only when needed."""
        if cell.value is not None or cell.data_type != "n" or not hasattr(cell, "row"):
            return cell.value
        if cell.parent.title != self._title:
            from openpyxl import load_workbook

            self._book = self._book or load_workbook(BytesIO(self._content), read_only=True, keep_links=False)
            self._title, self._number = cell.parent.title, 0
            self._rows = _rows(self._book[self._title])
        while self._number < cell.row:
            self._row, self._number = next(self._rows), self._number + 1
        formula = self._row[cell.column - 1].value
        return getattr(formula, "text", formula)


def _shown(value: Any) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time_of_day() else value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that Excel keeps, without binary rounding noise
    return "" if value is None else str(value)


def _csv_line(values: list[str]) -> str:
    if not any(values):
        return ""
    while not values[-1]:
        values.pop()
    line = StringIO()
    csv.writer(line, lineterminator="\n").writerow(values)
    return line.getvalue()
