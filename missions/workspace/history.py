"""The shadow git: a record, kept outside the workspace, of what each action changed in it.

The caller holds the workspace's lock around every call that records or rewrites. Those that only read what has been
recorded need none, so they don't wait for a command. Paths come back in their `printable` form.
"""

import shutil
import sqlite3
import stat
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pygit2

from missions.workspace import authorship, undo
from missions.workspace.files import CONVENTIONS, Folder, MissingFile, WorkspaceError, ancestors, printable
from missions.workspace.git_rules import GitRules
from missions.workspace.index import FileHistory, Index, Scope
from missions.workspace.patch import FileChange, NetChange, file_changes, git_patch, net_changes
from missions.workspace.rebuildable import Standing
from missions.workspace.recorder import Recorder
from missions.workspace.undo import Outcome
from missions.workspace.versions import ABSENT, Contents, Version, VersionChange
from missions.workspace.work import Work

__all__ = ["FileChange", "History", "Outcome", "Shown"]

BEFORE_RESTORE = ".before"
IGNORED_LISTED = 100


@dataclass(frozen=True)
class Shown:
    files: list[FileChange]
    """The real ones, and then the first of those that git ignores."""
    ignored_count: int
    left_out: list[str]
    """The folders that can be rebuilt, and are not recorded."""


