"""The differences between two contents, in a time that has a bound.

libgit2 takes seconds for a megabyte of shuffled lines, and minutes for ninety. So it gets small contents here, larger
ones in a helper with a time limit, and the rest a window at a time.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import pygit2
from pygit2.enums import DiffOption

from missions.workspace.apart import GaveUp, Helpers
from missions.workspace.files import WorkspaceError

SMALL_BYTES = 128 * 1024  # of both sides together, as is the next
MAX_EXACT_BYTES = 8 * 2**20
WINDOW_BYTES = 64 * 1024
EXACT_SEC = 2
LINEAR_SEC = 120
CONTEXT_LINES = 3

_BODY_START = re.compile(rb"^(@@ |GIT binary patch$)", re.MULTILINE)
_HUNK_START = re.compile(rb"^@@ .*\n", re.MULTILINE)
_GIT_LOOKS_FOR_NUL_IN = 8000

_for_pages, _for_patches = Helpers(), Helpers()

ResultT = TypeVar("ResultT")
Sides = Callable[[], tuple[Iterable[bytes], Iterable[bytes]]]
"""Reads the old content and the new, in parts. It may be called in a helper, so that this process never holds them."""


@dataclass(frozen=True)
class Difference:
    hunks: bytes
    added: int = 0
    removed: int = 0
    binary: bool = False
    cut: bool = False
    """`hunks` is only their start."""
    counted: bool = True
    """False if the comparison ended there too, so that more lines differ than the counts say."""


def given(old: bytes, new: bytes) -> tuple[list[bytes], list[bytes]]:
    """With `partial`, the `Sides` of contents that are at hand."""
    return [old], [new]


def to_show(sides: Sides, size: int, most: int) -> Difference:
    """The first `most` bytes of the hunks. `size` is that of both sides."""
    if size <= SMALL_BYTES:
        return _exact(sides, most)
    if size <= MAX_EXACT_BYTES:
        with suppress(GaveUp):
            return _for_pages.run(partial(_exact, sides, most), EXACT_SEC)
    return _linear(_for_pages, partial(_by_windows, sides, most))


def to_apply(sides: Sides, size: int) -> bytes:
    """All that `git apply` needs below a file's header."""
    if size <= SMALL_BYTES:
        return _whole(sides)
    with suppress(GaveUp, pygit2.GitError):
        return _for_patches.run(partial(_whole, sides), 5 * EXACT_SEC)
    return _linear(_for_patches, partial(_replacement, sides))


def _linear(helpers: Helpers, work: "partial[ResultT]") -> ResultT:
    try:
        return helpers.run(work, LINEAR_SEC)
    except GaveUp:
        raise WorkspaceError("The machine is too busy to compare these files. Try again in a moment.") from None


def _body(patch: pygit2.Patch) -> bytes:
    data = patch.data
    start = _BODY_START.search(data)
    return data[start.start() :] if start else b""


def _is_binary(*contents: bytes) -> bool:
    return any(b"\0" in content[:_GIT_LOOKS_FOR_NUL_IN] for content in contents)


def _exact(sides: Sides, most: int) -> Difference:
    old, new = map(b"".join, sides())
    patch = pygit2.Patch.create_from(old, new)
    _, added, removed = patch.line_stats
    if patch.delta.is_binary:
        return Difference(b"", binary=True)
    hunks = _body(patch)
    return Difference(hunks[:most], added, removed, cut=len(hunks) > most)


def _whole(sides: Sides) -> bytes:
    old, new = map(b"".join, sides())
    return _body(pygit2.Patch.create_from(old, new, flag=DiffOption.SHOW_BINARY))


def _replacement(sides: Sides) -> bytes:
    """One hunk that takes out every old line and puts in every new one."""
    old, new = map(b"".join, sides())
    if _is_binary(old, new):
        return _body(pygit2.Patch.create_from(old, new, flag=DiffOption.SHOW_BINARY))
    parts = [b"@@ -%d,%d +%d,%d @@\n" % (bool(old), _lines(old), bool(new), _lines(new))]
    for sign, content in ((b"-", old), (b"+", new)):
        if content:
            ending = b"\n" if content.endswith(b"\n") else b"\n\\ No newline at end of file\n"
            parts += [sign, content.removesuffix(b"\n").replace(b"\n", b"\n" + sign), ending]
    return b"".join(parts)


