"""Moves a workspace's files to other versions: undo, redo and restore."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass

from missions.workspace.files import DiskFull, WorkspaceError, ancestors, printable, replacing
from missions.workspace.index import FileHistory, Index, Snapshot
from missions.workspace.recorder import Recorder
from missions.workspace.versions import ABSENT, Conflict, Version, VersionChange, joined


@dataclass(frozen=True)
class Outcome:
    changed: list[str]
    conflicts: list[str]


def replay(recorder: Recorder, action_ids: Sequence[str], *, backwards: bool) -> Outcome:
    """Undo (backwards) or redo the actions' changes. Each file takes all of its changes, or none."""
    moves: dict[str, VersionChange] = {}
    conflicts = []
    for path, history in recorder.index.histories(action_ids, undone=not backwards).items():
        present = recorder.present(path)
        try:
            moves[path] = VersionChange(present, _merged(recorder, _steps(recorder.index, history, backwards), present))
        except Conflict:
            conflicts += [path] if history.has_file else []
        else:
            recorder.index.plan(path, history, moves[path], backwards=backwards)
    try:
        return _move(recorder, moves, conflicts)
    finally:
        recorder.index.settle_plans(recorder.present)
        recorder.save()


def wanted_by(recorder: Recorder, point: Snapshot) -> dict[str, Version]:
    """Its files. What has been recorded since in a folder that it left out is wanted as it was first found."""
    recorded = {path: version for path, (version, _) in recorder.index.known_under("").items()}
    first = recorder.index.first_versions_after(point.last_change) if point.left_out else {}
    inside = {path: each for path, each in (recorded | first).items() if not point.left_out.isdisjoint(ancestors(path))}
    return {path: version for path, version in inside.items() if version != ABSENT} | point.files


def present_for(recorder: Recorder, *points: Snapshot) -> dict[str, Version]:
    """Every recorded path's version, and that of what the points hold in a folder that is left out by now."""
    present = recorder.everything()
    skipped = set(recorder.skipped)
    for path in {path for point in points for path in point.files} - present.keys() if skipped else ():
        if not skipped.isdisjoint(ancestors(path)) and (version := recorder.present(path)) != ABSENT:
            present[path] = version
    return present


def restore(recorder: Recorder, present: dict[str, Version], wanted: dict[str, Version]) -> Outcome:
    moves = {
        path: VersionChange(present.get(path, ABSENT), wanted.get(path, ABSENT)) for path in present.keys() | wanted
    }
    return _move(recorder, moves, [])


def reverse_restore(recorder: Recorder, restored_to: Snapshot, left: Snapshot) -> Outcome:
    """Bring back only what the restore took away. A file that has been changed since is a conflict."""
    present, moves, conflicts = present_for(recorder, restored_to, left), {}, []
    point, before = wanted_by(recorder, restored_to), wanted_by(recorder, left)
    for path in point.keys() | before:
        restored, earlier, now = (each.get(path, ABSENT) for each in (point, before, present))
        if now == restored:
            moves[path] = VersionChange(now, earlier)
        elif earlier not in (restored, now):
            conflicts.append(path)
    return _move(recorder, moves, conflicts)


def _steps(index: Index, history: FileHistory, backwards: bool) -> list[VersionChange]:
    # Redo reverses what undo really did. Doing the actions again could bring back a file that a person had deleted.
    to_reverse = history.changes if backwards else index.undo_moves(history)
    if to_reverse is None:
        return joined(history.changes)
    return [VersionChange(new, old) for old, new in reversed(joined(to_reverse))]


def _merged(recorder: Recorder, steps: list[VersionChange], present: Version) -> Version:
    if steps and present != steps[-1].new:
        for step in steps:
            present = recorder.contents.apply(step, present)
    return present


def _move(recorder: Recorder, moves: dict[str, VersionChange], conflicts: list[str]) -> Outcome:
    recorder.save()
    paths = sorted(path for path, (old, new) in moves.items() if old != new)
    # Removals go first and from the inside out, so that a file can take the place of a folder.
    removals = [path for path in reversed(paths) if moves[path].new == ABSENT]
    changed: list[str] = []
    for path in removals + [path for path in paths if moves[path].new != ABSENT]:
        try:
            _put(recorder, path, moves[path])
            listed_in = changed
        except DiskFull:
            raise
        except (Conflict, WorkspaceError):
            listed_in = conflicts
        # A folder that stays because it holds someone else's files is no conflict.
        if moves[path].has_file:
            listed_in.append(path)
    return Outcome(sorted(map(printable, changed)), sorted(map(printable, conflicts)))


def _put(recorder: Recorder, path: str, move: VersionChange) -> None:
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
