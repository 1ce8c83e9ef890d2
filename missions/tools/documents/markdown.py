"""anydoc's model of a document, as Markdown.

anydoc's own Markdown leaves merged cells empty and pictures unmentioned. It also escapes punctuation, after which
neither a search nor the masking of secrets would know the text.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from anydoc import Block, CellSlot, Document, Inline, List, Table

from missions.tools.markup import MERGED_NOTE, PICTURE, merged, table_lines

_TOUCHING = re.compile(r"</(sup|sub)><\1>")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5}
_ROMAN |= {"iv": 4, "i": 1}


class Writer:
    def __init__(self, quotes_are: str = "") -> None:
        self._quotes_are = quotes_are
        self._has_merged = False

    def document(self, document: Document, notes: Sequence[str]) -> str:
        """`notes` say what is left out. They come first, for a reader who never gets to the end."""
        parts = [self.blocks(document.blocks)]
        parts += [f"[^{note.id}]: {text}" for note in document.notes if (text := self.blocks(note.blocks, " "))]
        said = "\n".join(f"[{note}]" for note in [*notes, *[MERGED_NOTE] * self._has_merged])
        return _TOUCHING.sub("", "\n\n".join(filter(None, [said, *parts])))

    def blocks(self, blocks: Iterable[Block], between: str = "\n\n") -> str:
        return between.join(filter(None, map(self._block, blocks)))

    def _block(self, block: Block) -> str:
        if (content := block.content) is not None:
            text = _inlines(content).strip()
            return f"{'#' * block.level} {text}" if block.level and text else text
        if block.list:
            return self._list(block.list)
        if block.table:
            return self._table(block.table)
        if block.kind == "block_quote":
            return "> " + self._quotes_are + self.blocks(block.blocks or [], "\n").replace("\n", "\n> ")
        return {"code_block": f"```\n{block.text}\n```", "math": f"$${block.text}$$"}.get(block.kind, "---")

    def _list(self, listed: List) -> str:
        lines = []
        for number, item in enumerate(listed.items, listed.start):
            text = self.blocks(item.blocks, "\n").replace("\n", "\n  ")
            lines.append(f"{item.marker_label or _marker(listed.marker, number)} {text}")
        return "\n".join(lines)

    def _table(self, table: Table) -> str:
        rows: list[list[str]] = []
        for slots in table.grid:
            rows.append([])
            for slot in slots:
                rows[-1].append(self.blocks(slot.cell.blocks, "\n") if slot.cell else self._covered(slot, rows))
        if table.kind == "layout" and sum(map(len, rows)) == 1:
            return rows[0][0]
        return "\n".join(table_lines([row for row in rows if any(row)]))

    def _covered(self, slot: CellSlot, rows: list[list[str]]) -> str:
        row, column = slot.origin_row or 0, slot.origin_col or 0
        mark = merged(rows[row][column], is_below=column == len(rows[-1]))
        self._has_merged |= bool(mark)
        return mark


def _marker(kind: str, number: int) -> str:
    if kind == "bullet":
        return "-"
    label = str(number)
    if kind.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif kind.endswith("roman") and 0 < number < 4000:
        label = ""
        for letters, value in _ROMAN.items():
            label, number = label + letters * (number // value), number % value
    return f"{label.upper() if kind.startswith('upper') else label}."


def _inlines(inlines: Sequence[Inline]) -> str:
    pieces = []
    for marks, run in groupby(inlines, _marks):
        text = "".join(map(_inline, run))
        if marks and (core := text.strip()):
            text = text.replace(core, f"{marks}{core}{marks[::-1]}", 1)
        pieces.append(text)
    return "".join(pieces)


def _marks(inline: Inline) -> str:
    style = inline.style
    return "~~" * style.strike + "**" * style.bold + "*" * style.italic + "`" * style.code if style else ""


def _inline(inline: Inline) -> str:
    match inline.kind:
        case "text":
            return inline.text or ""
        case "link":
            label, target = _inlines(inline.content or []), inline.target
            return f"[{label}]({target.value})" if target and target.kind != "anchor" else label
        case "image":
            alt = " ".join((inline.alt or "").split())
            return f"[{PICTURE}: {alt}]" if alt else f"[{PICTURE}]"
        case "math":
            return f"${inline.text}$"
        case "note_ref":
            return f"[^{inline.note_id}]"
        case "checkbox":
            return "☒ " if inline.checked else "☐ "
    return "\n" if inline.kind == "line_break" else ""
