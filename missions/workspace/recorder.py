"""Compares the workspace with its last record, and saves what differs."""

import os
import stat
from contextlib import suppress

from missions.workspace.files import MAX_FILE_BYTES, Folder, WorkspaceError, ancestors, is_fresh, is_git_name
from missions.workspace.index import UNKNOWN, Index, Known, Scope
from missions.workspace.rebuildable import Rebuildable
from missions.workspace.versions import ABSENT, NOT_KEPT, Contents, Version, VersionChange

MAX_KEPT_BYTES = MAX_FILE_BYTES


class Recorder:
    def __init__(self, folder: Folder, contents: Contents, index: Index) -> None:
        self.folder = folder
        self.contents = contents
        self.index = index
        self.skipped: list[str] = []  # the folders that the last record of everything stayed out of

    def record(self, scope: Scope) -> dict[str, VersionChange]:
        """Bring the record of some paths up to date, and return how they had changed."""
        changes: dict[str, VersionChange] = {}
        rebuildable = Rebuildable(self.folder.root, self.index.standing)
        if scope is None:
            self._record_tree("", rebuildable, changes)
            self.index.note_environments(rebuildable.environments, and_no_others=True)
            self.skipped = rebuildable.skipped
            return changes
        for path in map(self.folder.clean, scope):
            if any(map(is_git_name, path.split("/"))):
                continue
            for folder in ancestors(path):
                rebuildable(folder, self.folder.has_in(folder))  # now, before it holds a recorded file
                self._record(folder, self.folder.status(folder), self.index.known(folder), changes)
            self._record_tree(path, rebuildable, changes)
        self.index.note_environments(rebuildable.environments)
        return changes

    def present(self, path: str) -> Version:
        """Record one path, without what is under it, and return its version."""
        return self._record(path, self.folder.status(path), self.index.known(path), {})

    def everything(self) -> dict[str, Version]:
        """Record the whole workspace, and return each path's version."""
        self.record(None)
        return {path: version for path, (version, _) in self.index.known_under("").items()}

    def save(self) -> None:
        self.contents.flush()
        self.index.commit()

    def _record_tree(self, top: str, rebuildable: Rebuildable, changes: dict[str, VersionChange]) -> None:
        unseen = self.index.known_under(top)
        if not top or self.folder.status(top):
            for path, status in self.folder.scan(top, rebuildable):
                self._record(path, status, unseen.pop(path, UNKNOWN), changes)
        for path, known in unseen.items():
            self._record(path, None, known, changes)

    def _record(
        self, path: str, status: os.stat_result | None, known: Known, changes: dict[str, VersionChange]
    ) -> Version:
        old, old_stamp = known
        stamp = _stamp(status)
        if stamp and stamp == old_stamp:
            return old
        new = self._read(path, status, old) if status else ABSENT
        if (new, stamp) != known:
            self.index.remember(path, new, stamp)
        if new != old:
            changes[path] = VersionChange(old, new)
            if old.blob:
                self.index.touch([path])
        return new

    def _read(self, path: str, status: os.stat_result, old: Version) -> Version:
        if stat.S_ISDIR(status.st_mode):
            return Version(stat.S_IFDIR | stat.S_IRWXU | status.st_mode & 0o777, "")
        if stat.S_ISLNK(status.st_mode):
            with self.folder.parent(path) as (folder, name):
                target = os.readlink(name, dir_fd=folder)
            return Version(stat.S_IFLNK, self.contents.add(os.fsencode(target)))
        if not stat.S_ISREG(status.st_mode):
            return ABSENT
        mode = stat.S_IFREG | status.st_mode & 0o777
        if status.st_size <= MAX_KEPT_BYTES:
            with suppress(WorkspaceError):
                return Version(mode, self.contents.add(self.folder.read(path), old))
        return Version(mode, f"{NOT_KEPT}{status.st_size}:{status.st_mtime_ns}")


def _stamp(status: os.stat_result | None) -> str:
    """What must differ once a file has changed. Empty if there is nothing to trust."""
    if status is None or stat.S_ISDIR(status.st_mode) or is_fresh(status):
        return ""
    return f"{status.st_ino}:{status.st_mode}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
