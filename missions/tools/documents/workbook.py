"""An .xlsx as a person sees it: each sheet with its row numbers and column letters, and each value in its format.

anydoc formats the cells. It refuses a sheet of more than some 500,000, so it is given each sheet in slices.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

import anydoc
from lxml import etree

from missions.tools.documents.limits import MAX_CELLS
from missions.tools.documents.markdown import Writer
from missions.tools.documents.package import (
    PARSING,
    POSITIONS,
    STRUCK,
    Element,
    Package,
    alike,
    attribute,
    comment,
    is_on,
    paragraphs,
    relations_part,
    wrap,
    zipped,
)
from missions.tools.markup import MERGED_NOTE, merged, table_lines
from missions.tools.plain_text import Unreadable

SLICE_CELLS, SLICE_ROWS = 50_000, 5_000
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d+)")
_ANCHOR = "\U000f0000"  # anydoc trims empty rows and columns, so a cell in a known place tells where the others are
_TRUE = ("1", "true")


@dataclass
class _Sheet:
    part: str
    cells: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))  # by row and column
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)


def read(package: Package) -> str:
    return _Workbook(package).text()


class _Workbook:
    def __init__(self, package: Package) -> None:
        self._package, main = package, package.main_part
        self._root = package.tree(main)
        self._cells_left, self._has_merged = MAX_CELLS, False
        styles = self._part("styles")
        fonts = [is_on(font.find("{*}strike")) for font in package.tree(styles).iterfind("{*}fonts/{*}font")]
        struck = {str(number) for number, is_struck in enumerate(fonts) if is_struck}
        formats = package.tree(styles).iterfind("{*}cellXfs/{*}xf")
        self._struck = {str(number) for number, each in enumerate(formats) if each.get("fontId") in struck}
        self._strings = list(self._shared_strings())
        # Some libraries save 0 as the result of every formula, and ask the program to work them out on opening.
        unworked = attribute(self._root.find("{*}calcPr"), "fullCalcOnLoad") in _TRUE
        self._no_result = ("", "0") if unworked else ("",)
        self._styles = {"xl/styles.xml": package.read(styles)} if styles in package.names else {}

    def text(self) -> str:
        relations, sheets = self._package.relations(self._package.main_part), []
        for listed in self._root.iterfind("{*}sheets/{*}sheet"):
            hidden = " (hidden)" * (listed.get("state", "visible") != "visible")
            lines = self._sheet(_Sheet(relations[attribute(listed, "id")].target)) or ["It is empty."]
            sheets.append("\n".join([f"[Sheet: {listed.get('name')}{hidden}]", *lines]))
        notes = [*self._package.notes(), *[MERGED_NOTE] * self._has_merged]
        return "\n\n".join([*(f"[{note}]" for note in notes), *sheets])

    def _part(self, kind: str) -> str:
        return next(iter(self._package.related(self._package.main_part, kind)), f"xl/{kind}.xml")

    def _shared_strings(self) -> Iterator[bytes]:
        if (part := self._part("sharedStrings")) in self._package.names:
            for _, string in etree.iterparse(self._package.open(part), tag="{*}si", **PARSING):
                _mark_runs(string)
                yield etree.tostring(string)
                string.clear()

    def _sheet(self, sheet: _Sheet) -> list[str]:
        parser = etree.iterparse(self._package.open(sheet.part), tag="{*}row", **PARSING)
        rows: list[Element] = []
        first = number = cells = 0
        for _, row in parser:
            number = int(row.get("r", number + 1))
            row.set("r", str(number))
            if row.attrib.pop("hidden", "") in _TRUE:
                sheet.hidden_rows.add(number)
            if rows and (cells > SLICE_CELLS or not 0 <= number - first < SLICE_ROWS):
                self._read_slice(sheet, rows)
                rows, cells = [], 0
            if len(row):
                first, cells = first if rows else number, cells + len(row)
                rows.append(row)
        if rows:
            self._read_slice(sheet, rows)
        self._decorate(sheet, parser.root)
        return [*self._drawings(sheet), *_table(sheet)]

    def _read_slice(self, sheet: _Sheet, rows: list[Element]) -> None:
        first, last = (int(row.get("r")) for row in (rows[0], rows[-1]))
        anchor = first - 1 or last + 1
        blocks = anydoc.to_document(self._slice(sheet, rows, anchor), "xlsx").blocks
        grid = next(block.table.grid for block in blocks if block.table)
        self._spend(len(grid) * len(grid[0]))
        writer = Writer()
        texts = [[writer.blocks(slot.cell.blocks) if slot.cell else "" for slot in slots] for slots in grid]
        top = anchor - next(place for place, row in enumerate(texts) if row[0].startswith(_ANCHOR))
        texts[anchor - top][0] = texts[anchor - top][0].removeprefix(_ANCHOR)
        for number, row in enumerate(texts, top):
            sheet.cells[number].update((column, text) for column, text in enumerate(row, 1) if text)
        for row in rows:
            cells, column = sheet.cells[int(row.get("r"))], 0
            for cell in row if self._struck else ():
                column = _place(cell.get("r"))[1] if cell.get("r") else column + 1
                if cell.get("s") in self._struck and column in cells:
                    cells[column] = cells[column].join(STRUCK)
            row.clear()

    def _slice(self, sheet: _Sheet, rows: list[Element], anchor: int) -> bytes:
        """A workbook of just these rows, and the strings that they use."""
        root = etree.Element(alike(rows[0], "worksheet"), nsmap={None: etree.QName(rows[0]).namespace})  # type: ignore[dict-item]
        data = etree.SubElement(root, alike(root, "sheetData"))
        data.extend(rows)
        cell = f'<c r="A{anchor}" t="str"><v>{_ANCHOR}</v></c>'
        data.append(etree.fromstring(f'<row xmlns="{_MAIN}" r="{anchor}">{cell}</row>'))
        used: dict[int, int] = {}
        for value in data.iterfind("*/*[@t='s']/{*}v"):
            if value.text:
                value.text = str(used.setdefault(int(value.text), len(used)))
        for formula in list(data.iter("{*}f")):
            self._show_if_unworked(formula)
        _mark_runs(data)
        dates = attribute(self._root.find("{*}workbookPr"), "date1904") in _TRUE
        parts: dict[str, bytes | str] = {
            "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}"><workbookPr date1904="{dates:d}"/>'
            '<sheets><sheet name="s" r:id="s"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": _one_sheet(sheet.part),
            "xl/sharedStrings.xml": b'<sst xmlns="%s">%s</sst>'
            % (_MAIN.encode(), b"".join(self._strings[place] for place in used)),
            sheet.part: etree.tostring(root, encoding="utf-8"),
        }
        if not sheet.cells:  # the check boxes come with the first slice
            beside = [relations_part(sheet.part), *self._package.related(sheet.part, "vmlDrawing")]
            parts |= {name: self._package.read(name) for name in beside if name in self._package.names}
        return zipped(parts | self._styles)

    def _show_if_unworked(self, formula: Element) -> None:
        """A workbook that a script wrote has formulas with no results. They are shown, lest the cells look empty."""
        cell = formula.getparent()
        result = cell.findtext("{*}v")
        if result is None or (cell.get("t", "n") == "n" and result in self._no_result):
            shown = f"={formula.text or '…'} (not calculated)"
            del cell[:]
            cell.set("t", "str")
            etree.SubElement(cell, alike(cell, "v")).text = shown

    def _decorate(self, sheet: _Sheet, root: Element) -> None:
        cells, relations = sheet.cells, self._package.relations(sheet.part)
        for columns in root.iterfind("{*}cols/{*}col"):
            if columns.get("hidden") in _TRUE:
                sheet.hidden_columns.update(range(int(columns.get("min")), min(int(columns.get("max")), 2**14) + 1))
        last_row = max((number for number, row in cells.items() if row), default=0)
        last_column = max((max(row) for row in cells.values() if row), default=0)
        for region in root.iterfind("{*}mergeCells/{*}mergeCell"):
            corners = region.get("ref").split(":")
            (top, left), (bottom, right) = _place(corners[0]), _place(corners[-1])
            if text := cells[top].get(left):
                down, across = range(top, min(bottom, last_row) + 1), range(left, min(right, last_column) + 1)
                self._spend(len(down) * len(across))
                self._has_merged |= len(down) * len(across) > 1
                for number in down:
                    cells[number].update((column, merged(text, is_below=column == left)) for column in across)
                cells[top][left] = text
        for link in root.iterfind("{*}hyperlinks/{*}hyperlink"):
            number, column = _place(link.get("ref"))
            relation, text = relations.get(attribute(link, "id")), cells[number].get(column)
            if relation and text and text not in relation.target:
                cells[number][column] = f"[{text}]({relation.target})"
        for comments in map(self._package.tree, self._package.related(sheet.part, "comments")):
            for each in comments.iter("{*}comment"):
                number, column = _place(each.get("ref"))
                said = comment("", "".join(each.itertext("{*}t", with_tail=False)))
                cells[number][column] = f"{cells[number].get(column, '')} {said}".strip()

    def _drawings(self, sheet: _Sheet) -> Iterator[str]:
        for drawing in map(self._package.tree, self._package.related(sheet.part, "drawing")):
            for what, tag in (("chart", "{*}graphicFrame"), ("picture", "{*}pic")):
                if count := sum(1 for _ in drawing.iter(tag)):
                    yield f"[{count} {what}{'s' * (count > 1)}, not shown]"
            yield from (f"[Text box] {text}" for box in drawing.iter("{*}sp") if (text := paragraphs(box, "{*}t")))

    def _spend(self, cells: int) -> None:
        self._cells_left -= cells
        if self._cells_left < 0:
            raise _too_wide()


def _table(sheet: _Sheet) -> Iterator[str]:
    """Without the rows and columns that are empty: the numbers and letters show where those are."""
    rows = {number: row for number, row in sorted(sheet.cells.items()) if row}
    columns = sorted(set().union(*rows.values()))
    if len(rows) * len(columns) > MAX_CELLS:
        raise _too_wide()
    letters = ["", *(_letters(column) + " (hidden)" * (column in sheet.hidden_columns) for column in columns)]
    body = [
        [f"{number}{' (hidden)' * (number in sheet.hidden_rows)}", *(row.get(column, "") for column in columns)]
        for number, row in rows.items()
    ]
    return table_lines([letters, *body] if body else [])


def _too_wide() -> Unreadable:
    return Unreadable(
        f"The workbook is too large: it spans over {MAX_CELLS:,} cells. Delete any stray cells far from the data."
    )


def _mark_runs(container: Element) -> None:
    for looks in container.iter("{*}rPr"):
        if marks := POSITIONS.get(attribute(looks.find("{*}vertAlign"), "val")):
            wrap(looks.itersiblings("{*}t"), marks)
        if is_on(looks.find("{*}strike")):
            wrap(looks.itersiblings("{*}t"), STRUCK)


def _one_sheet(part: str) -> bytes:
    root = etree.Element("{http://schemas.openxmlformats.org/package/2006/relationships}Relationships")
    etree.SubElement(root, alike(root, "Relationship"), Id="s", Type=f"{_RELATIONS}/worksheet", Target=f"/{part}")
    return etree.tostring(root)


def _place(address: str) -> tuple[int, int]:
    """The row and the column of a cell such as B7, from 1."""
    letters, number = _ADDRESS.findall(address)[0]
    return int(number), reduce(lambda column, letter: column * 26 + ord(letter) - 64, letters.upper(), 0)


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""
