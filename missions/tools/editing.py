"""A model changes a text as it was shown it. This puts back what it could not see: secrets, and unreadable bytes."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from difflib import SequenceMatcher
from typing import NamedTuple

from foundation.guardrails import MARKER, Policy, secrets_in
from missions.tools.plain_text import Unreadable, with_newlines
from missions.workspace.lookalikes import pattern_for, spelt_out

_UNREADABLE = re.compile("[\0\udc80-\udcff]")
_STAND_IN = re.compile(f"{MARKER.pattern}|\ufffd")
MOST_LINES_COMPARED = 20_000


def readable(text: str) -> str:
    """With U+FFFD for each NUL, and for each byte that its encoding does not have."""
    return _UNREADABLE.sub("\ufffd", text)


class _Hidden(NamedTuple):
    start: int  # in the shown text
    stand_in: str
    original: str
    end_in_whole: int

    @property
    def end(self) -> int:
        return self.start + len(self.stand_in)


class Shown:
    """A file's text, and `text`: the same with a stand-in for each hidden part."""

    def __init__(self, whole: str, policy: Policy) -> None:
        self._whole = whole
        self._hidden: list[_Hidden] = []
        unreadable = [(match.start(), match.end(), "\ufffd") for match in _UNREADABLE.finditer(whole)]
        pieces, done, length = [], 0, 0
        for start, end, stand_in in sorted([*secrets_in(whole, policy), *unreadable]):
            if start >= done:
                self._hidden.append(_Hidden(length + start - done, stand_in, whole[start:end], end))
                pieces += [whole[done:start], stand_in]
                done, length = end, length + start - done + len(stand_in)
        self.text = "".join([*pieces, whole[done:]])

    def rewritten(self, new: str) -> str:
        """The whole text for a new version of the shown one. Dropping a secret takes an edit that names it."""
        whole, dropped = self._restored(with_newlines(new), 0, len(self.text))
        if lost := next((each for each in dropped if each.stand_in != "\ufffd" and each.original not in whole), None):
            raise Unreadable(
                f"This would lose the secret on line {self._line_of(lost.start)}, which you see as {lost.stand_in}. "
                "Keep that line as you read it, or change it with edit_file."
            )
        return whole

    def edited(self, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
        """The whole text with `new` in place of `old`, and in how many places."""
        old = with_newlines(old)
        if old not in self.text:  # a model knows a masked part that it wrote itself
            for original, stand_in in {each.original: each.stand_in for each in self._hidden}.items():
                old = old.replace(original, stand_in)
        places = self._places(old, everywhere)
        pieces, done = [], 0
        for start, end in places:
            pieces += [self._whole[done : self._in_whole(start)], self._restored(with_newlines(new), start, end)[0]]
            done = self._in_whole(end)
        return "".join([*pieces, self._whole[done:]]), len(places)

    def _places(self, old: str, everywhere: bool) -> list[tuple[int, int]]:
        pattern = re.compile(re.escape(old) if old in self.text else pattern_for(old))
        places = [match.span() for match in pattern.finditer(self.text)]
        if not places:
            raise Unreadable(f"The text to replace was not found. {self._nearest(old)}")
        if not everywhere and (second := pattern.search(self.text, places[0][0] + 1)):  # which may overlap the first
            starts = [start for start, _ in places[:10]] if len(places) > 1 else [places[0][0], second.start()]
            lines = ", ".join(map(str, dict.fromkeys(map(self._line_of, starts)))) + ", …" * (len(places) > 10)
            raise Unreadable(
                f"The text to replace was found {max(2, len(places))} times (line {lines}). "
                "Add the lines around the one that you mean, or set `all`."
            )
        return places

    def _nearest(self, old: str) -> str:
        wanted, lines = old.strip("\n").split("\n"), self.text.split("\n", MOST_LINES_COMPARED)[:MOST_LINES_COMPARED]
        anchor = max(range(len(wanted)), key=lambda place: len(wanted[place].strip()))
        matcher = SequenceMatcher(b=wanted[anchor].strip()[:200], autojunk=False)
        best, found = 0.7, None
        for place, line in enumerate(lines):
            matcher.set_seq1(line.strip()[:200])
            if matcher.real_quick_ratio() > best and matcher.quick_ratio() > best and matcher.ratio() > best:
                best, found = matcher.ratio(), place
        if found is not None:
            first = max(found - anchor, 0)
            for number, (theirs, yours) in enumerate(zip(lines[first:], wanted, strict=False), first + 1):
                if yours not in theirs or (1 < number - first < len(wanted) and yours != theirs):
                    theirs, yours = spelt_out(theirs[:400]), spelt_out(yours[:400])
                    return f"The nearest differs first on line {number}.\nThe file: «{theirs}»\nYours:    «{yours}»"
        return "Read the file and copy it exactly, spaces included."

    def _restored(self, new: str, start: int, end: int) -> tuple[str, list[_Hidden]]:
        """`new` with the hidden parts of the stretch that it replaces, and those that it has no place for.

        Each stand-in is known by what is before it on its line, so that no secret moves to another name.
        """
        waiting: defaultdict[tuple[str, str], deque[_Hidden]] = defaultdict(deque)
        for each in self._hidden[self._count_before(start) : self._count_before(end)]:
            waiting[_lead(self.text, each.start, start), each.stand_in].append(each)

        def put_back(match: re.Match[str]) -> str:
            if hidden := waiting[_lead(new, match.start(), 0), match[0]]:
                return hidden.popleft().original
            if match[0] == "\ufffd" or match[0] in self._whole:
                return match[0]
            raise Unreadable(
                f"{match[0]} is a marker for a secret that you may not see. It can only stay where it was read, after "
                "the same words on its line."
            )

        return _STAND_IN.sub(put_back, new), sorted(each for left in waiting.values() for each in left)

    def _count_before(self, position: int) -> int:
        return bisect_left(self._hidden, position, key=lambda each: each.start)

    def _in_whole(self, position: int) -> int:
        if not (count := self._count_before(position)):
            return position
        last = self._hidden[count - 1]
        if position < last.end:
            raise Unreadable(f"The text to replace holds a part of {last.stand_in}. Take all of that marker, or none.")
        return last.end_in_whole + position - last.end

    def _line_of(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1


def _lead(text: str, position: int, earliest: int) -> str:
    return text[max(earliest, position - 40) : position].rpartition("\n")[2].strip()
