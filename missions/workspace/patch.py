"""Shows recorded changes, as diffs for a page and as a patch for `git apply`."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from missions.workspace import diffs
from missions.workspace.files import printable
from missions.workspace.index import FileHistory
from missions.workspace.versions import ABSENT, Conflict, Contents, VersionChange, git_mode, joined

MAX_FILE_DIFF_BYTES = 50_000
MAX_TOTAL_DIFF_BYTES = 2_000_000

_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


@dataclass(frozen=True)
class FileChange:
    path: str
    status: Literal["added", "modified", "deleted"]
    binary: bool
    added: int
    removed: int
    patch: str
    cut: bool = False
    """`patch` is only the start of the diff."""
    kept: bool = True
    """False if the file was too large to save: it has no diff and can't be undone."""
    mixed: bool = False
    """The diff also holds what someone else than the agent wrote."""
    counted: bool = True
    """False if only the start of the file was compared, so that more lines differ than the counts say."""
    ignored: bool = False
    """Git ignores it, as it does build output. It can be undone like any other."""


class NetChange(NamedTuple):
    path: str
    change: VersionChange
    mixed: bool = False
    ignored: bool = False


def file_changes(contents: Contents, changes: Iterable[NetChange], most: int | None = None) -> list[FileChange]:
    """Those past the first `most` are listed, and not compared."""
    shown: list[FileChange] = []
    room = MAX_TOTAL_DIFF_BYTES
    for path, change, mixed, ignored in changes:
        old, new = change
        status: Literal["added", "modified", "deleted"]
        status = "added" if old == ABSENT else "deleted" if new == ABSENT else "modified"
        listed = FileChange(printable(path), status, False, 0, 0, "", mixed=mixed, ignored=ignored)
        if not (old.kept and new.kept):
            shown.append(replace(listed, binary=True, kept=False))
            continue
        if most is not None and len(shown) >= most:
            shown.append(replace(listed, cut=True, counted=False))
            continue
        found = _difference(contents, change)
        text = b"" if found.binary else _section(path, change, found.hunks)
        start = text[: min(room, MAX_FILE_DIFF_BYTES)]
        room -= len(start)
        shown.append(
            replace(
                listed,
                binary=found.binary,
                added=found.added,
                removed=found.removed,
                patch=start.decode(errors="replace"),
                cut=found.cut or len(start) < len(text),
                counted=found.counted,
            )
        )
    return shown


def _difference(contents: Contents, change: VersionChange) -> diffs.Difference:
    size = sum(map(contents.size, change))
    sides = _sides(contents, change, size)
    if size <= diffs.SMALL_BYTES:
        return diffs.to_show(sides, size, MAX_FILE_DIFF_BYTES)
    return _remembered(contents.git_dir, change, size)


@lru_cache(maxsize=256)
def _remembered(git_dir: Path, change: VersionChange, size: int) -> diffs.Difference:
    """An open page asks again after each action."""
    return diffs.to_show(partial(_read_sides, git_dir, change), size, MAX_FILE_DIFF_BYTES)


def _sides(contents: Contents, change: VersionChange, size: int) -> diffs.Sides:
    if size <= diffs.SMALL_BYTES:
        return partial(diffs.given, *map(contents.read, change))
    contents.flush()  # a helper reads from the disk, and a merge may just have made the new side
    return partial(_read_sides, contents.git_dir, change)


def _read_sides(git_dir: Path, change: VersionChange) -> tuple[Iterator[bytes], Iterator[bytes]]:
    contents = Contents(git_dir)
    return contents.stream(change.old), contents.stream(change.new)


def git_patch(contents: Contents, changes: Iterable[NetChange]) -> bytes:
    notes, sections = [], []
    for path, (old, new), *_ in changes:
        if not (old.kept and new.kept):
            notes.append(b"# Left out, because it was too large to keep: %s\n" % _quoted("", path))
            continue
        # git wants a file that became a link, or the reverse, as a deletion and an addition.
        retyped = old.blob and new.blob and stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode)
        for change in (
            [VersionChange(old, ABSENT), VersionChange(ABSENT, new)] if retyped else [VersionChange(old, new)]
        ):
            size = sum(map(contents.size, change))
            sections.append(_section(path, change, diffs.to_apply(_sides(contents, change, size), size)))
    return b"".join(notes + sections)


def net_changes(contents: Contents, histories: dict[str, FileHistory]) -> Iterator[NetChange]:
    """Each file as the first action found it, and as it would be had only these actions touched it."""
    for path, history in histories.items():
        changes = joined(
            [VersionChange(*(side if side.blob else ABSENT for side in change)) for change in history.changes]
        )
        if not changes:
            continue
        old, new = changes[0]
        mixed = False
        for change in changes[1:]:
            try:
                new = contents.apply(change, new)
            except Conflict:
                new, mixed = change.new, True
        if old != new:
            yield NetChange(path, VersionChange(old, new), mixed)


def _section(path: str, change: VersionChange, body: bytes) -> bytes:
    """One file's part of a patch. The header is written here: pygit2's knows no modes and only UTF-8 names."""
    old, new = change
    old_name, new_name = _quoted("a/", path), _quoted("b/", path)
    lines = []
    if old == ABSENT:
        lines.append(b"new file mode %o" % git_mode(new))
    elif new == ABSENT:
        lines.append(b"deleted file mode %o" % git_mode(old))
    elif git_mode(old) != git_mode(new):
        lines += [b"old mode %o" % git_mode(old), b"new mode %o" % git_mode(new)]
    if old.blob != new.blob:
        same_mode = "" if lines else f" {git_mode(new):o}"
        lines.append(f"index {old.blob:0>40}..{new.blob:0>40}{same_mode}".encode())
    if body.startswith(b"@@"):
        lines.append(b"--- " + (old_name if old.blob else b"/dev/null"))
        lines.append(b"+++ " + (new_name if new.blob else b"/dev/null"))
    if not lines:
        return b""
    return b"\n".join([b"diff --git %s %s" % (old_name, new_name), *lines, body])


def _quoted(prefix: str, path: str) -> bytes:
    name = os.fsencode(prefix + path)
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name and b" " not in name else b'"%s"' % escaped
