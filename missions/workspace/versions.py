"""Versions of files, their contents in a bare git repository, and the three-way merge of them.

Contents go in and out as raw bytes, so ignore rules, attributes and line-ending settings play no part. A large one is
kept as several blobs, which a file in `pieces/` lists under the id that git would give the whole.
"""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import pygit2
from pygit2.enums import FileMode, ObjectType

from missions.workspace import pieces

MAX_WHOLE_BYTES = 2 * pieces.PIECE_BYTES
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
        self.git_dir = git_dir
        self._objects, self._lists = git_dir / "objects", git_dir / "pieces"
        self._repository = pygit2.Repository(str(git_dir), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
        self._unflushed: set[str] = set()
        self._unlisted: dict[str, list[str]] = {}

    @staticmethod
    def create(git_dir: Path) -> None:
        git_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The index refers to the objects and no branch does, so a stray `git gc` must not drop them.
        pygit2.init_repository(git_dir, bare=True).config["gc.pruneExpire"] = "never"

    def add(self, content: bytes, earlier: Version = ABSENT) -> str:
        """`earlier` is a version that it may have much in common with."""
        if len(content) <= MAX_WHOLE_BYTES:
            return self._add_blob(content)
        digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
        digest.update(content)
        blob = digest.hexdigest()
        if not self._pieces(blob) and blob not in self._repository:
            known = self._read_blobs(self._pieces(earlier.blob))
            self._unlisted[blob] = [self._add_blob(piece) for piece in pieces.cut(content, known)]
        return blob

    def has(self, blob: str) -> bool:
        return bool(self._pieces(blob)) or blob in self._repository

    def read(self, version: Version) -> bytes:
        return b"".join(self.stream(version))

    def stream(self, version: Version) -> Iterator[bytes]:
        return self._read_blobs(self._blobs_of(version))

    def size(self, version: Version) -> int:
        return sum(self._repository.odb.read_header(blob)[1] for blob in self._blobs_of(version))

    def _add_blob(self, content: bytes) -> str:
        blob = str(self._repository.odb.write(ObjectType.BLOB, content))
        self._unflushed.add(blob)
        return blob

    def _read_blobs(self, blobs: list[str]) -> Iterator[bytes]:
        return (self._repository[blob].read_raw() for blob in blobs)

    def _blobs_of(self, version: Version) -> list[str]:
        return self._pieces(version.blob) or [version.blob] if version.blob else []

    def _pieces(self, blob: str) -> list[str]:
        """Empty for a content that is kept whole, or not at all."""
        if blob in self._unlisted:
            return self._unlisted[blob]
        listed = self._lists / blob
        return listed.read_text().split() if listed.is_file() else []

    def flush(self) -> None:
        """Make what was added durable, before the index names it or the original is overwritten."""
        if len(self._unflushed) > _MOST_SINGLE_FLUSHES:
            os.sync()
        else:
            for blob in self._unflushed:
                loose = self._objects / blob[:2] / blob[2:]
                for path in filter(Path.exists, (loose, loose.parent)):
                    _sync(path)
        self._unflushed.clear()
        # Only now, so that no crash leaves a list of pieces that are not there.
        for blob, its_pieces in self._unlisted.items():
            self._lists.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._lists, delete=False) as file:
                file.write("\n".join(its_pieces))
            _sync(Path(file.name))
            Path(file.name).replace(self._lists / blob)
            _sync(self._lists)
        self._unlisted.clear()

    def keep_only(self, blobs: set[str]) -> None:
        needed = set(blobs)
        for listed in self._lists.glob("*"):
            if listed.name in blobs:
                needed.update(self._pieces(listed.name))
            else:
                listed.unlink()
        for loose in self._objects.glob("[0-9a-f][0-9a-f]/*"):
            if loose.parent.name + loose.name not in needed:
                loose.unlink()
        for folder in self._objects.glob("[0-9a-f][0-9a-f]"):
            with suppress(OSError):  # it is not empty
                folder.rmdir()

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
            if self.size(version) > MAX_MERGE_BYTES or b"\0" in (content := self.read(version)):
                raise Conflict
            # pygit2 decodes the result as UTF-8. Going by way of Latin-1 carries any bytes through unchanged.
            blob = self._repository.odb.write(ObjectType.BLOB, content.decode("latin-1").encode())
            entries.append(pygit2.IndexEntry("file", blob, FileMode.BLOB))
        base, ours, theirs = entries
        merged = self._repository.merge_file_from_index(base, ours, theirs, use_deprecated=False)
        if not merged.automergeable:
            raise Conflict
        return self.add(merged.contents.encode("latin-1"), versions[1])


def git_mode(version: Version) -> int:
    if stat.S_ISLNK(version.mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if version.mode & stat.S_IXUSR else 0o644)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _pick(old: _Part, new: _Part, present: _Part) -> _Part | None:
    """The value of the side that changed, or None if both did and differ."""
    if present in (old, new):
        return new
    return present if old == new else None
