"""Which folders are an environment and not the work. They can be rebuilt, so they are only named."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from missions.workspace.files import ancestors, printable

NAMES = ("node_modules", "__pycache__")
MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")


class Standing(NamedTuple):
    """What the history knows of a folder."""

    holds_files: bool = False
    is_environment: bool = False


class Rebuildable:
    """The `leave_out` of one walk, which remembers what it left out.

    No folder that holds a recorded or git-tracked file is left out, and a marker that is dropped among such files marks
    nothing. In an environment that has gained one, only the folders on the way to it are entered.
    """

    def __init__(self, root: Path, standing: Callable[[str], Standing] = lambda path: Standing()) -> None:
        self._root, self._standing = root, standing
        self._tracked_in = cache(_tracked_in)
        self.environments: set[str] = set()
        self.skipped: list[str] = []

    @property
    def left_out(self) -> list[str]:
        """The environments met so far, as they are named to a model or a person."""
        return sorted(map(printable, self.environments))

    def __call__(self, path: str, has: Callable[[str], bool]) -> bool:
        is_inside = bool(self.environments) and not self.environments.isdisjoint(ancestors(path))
        by_name = path.rpartition("/")[2] in NAMES
        if not (is_inside or by_name or any(map(has, MARKERS))):
            return False
        standing = self._standing(path)
        holds_work = standing.holds_files or self.holds_tracked(path)
        if not is_inside and (by_name or standing.is_environment or not holds_work):
            self.environments.add(path)
        if not holds_work:
            self.skipped.append(path)
        return not holds_work

    def holds_tracked(self, path: str) -> bool:
        """In any repository around it: the workspace may hold several, or be a part of one."""
        folder = self._root / path
        return any(
            (tracked := self._tracked_in(top)) is None or (tracked and str(folder.relative_to(top)) in tracked)
            for top in folder.parents
        )


def _tracked_in(top: Path) -> frozenset[str] | None:
    """The folders that hold files of the repository at `top`. None if its index can't be read."""
    if not os.path.lexists(top / ".git"):
        return frozenset()
    import pygit2

    try:
        git_dir = pygit2.discover_repository(top, False, str(top.parent))
        if git_dir is None or not (index := Path(git_dir, "index")).is_file():
            return frozenset()
        status = index.stat()
        return _folders_of(index, (status.st_ino, status.st_ctime_ns, status.st_size))
    except (pygit2.GitError, OSError):
        return None


@lru_cache(maxsize=32)
def _folders_of(index: Path, stamp: object) -> frozenset[str]:
    import pygit2

    parents = {os.fspath(entry.path).rpartition("/")[0] for entry in pygit2.Index(str(index))}
    return frozenset(folder for parent in parents for folder in (*ancestors(parent), parent))