class History:
    def __init__(self, root: Path, git_dir: Path, *, of_clone: bool = False) -> None:
        self._folder = Folder(root)
        self._of_clone = of_clone
        self._git_dir = git_dir
        self._index_file = git_dir / "ledger.sqlite3"

    def checkpoint(self, paths: Scope = None) -> None:
        """Record what differs from the last record as a person's change."""
        with self._settled() as recorder:
            recorder.record(paths)

    def attach(self, paths: Sequence[str]) -> None:
        """Record files that a person has added to the work, wherever they lie."""
        with self._settled() as recorder:
            recorder.record(paths)
            recorder.index.touch(paths, own=True)

    def begin(self, action_id: str, paths: Scope) -> None:
        """Checkpoint, and durably mark the action as under way. It may change `paths`, or anything if None."""
        with self._settled() as recorder:
            recorder.record(paths)
            recorder.index.open_action(action_id, None if paths is None else list(paths))

    def commit(self, action_id: str, paths: Scope) -> list[str]:
        """Record what changed since `begin` as the action's, and return the paths. Ignored ones are folded."""
        with self._opened() as recorder:
            if not recorder.index.has_begun(action_id):
                raise WorkspaceError("This action never began, so its changes can't be told from a person's.")
            for begun_id, scope in recorder.index.under_way():
                if begun_id == action_id:
                    # Outside what `begin` looked at, a difference may be a person's.
                    recorder.index.close_action(action_id, recorder.record(paths if scope is None else scope))
            return self._changed_paths(recorder, action_id)

    def reconcile(self, action_id: str) -> list[str] | None:
        """After a crash: the paths that the action changed, or None if it never began."""
        with self._settled() as recorder:
            return self._changed_paths(recorder, action_id) if recorder.index.has_begun(action_id) else None

    def diff(self, action_ids: Sequence[str], most: int | None = None, since: str = "") -> Shown:
        """The net change of just these actions, whether or not it has been undone.

        With `since`, the commit that a clone began at: all that its branch would hold instead.
        """
        with self._opened() as recorder:
            changes = self._net_changes(recorder, action_ids, since)
            ignored = [each for each in changes if each.ignored]
            listed = [each for each in changes if not each.ignored] + ignored[:IGNORED_LISTED]
            left_out = sorted(printable(path) for path in recorder.index.environments() if self._folder.status(path))
            return Shown(file_changes(recorder.contents, listed, most), len(ignored), left_out)

    def patch(self, action_ids: Sequence[str], since: str = "") -> bytes:
        """A clone's lacks what git ignores, which is not in its source to be patched."""
        with self._opened() as recorder:
            changes = self._net_changes(recorder, action_ids, since)
            return git_patch(recorder.contents, [each for each in changes if not (self._of_clone and each.ignored)])

    def _net_changes(self, recorder: Recorder, action_ids: Sequence[str], since: str) -> list[NetChange]:
        histories = recorder.index.histories(action_ids)
        if since:
            work = Work(recorder, since)
            real = work.changes()
            of_ignored = {path: each for path, each in histories.items() if work.ignores(path)}
            return real + [each._replace(ignored=True) for each in net_changes(recorder.contents, of_ignored)]
        rules, old = self._rules(), recorder.index.environments(once_recorded=True)
        return [
            each._replace(ignored=not old.isdisjoint(ancestors(each.path)) or rules.ignores(each.path))
            for each in net_changes(recorder.contents, histories)
        ]

    def _changed_paths(self, recorder: Recorder, action_id: str) -> list[str]:
        paths = _with_files(recorder.index.histories([action_id]))
        return list(map(printable, self._rules().folded(paths) if len(paths) > 1 else paths))

    def _rules(self) -> GitRules:
        return GitRules(self._folder, self._git_dir)

    @contextmanager
    def work(self, since: str) -> Iterator[Work]:
        """Of a clone that began at that commit."""
        with self._opened() as recorder:
            yield Work(recorder, since)

    def has_commits(self) -> bool:
        with self._indexed() as index:
            return bool(index.marks())

    def standing(self, folder: str) -> Standing:
        if not self._index_file.exists():
            return Standing()
        with self._indexed() as index:
            return index.standing(folder)

    def as_a_person_left(self, path: str, present: bytes | None) -> bytes | None:
        """A file without what agents did to it. `present` was read before this call, so no action's edit is missed."""
        if not self._index_file.exists():
            return present
        with self._opened() as recorder:
            return authorship.without_agents(recorder, path, present)

    def blame_agent(self, path: str, before: bytes | None, after: bytes | None) -> None:
        """Note a change that an agent made outside any recorded action. It is never shown or undone."""
        with self._opened() as recorder:
            old, new = (
                ABSENT if content is None else Version(stat.S_IFREG | 0o644, recorder.contents.add(content))
                for content in (before, after)
            )
            recorder.index.close_action("", {path: VersionChange(old, new)})

    def undo(self, action_ids: Sequence[str]) -> Outcome:
        with self._rewriting() as recorder:
            return undo.replay(recorder, action_ids, backwards=True)

    def redo(self, action_ids: Sequence[str]) -> Outcome:
        with self._rewriting() as recorder:
            return undo.replay(recorder, action_ids, backwards=False)

    def undone(self, action_ids: Sequence[str]) -> set[str]:
        """The actions with a change that is undone, and so can be redone."""
        with self._opened() as recorder:
            return recorder.index.actions_with_changes(action_ids, undone=True)

    def in_effect(self, action_ids: Sequence[str]) -> set[str]:
        """The actions with a change that is not undone. After a conflict an action can be here and in `undone`."""
        with self._opened() as recorder:
            return recorder.index.actions_with_changes(action_ids, undone=False)

    def snapshot(self, name: str) -> None:
        """Make a restore point of the whole workspace. It replaces an earlier one of that name."""
        with self._settled() as recorder:
            recorder.index.save_snapshot(name, recorder.everything(), recorder.skipped)

    def restore(self, name: str) -> Outcome:
        """Go back to a restore point. Folders that can be rebuilt stay as they are."""
        with self._rewriting() as recorder:
            if (point := recorder.index.snapshot(name)) is None:
                raise WorkspaceError(f"This workspace has no restore point named {name}.")
            present = undo.present_for(recorder, point)
            wanted = undo.wanted_by(recorder, point)
            before = recorder.index.snapshot(name + BEFORE_RESTORE)
            # A second click finds nothing new, and must not overwrite the way back from the first.
            if before is None or any(
                present.get(path) not in (wanted.get(path), before.files.get(path)) for path in present.keys() | wanted
            ):
                left_out = [folder for folder in recorder.skipped if not recorder.index.standing(folder).holds_files]
                recorder.index.save_snapshot(name + BEFORE_RESTORE, present, left_out)
            return undo.restore(recorder, present, wanted)

    def reverse_restore(self, name: str) -> Outcome:
        with self._rewriting() as recorder:
            point, before = (recorder.index.snapshot(each) for each in (name, name + BEFORE_RESTORE))
            if point is None or before is None:
                raise WorkspaceError("This workspace has not been restored, so there is nothing to reverse.")
            return undo.reverse_restore(recorder, point, before)

    def keep(self, name: str, paths: Sequence[str], as_left_by: Sequence[str] = ()) -> dict[str, int]:
        """Keep these files under a name: as some actions left them, or else as they are. Returns the sizes."""
        with self._settled() as recorder:
            left = {path: each.changes[-1].new for path, each in recorder.index.histories(as_left_by).items()}
            versions = {
                path: left.get(path) or recorder.present(path)
                for path in paths
                if path in left or self._folder.is_file(path)
            }
            versions = {path: each for path, each in versions.items() if stat.S_ISREG(each.mode) and each.kept}
            recorder.index.save_snapshot(name, versions, [])
            return {path: recorder.contents.size(version) for path, version in versions.items()}

    def kept(self, name: str, path: str) -> bytes:
        if self._index_file.exists():
            with self._opened() as recorder:
                if (kept := recorder.index.snapshot(name)) and (version := kept.files.get(path)):
                    return recorder.contents.read(version)
        raise MissingFile(f"{printable(path)} was not handed over, or its workspace has been deleted.")

    def knows(self, action_ids: Sequence[str]) -> bool:
        """Whether any of the actions is on record, and not forgotten."""
        if not self._index_file.exists():
            return False
        with self._opened() as recorder:
            return any(map(recorder.index.has_begun, action_ids))

    def forget(self, action_ids: Sequence[str], snapshots: Sequence[str]) -> None:
        """Drop these actions and restore points, and each version that nothing else needs. Safe to repeat.

        A clone keeps what its branch is made of.
        """
        if self._index_file.exists():
            with self._settled() as recorder:
                index = recorder.index
                if self._of_clone:
                    index.touch(_with_files(index.histories(action_ids, undone=False)), own=True)
                names = [name + end for name in snapshots for end in ("", BEFORE_RESTORE)]
                index.forget(action_ids, names, but_for=CONVENTIONS)
                if self._of_clone and index.is_empty():
                    index.drop_untouched()
                recorder.save()  # first, so that no crash leaves the index naming what is gone
                if self._of_clone or not index.is_empty():
                    recorder.contents.keep_only(index.blobs())
                    return
            self._index_file.unlink()
        shutil.rmtree(self._git_dir, ignore_errors=True)

    def give_up(self, blobs: set[str]) -> None:
        """Stop keeping contents that git has too, unless a change needs them. A checkpoint brings them back."""
        if self._index_file.exists():
            with self._settled() as recorder:
                index = recorder.index
                index.drop_untouched()
                index.compact()
                recorder.contents.keep_only(index.blobs(of_snapshots=False) | (index.blobs() - blobs))

    def touched(self) -> set[str]:
        """The paths that anyone is known to have changed or attached."""
        with self._opened() as recorder:
            return set(recorder.index.touched())

    @contextmanager
    def _rewriting(self) -> Iterator[Recorder]:
        with self._settled() as recorder:
            yield recorder
            recorder.index.let_go_of_old_environments()

    @contextmanager
    def _settled(self) -> Iterator[Recorder]:
        """Like `_opened`, once the record has caught up with any action or undo that a crash cut short."""
        with self._opened() as recorder:
            recorder.index.settle_plans(recorder.present)
            for action_id, scope in recorder.index.under_way():
                recorder.index.close_action(action_id, recorder.record(scope))
            yield recorder

    @contextmanager
    def _opened(self) -> Iterator[Recorder]:
        with self._indexed() as index:
            recorder = Recorder(self._folder, Contents(self._git_dir), index)
            yield recorder
            recorder.save()

    @contextmanager
    def _indexed(self) -> Iterator[Index]:
        try:
            if not self._index_file.exists():
                Contents.create(self._git_dir)
            with closing(Index(self._index_file, self._folder.root)) as index:
                yield index
        except (OSError, sqlite3.Error, pygit2.GitError, KeyError) as error:  # the last: forgotten while it was read
            raise WorkspaceError(f"The workspace's history can't be read or written: {error}") from error


def _with_files(histories: dict[str, FileHistory]) -> list[str]:
    return [path for path, history in histories.items() if history.has_file]
