"""Keeps a command from leaving git settings or hooks in a workspace, which the host's git would run unsandboxed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from missions.workspace.command import Command, Output
from missions.workspace.files import is_bare_repository, is_git_name, printable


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
        for marker in [] if command.network else list(_markers(command)):
            if _identity(marker) not in before:
                name = printable(str(marker.relative_to(root)))
                output.note(f"{name} was renamed to {_disable(marker)}: a command can't leave a git repository here.")
        with suppress(OSError):
            own.rmdir()


def _markers(command: Command) -> Iterator[Path]:
    """What makes git take a folder for a repository: each `.git`, and the HEAD of each bare one."""
    hidden = {str(path.resolve()) for path in command.hidden}
    pending = [str(command.root)]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            # A folder that can't be listed may still be entered.
            entries = {".git": True} if os.path.lexists(f"{folder}/.git") else {}
        if is_bare_repository(entries.__contains__):
            yield Path(folder, "HEAD")
        for name, is_folder in entries.items():
            if is_git_name(name):
                yield Path(folder, name)
            elif is_folder and f"{folder}/{name}" not in hidden:
                pending.append(f"{folder}/{name}")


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
