"""Holds a command to the rules about files: it can't see what may not be read, or change what may not be written."""

import os
import stat
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path

from missions.workspace.files import Folder, WorkspaceError, ancestors, is_git_name, path_parts, printable

_ASK_GIT_SEC = 10
_CHANGE_WITH_HISTORY = ("index", "HEAD", "logs/HEAD", "packed-refs", "refs/heads", "objects", "objects/pack")


@dataclass(frozen=True)
class Denied:
    """The targets of rules. An empty one is the whole workspace."""

    reading: Sequence[str] = ()
    writing: Sequence[str] = ()
    deleting: Sequence[str] = ()
    fold: Callable[[str], str] = str
    """Gives the same for all names that a rule takes for one."""


@dataclass(frozen=True)
class Shielded:
    """Paths in the workspace, none of them a link or behind one."""

    hidden: Sequence[str] = ()
    read_only: Sequence[str] = ()


@contextmanager
def shielded(root: Path, denied: Denied, note: Callable[[str], None]) -> Iterator[Shielded]:
    """Only what exists can be mounted. So a missing folder is made for the while, and a new file is moved aside."""
    folder = Folder(root)

    def found(targets: Sequence[str]) -> set[str]:
        return {path for target in targets for path in _spellings(folder, target, denied.fold)}

    made = [path for target in denied.writing if target.endswith("/") for path in _make(folder, target)]
    before = {path: _link_target(folder, path) for path in found(denied.writing)}
    hidden = {path for path in found(denied.reading) if _link_target(folder, path) is None}
    named = {"/".join(path_parts(target)) for target in denied.reading}  # what is gone may still be in git
    # A rule against all deleting can't be kept by a mount without ending all writing too.
    kept = {*before, *found([target for target in denied.deleting if path_parts(target)])}
    try:
        read_only = sorted(path for path in kept if _link_target(folder, path) is None)
        yield Shielded(sorted(hidden | _histories_holding(folder, hidden | named)), read_only)
    finally:
        for path in sorted(found(denied.writing)):
            if path not in before or _link_target(folder, path) != before[path]:
                note(f"{printable(path)} was renamed to {_move_aside(folder, path)}: a rule forbids writing there.")
        for path in sorted(made, reverse=True):
            with suppress(WorkspaceError), folder.parent(path) as (parent, name):
                os.rmdir(name, dir_fd=parent)


def _spellings(folder: Folder, target: str, fold: Callable[[str], str]) -> list[str]:
    """What exists under that name, in any letter case and Unicode form, and the links on the way to it."""
    paths, links = [""], []
    for wanted in map(fold, path_parts(target)):
        links += [path for path in paths if _link_target(folder, path) is not None]
        within = [(path, name) for path in paths for name in _names(folder, path)]
        paths = [f"{path}/{name}".lstrip("/") for path, name in within if fold(name) == wanted]
    return [*links, *paths]


def _names(folder: Folder, path: str) -> list[str]:
    """A locked folder is opened. Else one command could lock it, and the next open it and find nothing hidden."""
    status = folder.status(path) if path else folder.root.stat()
    if not status or not stat.S_ISDIR(status.st_mode):
        return []
    try:
        if not os.access(place := folder.root / path, os.R_OK | os.X_OK):
            place.chmod(status.st_mode | stat.S_IRUSR | stat.S_IXUSR)
        return [entry.name for entry in place.iterdir()]
    except OSError:
        raise WorkspaceError(f"A rule covers files in {printable(path) or '.'}, which can't be listed.") from None


def _link_target(folder: Folder, path: str) -> str | None:
    status = folder.status(path)
    return str((folder.root / path).readlink()) if status and stat.S_ISLNK(status.st_mode) else None


def _make(folder: Folder, target: str) -> list[str]:
    path = "/".join(path_parts(target))
    missing = [step for step in [*ancestors(path), path] if step and not folder.status(step)]
    if missing and not any(map(is_git_name, path.split("/"))):
        with suppress(WorkspaceError), folder.parent(f"{path}/any", create=True):
            return missing
    return []


def _move_aside(folder: Folder, path: str) -> str:
    with folder.parent(path) as (parent, name):
        os.fchmod(parent, os.fstat(parent).st_mode | stat.S_IRWXU)
        names = (f"{name[:50]}.denied{number or ''}" for number in count())
        taken = set(os.listdir(parent))  # noqa: PTH208
        free = next(each for each in names if each not in taken)
        os.rename(name, free, src_dir_fd=parent, dst_dir_fd=parent)
    return printable(free)


def _histories_holding(folder: Folder, hidden: set[str]) -> set[str]:
    """`git show` would read a hidden file from any repository that has ever held it."""
    stores = set()
    for top in {top for path in hidden if path for top in ["", *(f"{each}/" for each in ancestors(path))]}:
        if not (status := folder.status(f"{top}.git")) or stat.S_ISLNK(status.st_mode):
            continue
        if not stat.S_ISDIR(status.st_mode):  # a submodule, whose history is in that of the project
            stores |= {".git"} if folder.status(".git/modules") else set()
            continue
        inside = tuple(sorted(path.removeprefix(top) for path in hidden if path.startswith(top)))
        stamps = [folder.status(f"{top}.git/{name}") for name in _CHANGE_WITH_HISTORY]
        if _has_held(folder.root / top, inside, tuple(each and each.st_mtime_ns for each in stamps)):
            stores.add(f"{top}.git")
    return stores


@lru_cache(maxsize=256)
def _has_held(top: Path, paths: tuple[str, ...], as_of: object) -> bool:
    """True too if git can't say."""
    git = ["git", "--git-dir", str(top / ".git"), "-c", "core.fsmonitor=false"]
    wanted = ["--", *(f":(top,icase,literal){path}" for path in paths)]
    for question in (["ls-files"], ["rev-list", "--all", "--reflog", "--full-history", "--max-count=1"]):
        try:
            asked = subprocess.run(
                [*git, *question, *wanted], cwd=top, capture_output=True, timeout=_ASK_GIT_SEC, check=True
            )
        except (OSError, subprocess.SubprocessError):
            return True
        if asked.stdout:
            return True
    return False
