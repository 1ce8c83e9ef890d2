"""Moves a workspace's files to other versions: undo, redo and restore."""

import os
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from missions.workspace.files import DiskFull, WorkspaceError, printable, replacing
from missions.workspace.recorder import Recorder
from missions.workspace.versions import ABSENT, Change, Conflict, Version, joined


@dataclass(frozen=True)
class Outcome:
    changed: list[str]
    conflicts: list[str]


def replay(recorder: Recorder, action_ids: Sequence[str], *, backwards: bool) -> Outcome:
    """Undo (backwards) or redo the actions' changes. Each file takes all of its changes, or none."""
    histories = recorder.ledger.histories(action_ids, undone=not backwards)
    moves: dict[str, Change] = {}
    conflicts = []
    for path, history in histories.items():
        changes = joined(history.changes)
        if backwards:
            changes = [Change(new, old) for old, new in reversed(changes)]
        present = recorder.present(path)
        try:
            moves[path] = Change(present, _merged(recorder, changes, present))
        except Conflict:
            if history.has_file:
                conflicts.append(path)
            else:
                moves[path] = Change(present, present)
    return _move(recorder, moves, conflicts, lambda path: recorder.ledger.mark(histories[path].rows, undone=backwards))


def restore(recorder: Recorder, present: dict[str, Version], wanted: dict[str, Version]) -> Outcome:
    moves = {path: Change(present.get(path, ABSENT), wanted.get(path, ABSENT)) for path in present.keys() | wanted}
    return _move(recorder, moves, [], lambda path: None)


def _merged(recorder: Recorder, changes: list[Change], present: Version) -> Version:
    if changes and present == changes[-1].new:
        return present
    for change in changes:
        result = recorder.ledger.merge_result(change, present) or recorder.contents.apply(change, present)
        if present not in change and result != present:
            # Among repeated lines a merge is not always its own inverse, so the exact way back is kept.
            recorder.ledger.remember_merge(Change(change.new, change.old), result, present)
        present = result
    return present


def _move(recorder: Recorder, moves: dict[str, Change], conflicts: list[str], done: Callable[[str], None]) -> Outcome:
    recorder.save()
    # Removals go first and from the inside out, so that a file can take the place of a folder.
    removals = sorted((path for path, move in moves.items() if move.new == ABSENT), reverse=True)
    others = sorted(moves.keys() - removals)
    changed = []
    try:
        for path in removals + others:
            move = moves[path]
            try:
                if move.old != move.new:
                    _put(recorder, path, move)
                    changed += [path] if move.has_file else []
            except DiskFull:
                raise
            except (Conflict, WorkspaceError):
                # A folder that holds someone else's files just stays.
                if move.has_file:
                    conflicts.append(path)
                    continue
            done(path)
    finally:
        recorder.save()
    return Outcome(sorted(map(printable, changed)), sorted(map(printable, conflicts)))


def _put(recorder: Recorder, path: str, move: Change) -> None:
    old, new = move
    # A person's editor takes no lock, so look once more.
    if not (old.kept and new.kept) or recorder.present(path) != old:
        raise Conflict
    workspace = recorder.folder
    if stat.S_ISDIR(old.mode) and not stat.S_ISDIR(new.mode):
        with workspace.parent(path) as (folder, name):
            os.rmdir(name, dir_fd=folder)
    elif old.blob and not new.blob:
        workspace.delete(path)

    if stat.S_ISREG(new.mode):
        workspace.write(path, recorder.contents.read(new), mode=stat.S_IMODE(new.mode))
    elif stat.S_ISLNK(new.mode):
        if old == ABSENT and workspace.status(path):
            raise Conflict
        with workspace.parent(path, create=True) as (folder, name), replacing(folder, name) as temporary:
            os.symlink(recorder.contents.read(new), temporary, dir_fd=folder)
    elif stat.S_ISDIR(new.mode):
        # The parent of any name inside the folder is the folder itself.
        with workspace.parent(f"{path}/-", create=True) as (folder, _):
            os.fchmod(folder, stat.S_IMODE(new.mode) | os.fstat(folder).st_mode & stat.S_ISGID)
