"""Makes commits of a clone's work: in the clone, for the agent's git to read, and in its source, as a branch.

They are made anew from the history each time, with the same ids, so neither a crash nor an undo leaves a wrong one.
libgit2 runs no hook and no filter program, but keeps the interpreter's lock: call these in a helper.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode, ObjectType, Option

from missions.workspace.files import WorkspaceError, ancestors, printable
from missions.workspace.history import History
from missions.workspace.repository import GIT_ERRORS, open_repository
from missions.workspace.versions import ABSENT, Version
from missions.workspace.work import Files, Work

IN_THE_CLONE = "autonomy-work"
MAX_SUBJECT = 72


@dataclass(frozen=True)
class Clone:
    root: Path
    history: Path
    base: str
    restored_at: float = 0
    """The commits until then went with the restore."""


class Committed(NamedTuple):
    id: str
    paths: list[str]
    too_large: list[str]


def commit(clone: Clone, action_id: str, message: str) -> Committed | None:
    """Mark the recorded work as one commit, if any is new. Asked again, an action gets the same answer."""
    with _work(clone, "The commit could not be made") as work:
        files = work.files()
        work.index.add_mark(action_id, message, time.time(), files)
        chain = _Chain(work, work.repository, clone.restored_at)
        if not (made := chain.made.get(action_id)):
            work.index.drop_mark(action_id)
            return None
        work.contents.flush()
        work.index.commit()  # first: what git shows must never be ahead of the history
        _show(work.repository, chain.tip)
        return Committed(str(made.id), _paths(made.parents[0].tree, made.tree), _too_large(files))


def bring_in_step(clone: Clone) -> None:
    """Make the clone's log agree with the history, after an undo or the like."""
    with _work(clone, "The clone's commits could not be brought up to date") as work:
        if work.index.marks():
            _show(work.repository, _Chain(work, work.repository, clone.restored_at).tip)


def apply(clone: Clone, source: Path, branch: str, goals: list[str]) -> str:
    """Put the commits on a new branch of the source, and return the last. `goals` did what is still uncommitted."""
    origin, reference = open_repository(source), f"refs/heads/{branch}"
    if "\0" in branch or branch.startswith("-") or branch == "HEAD" or not pygit2.reference_is_valid_name(reference):
        raise WorkspaceError(f"{branch!r} can't be a branch's name. Use one such as autonomy/fix-tests.")
    if reference in origin.references:
        raise WorkspaceError(f"The branch {branch} already exists. Choose another name.")
    if clone.base not in origin:
        raise WorkspaceError(f"{source} no longer has the commit that was cloned. Download the patch instead.")
    with _work(clone, f"The branch {branch} could not be made") as work:
        chain = _Chain(work, origin, clone.restored_at)
        tree = chain.tree_of(work.files())
        if tree.id == work.base.tree_id:
            raise WorkspaceError("There is nothing to apply: apart from ignored files, nothing differs from the clone.")
        chain.add(tree, _last_message(goals, _paths(chain.tip.tree, tree)), time.time())
        origin.references.create(reference, chain.tip.id)
        return str(chain.tip.id)


@contextmanager
def _work(clone: Clone, failure: str) -> Iterator[Work]:
    pygit2.option(Option.ENABLE_FSYNC_GITDIR, True)
    with History(clone.root, clone.history, of_clone=True).work(clone.base) as work:
        try:
            yield work
        except GIT_ERRORS as error:
            raise WorkspaceError(f"{failure}: {error}") from None


class _Chain:
    """The agent's commits, as they are written to one repository."""

    def __init__(self, work: Work, target: pygit2.Repository, after: float) -> None:
        self._work, self._target = work, target
        self._entries: dict[tuple[str, Version], pygit2.IndexEntry] = {}
        self.tip = target[work.base.id].peel(pygit2.Commit)
        self._base = self.tip.tree
        self.made: dict[str, pygit2.Commit] = {}
        for mark, files in work.stages(after):
            if self.add(self.tree_of(files), mark.message, mark.made_at):
                self.made[mark.action_id] = self.tip

    def add(self, tree: pygit2.Tree, message: str, made_at: float) -> bool:
        if tree.id == self.tip.tree_id:
            return False
        author = pygit2.Signature("Autonomy", "autonomy@localhost", int(made_at), 0)
        made = self._target.create_commit(None, author, author, message.strip() + "\n", tree.id, [self.tip.id])
        self.tip = self._target[made].peel(pygit2.Commit)
        return True

    def tree_of(self, files: Files) -> pygit2.Tree:
        index = pygit2.Index()
        index.read_tree(self._base)
        for path, version in files.items():
            if version == ABSENT:
                if path in index:
                    index.remove(path)
            elif any(name in index and index[name].mode == FileMode.COMMIT for name in [*ancestors(path), path]):
                raise WorkspaceError(f"{printable(path)} is in a submodule, which a branch can't hold. Use the patch.")
            elif version.kept:
                index.add(self._entry(path, version))
        return self._target[index.write_tree(self._target)].peel(pygit2.Tree)

    def _entry(self, path: str, version: Version) -> pygit2.IndexEntry:
        if (path, version) not in self._entries:
            stored = self._work.as_stored(path, version)
            if stored.blob not in self._target:
                self._target.odb.write(ObjectType.BLOB, self._work.contents.read(stored))
            self._entries[path, version] = pygit2.IndexEntry(path, pygit2.Oid(hex=stored.blob), FileMode(stored.mode))
        return self._entries[path, version]


def _show(repository: pygit2.Repository, tip: pygit2.Commit) -> None:
    """On a branch of its own, so that a commit which a person made in the clone is not lost."""
    reference = f"refs/heads/{IN_THE_CLONE}"
    for name in (reference, "HEAD", "index"):  # a process that was killed here leaves these
        Path(repository.path, f"{name}.lock").unlink(missing_ok=True)
    repository.references.create(reference, tip.id, force=True)
    repository.set_head(reference)
    repository.index.read_tree(tip.tree)
    repository.index.write()


def _paths(old: pygit2.Tree, new: pygit2.Tree) -> list[str]:
    return [printable(os.fsdecode(delta.new_file.raw_path)) for delta in old.diff_to_tree(new).deltas]


def _too_large(files: Files) -> list[str]:
    return [printable(path) for path, version in files.items() if not version.kept]


def _last_message(goals: list[str], paths: list[str]) -> str:
    """The first subject that fits whole."""
    lines = [" ".join(goal.split()) for goal in goals]
    subjects = [lines[0].rstrip(".")] if len(lines) == 1 else []
    subjects += [f"Update {' and '.join(paths)}"] if len(paths) <= 2 else []
    counted = f"Update {len(paths)} file{'s' * (len(paths) != 1)}"
    subject = next((each for each in subjects if len(each) <= MAX_SUBJECT and each.isprintable()), counted)
    return "\n".join([subject, "", *(f"- {line}" for line in lines if line.rstrip(".") != subject)])