def _lines(content: bytes) -> int:
    return _Reader([content]).all_lines()


class _Reader:
    """A place in one side, which is read no further than is needed."""

    def __init__(self, parts: Iterable[bytes]) -> None:
        self._parts, self._content, self._at, self.lines_passed = iter(parts), b"", 0, 0

    def ahead(self) -> bytes:
        while len(self._content) - self._at < WINDOW_BYTES and (part := next(self._parts, None)):
            self._content, self._at = self._content[self._at :] + part, 0
        return self._content[self._at : self._at + WINDOW_BYTES]

    def all_lines(self) -> int:
        last = b"\n"
        while ahead := self.ahead():
            self.skip(len(ahead))
            last = ahead[-1:]
        return self.lines_passed + (last != b"\n")

    def window(self) -> bytes:
        """Whole lines, unless one is longer than a window."""
        ahead = self.ahead()
        return ahead[: ahead.rfind(b"\n") + 1 or None] if len(ahead) == WINDOW_BYTES else ahead

    def skip(self, size: int) -> None:
        self.lines_passed += self._content.count(b"\n", self._at, self._at + size)
        self._at += size

    def skip_lines(self, lines: int) -> None:
        window = self.window()
        self.skip(min(len(window), sum(len(line) + 1 for line in window.split(b"\n")[:lines])))


def _by_windows(sides: Sides, most: int) -> Difference:
    """True, but not always the shortest: lines that moved further than a window count as removed and added."""
    old, new = map(_Reader, sides())
    if _is_binary(old.ahead(), new.ahead()):
        return Difference(b"", binary=True)
    shown, added, removed = bytearray(), 0, 0
    one_sided = not (old.ahead() and new.ahead())
    for hunk in _hunks(old, new):
        if len(shown) > most:
            if one_sided:
                removed, added = (_Reader(side).all_lines() for side in sides())
            return Difference(bytes(shown[:most]), added, removed, cut=True, counted=one_sided)
        shown += hunk
        added, removed = added + hunk.count(b"\n+"), removed + hunk.count(b"\n-")
    return Difference(bytes(shown[:most]), added, removed, cut=len(shown) > most)


def _hunks(old: _Reader, new: _Reader) -> Iterator[bytes]:
    while old.ahead() or new.ahead():
        _skip_shared(old, new)
        before, after = old.window(), new.window()
        patch = pygit2.Patch.create_from(before, after, flag=DiffOption.FORCE_TEXT)
        hunks = list(zip(patch.hunks, _HUNK_START.split(_body(patch))[1:], strict=True))
        if not hunks:
            old.skip(len(before))
            new.skip(len(after))
            continue
        # The last may only come of where the windows end, so the next windows find it again.
        for hunk, lines in hunks[:-1] or hunks:
            old_start, new_start = old.lines_passed + hunk.old_start, new.lines_passed + hunk.new_start
            yield b"@@ -%d,%d +%d,%d @@\n%b" % (old_start, hunk.old_lines, new_start, hunk.new_lines, lines)
        old.skip_lines(max(hunk.old_start - 1, 0) + hunk.old_lines)
        new.skip_lines(max(hunk.new_start - 1, 0) + hunk.new_lines)


def _skip_shared(old: _Reader, new: _Reader) -> None:
    """Up to a little before the next difference, so that it has its context and lies early in the windows."""
    while (half := old.ahead()[: WINDOW_BYTES // 2]) and new.ahead().startswith(half):
        rest = half.rsplit(b"\n", CONTEXT_LINES + 1)
        if len(rest) <= CONTEXT_LINES + 1:
            return
        old.skip(len(rest[0]) + 1)
        new.skip(len(rest[0]) + 1)
