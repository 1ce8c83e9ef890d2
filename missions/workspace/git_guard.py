"""Keeps a command from leaving git settings or hooks in a workspace, which the host's git would run unsandboxed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from missions.workspace.command import Command, Output
from missions.workspace.files import is_bare_repository, is_fresh, is_git_name, printable


@contextmanager
def guarded_repositories(command: Command, output: Output) -> Iterator[list[Path]]:
    """Yields the paths to make read-only. Afterwards, disables each repository that the command made."""
    root = command.root
    own = root / ".git"
    # An empty folder is no repository to git, and being read-only it can't become one.
    with suppress(OSError):
        own.mkdir()
    before = {_identity(marker): marker for marker in _markers(command)}
    stores = [marker.parent if marker.name == "HEAD" else marker for marker in before.values()]
    try:
        yield [store for store in stores if store != root and not store.is_symlink()]
    finally:
        # The administrator's set-up command, the only one with a network, may clone what the project needs.
        for marker in [] if command.network else _markers(command):
            if _identity(marker) not in before:
                name = printable(str(marker.relative_to(root)))
                output.note(f"{name} was renamed to {_disable(marker)}: a command can't leave a git repository here.")
        with suppress(OSError):
            own.rmdir()


# A folder's inode and ctime, the markers in it, and its folders. Paths are relative and bytes, the quickest to look up.
_Listing = tuple[int, int, tuple[bytes, ...], tuple[bytes, ...]]
_UNSEEN: _Listing = (0, 0, (), ())


@lru_cache(maxsize=32)
def _listings(root: Path) -> dict[bytes, _Listing]:
    """Each folder as it was last seen. Used under the workspace's lock."""
    return {}


def _markers(command: Command) -> list[Path]:
    """What makes git take a folder for a repository: each `.git`, and the HEAD of each bare one.

    Every folder is looked at, but only one that has changed is listed again. No name in it can come or go without
    changing its ctime, which a command can't set.
    """
    root, known = command.root, _listings(command.root)
    hidden = {b"./" + os.fsencode(os.path.relpath(path.resolve(), root)) for path in command.hidden}
    pending = [b"."]
    found: list[bytes] = []
    top = os.open(root, os.O_PATH)
    try:
        for folder in pending:
            try:
                status = os.lstat(folder, dir_fd=top)
            except OSError:
                continue
            inode, changed_at, markers, folders = known.get(folder, _UNSEEN)
            if changed_at != status.st_ctime_ns or inode != status.st_ino:
                *_, markers, folders = known[folder] = _list(root, folder, status)
            if (markers or folders) and folder not in hidden:
                found += markers
                pending += folders
    finally:
        os.close(top)
    if len(known) > 2 * len(pending):
        known.clear()
    return [root / os.fsdecode(marker) for marker in found]


def _list(root: Path, folder: bytes, status: os.stat_result) -> _Listing:
    path, changed_at = root / os.fsdecode(folder), 0 if is_fresh(status) else status.st_ctime_ns
    try:
        with os.scandir(path) as listing:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
    except OSError:
        # A folder that can't be listed may still be entered.
        changed_at, entries = 0, {".git": True} if os.path.lexists(path / ".git") else {}
    markers = ["HEAD"] * is_bare_repository(entries.__contains__) + list(filter(is_git_name, entries))
    folders = [name for name, is_folder in entries.items() if is_folder and not is_git_name(name)]
    return status.st_ino, changed_at, _inside(folder, markers), _inside(folder, folders)


def _inside(folder: bytes, names: list[str]) -> tuple[bytes, ...]:
    return tuple(folder + b"/" + os.fsencode(name) for name in names)


def _identity(marker: Path) -> tuple[int, int]:
    """The same after a move of its folder. A link can be replaced, and its inode reused, so its time counts too."""
    try:
        status = (marker.parent if marker.name == "HEAD" else marker).lstat()
    except OSError:
        return 0, 0
    return status.st_ino, status.st_ctime_ns if stat.S_ISLNK(status.st_mode) else 0


def _disable(marker: Path) -> str:
    names = (f"{marker.name}.disabled{number or ''}" for number in count())
    free = next(name for name in names if not os.path.lexists(marker.with_name(name)))
    if not os.access(marker.parent, os.W_OK | os.X_OK):
        marker.parent.chmod(marker.parent.stat().st_mode | stat.S_IRWXU)
    marker.rename(marker.with_name(free))
    return free
