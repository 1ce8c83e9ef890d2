"""Versions of files, their contents in a bare git repository, and the three-way merge of them.

Contents go in and out as raw bytes, so ignore rules, attributes and line-ending settings play no part.
"""

import os
import stat
from pathlib import Path
from typing import NamedTuple, TypeVar

import pygit2
from pygit2.enums import FileMode, ObjectType

MAX_MERGE_BYTES = 8 * 1024 * 1024
# Past this many new objects, one flush of the whole disk is quicker than one for each.
_MOST_SINGLE_FLUSHES = 200
NOT_KEPT = "!"

_Part = TypeVar("_Part", int, str)


class Version(NamedTuple):
    """What is at a path. `blob` is a git object's id, empty for a folder, or starts with NOT_KEPT."""

    mode: int
    blob: str

    @property
    def kept(self) -> bool:
        return not self.blob.startswith(NOT_KEPT)


ABSENT = Version(0, "")


class VersionChange(NamedTuple):
    old: Version
    new: Version

    @property
    def has_file(self) -> bool:
        """Folders are recorded so that undo can tell whose they are, but are never listed as changes."""
        return bool(self.old.blob or self.new.blob)


class Conflict(Exception):
    """The file can't be brought to the wanted version without losing something."""


def joined(changes: list[VersionChange]) -> list[VersionChange]:
    """One file's changes, where each run with nobody else's edit in between has become one change."""
    runs: list[VersionChange] = []
    for change in changes:
        if runs and runs[-1].new == change.old:
            change = VersionChange(runs.pop().old, change.new)
        if change.old != change.new:
            runs.append(change)
    return runs


class Contents:
    def __init__(self, git_dir: Path) -> None:
        self._objects = git_dir / "objects"
        self._repository = pygit2.Repository(str(git_dir), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
        self._unflushed: set[str] = set()

    @staticmethod
    def create(git_dir: Path) -> None:
        git_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The index refers to the objects and no branch does, so a stray `git gc` must not drop them.
        pygit2.init_repository(git_dir, bare=True).config["gc.pruneExpire"] = "never"

    def add(self, content: bytes) -> str:
        blob = str(self._repository.odb.write(ObjectType.BLOB, content))
        self._unflushed.add(blob)
        return blob

    def read(self, version: Version) -> bytes:
        return self._repository[version.blob].read_raw() if version.blob else b""

    def flush(self) -> None:
        """Make what was added durable, before the index names it or the original is overwritten."""
        if len(self._unflushed) > _MOST_SINGLE_FLUSHES:
            os.sync()
        else:
            for blob in self._unflushed:
                loose = self._objects / blob[:2] / blob[2:]
                for path in filter(Path.exists, (loose, loose.parent)):
                    descriptor = os.open(path, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)
        self._unflushed.clear()

    def keep_only(self, blobs: set[str]) -> None:
        for loose in self._objects.glob("[0-9a-f][0-9a-f]/*"):
            if loose.parent.name + loose.name not in blobs:
                loose.unlink()

    def apply(self, change: VersionChange, present: Version) -> Version:
        """The version that has both the change and whatever else tells `present` from the change's start."""
        if present in (change.old, change.new):
            return change.new
        if not all(stat.S_ISREG(version.mode) and version.kept for version in (*change, present)):
            raise Conflict
        mode = _pick(change.old.mode, change.new.mode, present.mode)
        if mode is None:
            raise Conflict
        blob = _pick(change.old.blob, change.new.blob, present.blob)
        return Version(mode, blob or self._merge_lines(change.old, present, change.new))

    def _merge_lines(self, *versions: Version) -> str:
        entries = []
        for version in versions:
            content = self.read(version)
            if len(content) > MAX_MERGE_BYTES or b"\0" in content:
                raise Conflict
            # pygit2 decodes the result as UTF-8. Going by way of Latin-1 carries any bytes through unchanged.
            blob = self._repository.odb.write(ObjectType.BLOB, content.decode("latin-1").encode())
            entries.append(pygit2.IndexEntry("file", blob, FileMode.BLOB))
        base, ours, theirs = entries
        merged = self._repository.merge_file_from_index(base, ours, theirs, use_deprecated=False)
        if not merged.automergeable:
            raise Conflict
        return self.add(merged.contents.encode("latin-1"))


def _pick(old: _Part, new: _Part, present: _Part) -> _Part | None:
    """The value of the side that changed, or None if both did and differ."""
    if present in (old, new):
        return new
    return present if old == new else None
