"""Clones an administrator's git repository into a workspace, with libgit2, which runs no hook and no filter program."""

import os
import shutil
from itertools import count
from pathlib import Path

import pygit2
from pygit2.enums import RepositoryOpenFlag

from missions.workspace.cloned import FACTS, Cloned
from missions.workspace.files import UNFINISHED_WRITE, WorkspaceError, printable, unfinished_name

GIT_ERRORS = (pygit2.GitError, OSError, ValueError, KeyError)
UNCOMMITTED_NAMED = 10
_FETCHED = ".autonomy-0000000000000000.tmp"


def open_repository(path: Path) -> pygit2.Repository:
    try:
        return pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
    except pygit2.GitError:
        raise WorkspaceError(f"{path} is not the top folder of a git repository that can be read.") from None


def check_source(source: Path) -> pygit2.Repository:
    """Quick enough for a launch."""
    origin = open_repository(source)
    if origin.head_is_unborn:
        raise WorkspaceError(f"{source} has no commit yet. Commit something there first.")
    if origin.is_shallow:
        raise WorkspaceError(f"{source} is a shallow clone. Run `git fetch --unshallow` there first.")
    return origin


def is_clone(root: Path) -> bool:
    return (root / ".git" / "HEAD").exists()


def clone(source: Path, root: Path) -> Cloned:
    """Check out the source's last commit around the files that `root` has. Call it in a helper.

    Cut short at any point, it can be called again: the clone is made aside, and its `.git` is moved in last.
    """
    fetched = root / _FETCHED
    try:
        if not is_clone(root):
            if not fetched.exists():
                _fetch(source, root).rename(fetched)
            _move_in(fetched, root)
            (fetched / ".git").rename(root / ".git")
        discard_unfinished(root)
        return facts_of(root)
    except GIT_ERRORS as error:
        raise WorkspaceError(f"{source} could not be cloned: {getattr(error, 'strerror', None) or error}") from None


def discard_unfinished(root: Path) -> None:
    """What a clone that failed or was stopped has left. One that is only waiting to be moved in stays."""
    for path in root.iterdir():
        if UNFINISHED_WRITE.fullmatch(path.name) and (path.name != _FETCHED or is_clone(root)):
            shutil.rmtree(path, ignore_errors=True)


def facts_of(root: Path) -> Cloned:
    noted = root / FACTS
    return Cloned.model_validate_json(noted.read_bytes()) if noted.exists() else _head_of(open_repository(root))


def _fetch(source: Path, root: Path) -> Path:
    origin, aside = check_source(source), root / unfinished_name()
    discard_unfinished(root)
    # Given a URL and not a path, libgit2 copies the objects and makes no hard links.
    facts = _head_of(pygit2.clone_repository(source.resolve().as_uri(), str(aside)))
    uncommitted = [] if origin.is_bare else _uncommitted(origin)
    facts.uncommitted, facts.uncommitted_count = uncommitted[:UNCOMMITTED_NAMED], len(uncommitted)
    (aside / FACTS).write_text(facts.model_dump_json())
    os.sync()
    return aside


def _uncommitted(origin: pygit2.Repository) -> list[str]:
    try:
        return sorted(map(printable, origin.status(untracked_files="normal")))
    except GIT_ERRORS:  # such as a sparse index, which is no reason to go without the clone
        return []


def _head_of(repository: pygit2.Repository) -> Cloned:
    commit = repository.head.peel(pygit2.Commit)
    subject = commit.raw_message.decode(errors="replace").strip().partition("\n")[0][:200]
    branch = "" if repository.head_is_detached else printable(repository.head.shorthand)
    return Cloned(branch=branch, commit=str(commit.id), subject=subject)


def _move_in(fetched: Path, root: Path) -> None:
    """An attached file takes the place of the repository's. If one is a folder and the other is not, it steps aside."""
    for new in list(fetched.iterdir()):
        if new.name == ".git":
            continue
        there = root / new.name
        is_folder = new.is_dir() and not new.is_symlink()
        if os.path.lexists(there) and is_folder != (there.is_dir() and not there.is_symlink()):
            names = (there.with_name(f"{there.name}.attached{number or ''}") for number in count())
            there.rename(next(name for name in names if not os.path.lexists(name)))
        if not os.path.lexists(there):
            new.rename(there)
        elif is_folder:
            _move_in(new, there)
