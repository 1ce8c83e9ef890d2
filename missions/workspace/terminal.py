"""Turns a command's output into what a terminal would show in the end: no colours, and a progress bar only once."""

import codecs
import re
from collections.abc import Callable

ROWS = 200  # how far up the cursor can go
LONGEST_ROW = 16_384  # past this a row is handed on, and can't be written over
_FURTHEST_RIGHT = 1000

_MOVE = re.compile(r"(\r|\x08|\x1b[78Mc]|\x1b\[[0-9;]{0,20}[A-HJKfsu])")
_INVISIBLE = re.compile(
    r"\x1b(?:\[(?![0-9;]{0,20}[A-HJKfsu])[0-?]{0,200}[ -/]{0,2}[@-~]"  # colours and modes
    r"|\][^\x07\x1b\n]{0,4000}(?:\x07|\x1b\\)"  # titles, and the addresses of links
    r"|[ -/][0-~]|[=>])|[\x07\x0e\x0f]"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]{0,200}[ -/]{0,2}|\][^\x07\x1b\n]{0,4000}\x1b?|[ -/])?\Z")


class Terminal:
    def __init__(self, show: Callable[[str], None]) -> None:
        """`show` gets the text that can no longer change."""
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held_back = ""
        self._start_afresh()

    def feed(self, chunk: bytes) -> None:
        text, self._held_back = self._held_back + self._decoder.decode(chunk), ""
        if unfinished := _UNFINISHED.search(text):
            text, self._held_back = text[: unfinished.start()], unfinished[0]
        is_plain = not any(code in text for code in "\x1b\r\x07\x08\x0e\x0f")  # far quicker than the patterns
        pieces = [text] if is_plain else _MOVE.split(_INVISIBLE.sub("", text).replace("\r\n", "\n"))
        for place, piece in enumerate(pieces):
            if place % 2:
                self._move(piece)
            elif piece:
                self._write(piece)
            if len(self._rows) > 2 * ROWS:
                self._scroll()

    def flush(self) -> None:
        self._write(self._held_back + self._decoder.decode(b"", final=True))
        self._held_back = ""
        self._hand_on()

    def _start_afresh(self) -> None:
        self._rows, self._row, self._column = [""], 0, 0
        self._saved = (0, 0)
        self._is_whole_screen = False

    def _hand_on(self) -> None:
        self._show("\n".join(self._rows))
        self._start_afresh()

    def _scroll(self) -> None:
        gone = len(self._rows) - ROWS
        self._show("\n".join([*self._rows[:gone], ""]))
        del self._rows[:gone]
        self._row = max(self._row - gone, 0)
        self._saved = (self._saved[0] - gone, self._saved[1])

    def _write(self, text: str) -> None:
        *over, rest = text.split("\n", len(self._rows) - self._row)
        is_past_the_end = len(over) == len(self._rows) - self._row
        for place, line in enumerate(over if is_past_the_end else [*over, rest]):
            if place:
                self._row, self._column = self._row + 1, 0
            if line:
                old, end = self._rows[self._row], self._column + len(line)
                self._rows[self._row] = old[: self._column].ljust(self._column) + line + old[end:]
                self._column = end
        if is_past_the_end:
            new = rest.rsplit("\n", ROWS)  # the first of these may be many rows, and then scrolls out at once
            self._rows += new
            self._row, self._column = len(self._rows) - 1, len(new[-1])
            if len(new) > ROWS:
                self._scroll()
        if self._column > LONGEST_ROW:
            self._hand_on()

    def _move(self, code: str) -> None:
        first, second = (int(each or 0) for each in f"{code[2:-1]};".split(";")[:2])
        steps, row, column = max(first, 1), self._row, self._column
        match code[-1]:
            case "\r":
                self._column = 0
            case "\x08" | "D":
                self._column = max(column - steps, 0)
            case "C":
                self._column = max(column, min(column + steps, _FURTHEST_RIGHT))
            case "G":
                self._column = min(steps - 1, _FURTHEST_RIGHT)
            case "A" | "M" | "F":
                self._go(row - steps, 0 if code[-1] == "F" else column)
            case "B" | "E":
                self._go(row + steps, 0 if code[-1] == "E" else column)
            case "7" | "s":
                self._saved = (row, column)
            case "8" | "u":
                self._go(*self._saved)
            case "K":
                old = self._rows[row]
                self._rows[row] = {0: old[:column], 1: " " * (column + 1) + old[column + 1 :]}.get(first, "")
            case "J" if first == 0:
                self._rows[row:] = [self._rows[row][:column]]
            case "H" | "f":
                if not self._is_whole_screen:
                    self._new_screen()
                self._go(steps - 1, min(max(second - 1, 0), _FURTHEST_RIGHT))
            case _:
                self._new_screen()

    def _go(self, row: int, column: int) -> None:
        self._row, self._column = max(min(row, len(self._rows) + ROWS), 0), column
        self._rows += [""] * (self._row + 1 - len(self._rows))

    def _new_screen(self) -> None:
        """What stood there stays, as it does in a terminal's scrollback."""
        if self._rows[-1]:
            self._rows.append("")
        self._hand_on()
        self._is_whole_screen = True
