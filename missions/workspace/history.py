"""The shadow git: a record, kept outside the workspace, of what each action changed in it.

The caller holds the workspace's lock around every call that records or rewrites. Those that only read what has been
recorded need none, so they don't wait for a command. Paths come back in their `printable` form.
"""

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pygit2

from missions.workspace import undo
from missions.workspace.files import Folder, WorkspaceError, printable
from missions.workspace.index import Index, Scope
from missions.workspace.patch import FileChange, file_changes, git_patch
from missions.workspace.recorder import Recorder
from missions.workspace.undo import Outcome
from missions.workspace.versions import Contents

__all__ = ["FileChange", "History", "Outcome"]

BEFORE_RESTORE = ".before"


class History:
    def __init__(self, root: Path, git_dir: Path) -> None:
        self._folder = Folder(root)
        self._git_dir = git_dir
        self._index_file = git_dir / "ledger.sqlite3"

    def checkpoint(self, paths: Scope = None) -> None:
        """Record what differs from the last record as a person's change."""
        with self._settled() as recorder:
            recorder.record(paths)

    def begin(self, action_id: str, paths: Scope) -> None:
        """Checkpoint, and durably mark the action as under way. It may change `paths`, or anything if None."""
        with self._settled() as recorder:
            recorder.record(paths)
            recorder.index.open_action(action_id, None if paths is None else list(paths))

    def commit(self, action_id: str, paths: Scope) -> list[str]:
        """Record what changed since `begin` as the action's, and return the paths."""
        with self._opened() as recorder:
            if not recorder.index.has_begun(action_id):
                raise WorkspaceError("This action never began, so its changes can't be told from a person's.")
            for begun_id, scope in recorder.index.under_way():
                if begun_id == action_id:
                    # Outside what `begin` looked at, a difference may be a person's.
                    recorder.index.close_action(action_id, recorder.record(paths if scope is None else scope))
            return _changed_paths(recorder, action_id)

    def reconcile(self, action_id: str) -> list[str] | None:
        """After a crash: the paths that the action changed, or None if it never began."""
        with self._settled() as recorder:
            return _changed_paths(recorder, action_id) if recorder.index.has_begun(action_id) else None

    def diff(self, action_ids: Sequence[str], most: int | None = None) -> list[FileChange]:
        """The net change of just these actions, whether or not it has been undone."""
        with self._opened() as recorder:
            return file_changes(recorder.contents, recorder.index.histories(action_ids), most)

    def patch(self, action_ids: Sequence[str], left_out: Callable[[str], bool] = lambda path: False) -> bytes:
        with self._opened() as recorder:
            histories = recorder.index.histories(action_ids)
            return git_patch(recorder.contents, {path: each for path, each in histories.items() if not left_out(path)})

    def undo(self, action_ids: Sequence[str]) -> Outcome:
        with self._settled() as recorder:
            return undo.replay(recorder, action_ids, backwards=True)

    def redo(self, action_ids: Sequence[str]) -> Outcome:
        with self._settled() as recorder:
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
            recorder.index.save_snapshot(name, recorder.everything())

    def restore(self, name: str) -> Outcome:
        """Go back to a restore point."""
        with self._settled() as recorder:
            wanted = recorder.index.snapshot(name)
            if wanted is None:
                raise WorkspaceError(f"This workspace has no restore point named {name}.")
            present = recorder.everything()
            before = recorder.index.snapshot(name + BEFORE_RESTORE)
            # A second click finds nothing new, and must not overwrite the way back from the first.
            if before is None or any(
                present.get(path) not in (wanted.get(path), before.get(path)) for path in present.keys() | wanted
            ):
                recorder.index.save_snapshot(name + BEFORE_RESTORE, present)
            return undo.restore(recorder, present, wanted)

    def reverse_restore(self, name: str) -> Outcome:
        with self._settled() as recorder:
            point, before = (recorder.index.snapshot(each) for each in (name, name + BEFORE_RESTORE))
            if point is None or before is None:
                raise WorkspaceError("This workspace has not been restored, so there is nothing to reverse.")
            return undo.reverse_restore(recorder, point, before)

    def knows(self, action_ids: Sequence[str]) -> bool:
        """Whether any of the actions is on record, and not forgotten."""
        if not self._index_file.exists():
            return False
        with self._opened() as recorder:
            return any(map(recorder.index.has_begun, action_ids))

    def forget(self, action_ids: Sequence[str], snapshots: Sequence[str]) -> None:
        """Drop these actions and restore points, and each version that nothing else needs. Safe to repeat."""
        if self._index_file.exists():
            with self._settled() as recorder:
                recorder.index.forget(action_ids, [name + end for name in snapshots for end in ("", BEFORE_RESTORE)])
                recorder.save()  # first, so that no crash leaves the index naming what is gone
                if not recorder.index.is_empty():
                    recorder.contents.keep_only(recorder.index.blobs())
                    return
            self._index_file.unlink()
        shutil.rmtree(self._git_dir, ignore_errors=True)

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
        try:
            if not self._index_file.exists():
                Contents.create(self._git_dir)
            with closing(Index(self._index_file)) as index:
                recorder = Recorder(self._folder, Contents(self._git_dir), index)
                yield recorder
                recorder.save()
        except (OSError, sqlite3.Error, pygit2.GitError, KeyError) as error:  # the last: forgotten while it was read
            raise WorkspaceError(f"The workspace's history can't be read or written: {error}") from error


def _changed_paths(recorder: Recorder, action_id: str) -> list[str]:
    return [printable(path) for path, history in recorder.index.histories([action_id]).items() if history.has_file]
