"""The shadow git's table of contents: which version each path has, and what each action changed.

It is a SQLite file and not a chain of git trees, because a commit rewrites the whole listing of each folder that it
touches, so one edit in a folder of 20,000 files would cost as much as all their names.
"""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from missions.workspace.rebuildable import Standing
from missions.workspace.upgrading import upgrade
from missions.workspace.versions import ABSENT, Version, VersionChange

# Paths are stored as bytes, since a file's name need not be UTF-8. `changes.undone` is 0, or the id in `undos` of
# what an undo really did to the file. `planned` holds the files that an undo or redo is about to write.
# `upgrading.py` adds the rest.
_SCHEMA = """
CREATE TABLE files (path BLOB PRIMARY KEY, mode, blob, stamp) WITHOUT ROWID;
CREATE TABLE actions (id TEXT PRIMARY KEY, scope, under_way) WITHOUT ROWID;
CREATE INDEX actions_under_way ON actions (id) WHERE under_way;
CREATE TABLE changes (id INTEGER PRIMARY KEY, action TEXT, path, old_mode, old_blob, new_mode, new_blob, undone);
CREATE INDEX changes_by_action ON changes (action);
CREATE TABLE undos (id INTEGER PRIMARY KEY, size, old_mode, old_blob, new_mode, new_blob);
CREATE TABLE planned (path, rows, undo, mode, blob);
CREATE TABLE snapshots (name TEXT PRIMARY KEY, files);
"""
_VERSION = 2
_AMONG = "IN (SELECT value FROM json_each(?))"
_OF_A_FILE_BY_AN_ACTION = "old_blob || new_blob != '' AND action != ''"
_UNDER = "path > :first AND path < :last"

Scope = Sequence[str] | None
"""The paths to look at. None is the whole workspace."""

Known = tuple[Version, str]
"""A path's recorded version, and the stamp of its status then (empty if the stamp can't be trusted)."""

UNKNOWN: Known = (ABSENT, "")


@dataclass
class FileHistory:
    """What some actions did to one path, oldest first."""

    rows: list[int] = field(default_factory=list)
    changes: list[VersionChange] = field(default_factory=list)

    @property
    def has_file(self) -> bool:
        return any(change.has_file for change in self.changes)


@dataclass(frozen=True)
class Snapshot:
    files: dict[str, Version]
    left_out: set[str]
    last_change: int


@dataclass(frozen=True)
class Mark:
    """The work as it stood when the agent asked for a commit."""

    action_id: str
    message: str
    made_at: float
    last_change: int
    last_undo: int
    files: dict[str, Version]


class Index:
    def __init__(self, file: Path, root: Path) -> None:
        self._db = sqlite3.connect(file)
        if self._one("PRAGMA user_version") < _VERSION:
            self._db.execute("BEGIN IMMEDIATE")  # a reader holds no lock of the workspace, so two may be here
            if not (version := self._one("PRAGMA user_version")):
                for statement in _SCHEMA.strip().splitlines():
                    self._db.execute(statement)
            if version < _VERSION:
                upgrade(self._db, root)
                self.let_go_of_old_environments()
            self._db.commit()

    def _one(self, query: str, values: Sequence[object] | dict[str, bytes] = ()) -> int:
        return int((self._db.execute(query, values).fetchone() or [0])[0] or 0)

    def _paths(self, query: str, values: Sequence[object] = ()) -> set[str]:
        return {os.fsdecode(path) for (path,) in self._db.execute(query, values)}

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def known(self, path: str) -> Known:
        row = self._db.execute("SELECT mode, blob, stamp FROM files WHERE path = ?", [os.fsencode(path)]).fetchone()
        return (Version(row[0], row[1]), row[2]) if row else UNKNOWN

    def known_under(self, path: str) -> dict[str, Known]:
        """The records at and under a path; all of them for the empty path."""
        where = f"WHERE path = :name OR ({_UNDER})" if path else ""
        rows = self._db.execute(f"SELECT path, mode, blob, stamp FROM files {where}", _bounds(path))
        return {os.fsdecode(found): (Version(mode, blob), stamp) for found, mode, blob, stamp in rows}

    def remember(self, path: str, version: Version, stamp: str) -> None:
        if version == ABSENT:
            self._db.execute("DELETE FROM files WHERE path = ?", [os.fsencode(path)])
        else:
            self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", [os.fsencode(path), *version, stamp])

    def standing(self, folder: str) -> Standing:
        return Standing(
            bool(self._one(f"SELECT 1 FROM files WHERE {_UNDER} AND blob != '' LIMIT 1", _bounds(folder))),
            bool(self._one("SELECT 1 FROM environments WHERE path = :name", _bounds(folder))),
        )

    def environments(self, *, once_recorded: bool | None = None) -> set[str]:
        query = "SELECT path FROM environments WHERE once_recorded = coalesce(?, once_recorded)"
        return self._paths(query, [once_recorded])

    def note_environments(self, paths: set[str], *, and_no_others: bool = False) -> None:
        known = self.environments() if paths or and_no_others else set()
        for path in paths - known:
            self._db.execute("INSERT INTO environments VALUES (?, 0)", [os.fsencode(path)])
        for path in known - paths if and_no_others else ():
            self._db.execute("DELETE FROM environments WHERE path = ? AND NOT once_recorded", [os.fsencode(path)])

    def let_go_of_old_environments(self) -> None:
        """Stop following their files, but for those that a file tool or a person named. Their changes stay."""
        for folder in self.environments(once_recorded=True):
            named = "SELECT path FROM changes JOIN actions ON actions.id = action WHERE scope != 'null'"
            kept = f"{named} UNION SELECT path FROM touched WHERE own"
            self._db.execute(f"DELETE FROM files WHERE {_UNDER} AND path NOT IN ({kept})", _bounds(folder))

    def touch(self, paths: Iterable[str], *, own: bool = False) -> None:
        insert = "INSERT INTO touched VALUES (?, ?) ON CONFLICT (path) DO UPDATE SET own = max(own, excluded.own)"
        self._db.executemany(insert, ([os.fsencode(path), own] for path in paths))

    def touched(self) -> dict[str, bool]:
        """Each path that may differ from how it was first recorded, and whether it is the work's own."""
        rows = self._db.execute(
            "SELECT path, max(own) FROM (SELECT path, own FROM touched UNION ALL SELECT path, NOT undone FROM changes"
            f" WHERE {_OF_A_FILE_BY_AN_ACTION}) GROUP BY path"
        )
        return {os.fsdecode(path): bool(own) for path, own in rows}

    def drop_untouched(self) -> None:
        """The next scan sees those files as if for the first time."""
        self._db.execute(
            "DELETE FROM files WHERE path NOT IN (SELECT path FROM touched UNION SELECT path FROM changes)"
        )

    def compact(self) -> None:
        self._db.commit()
        self._db.execute("VACUUM")

    def add_mark(self, action_id: str, message: str, made_at: float, files: dict[str, Version]) -> None:
        last = [self._one(f"SELECT max(id) FROM {table}") for table in ("changes", "undos")]
        values = [action_id, message, made_at, *last, json.dumps(files)]
        self._db.execute("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?, ?, ?)", values)

    def drop_mark(self, action_id: str) -> None:
        self._db.execute("DELETE FROM marks WHERE action = ?", [action_id])

    def marks(self) -> list[Mark]:
        rows = self._db.execute("SELECT * FROM marks ORDER BY rowid")
        return [
            Mark(action, text, at, change, undo, _versions(files)) for action, text, at, change, undo, files in rows
        ]

    def is_undone_between(self, after: int, last_change: int) -> bool:
        """Whether there were such changes, and each has been undone."""
        query = f"SELECT min(undone) FROM changes WHERE id > ? AND id <= ? AND {_OF_A_FILE_BY_AN_ACTION}"
        return bool(self._one(query, [after, last_change]))

    def undone_since(self, mark: Mark) -> dict[str, FileHistory]:
        """The changes that it holds and that were undone later."""
        return _by_path(self._rows("id <= ? AND undone > ?", [mark.last_change, mark.last_undo]))

    def changes_of(self, path: str) -> list[VersionChange]:
        return [change for *_, change in self._rows("path = ?", [os.fsencode(path)])]

    def first_versions_after(self, last_change: int) -> dict[str, Version]:
        """Each path that has been changed since, as it was before that."""
        return {path: change.old for _, _, path, change in reversed(list(self._rows("id > ?", [last_change])))}

    def open_action(self, action_id: str, scope: Scope) -> None:
        self._db.execute("REPLACE INTO actions VALUES (?, ?, 1)", [action_id, json.dumps(scope)])

    def close_action(self, action_id: str, changes: dict[str, VersionChange]) -> None:
        self._db.executemany(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, 0)",
            ([action_id, os.fsencode(path), *old, *new] for path, (old, new) in changes.items()),
        )
        self._db.execute("UPDATE actions SET under_way = 0 WHERE id = ?", [action_id])

    def has_begun(self, action_id: str) -> bool:
        return self._db.execute("SELECT 1 FROM actions WHERE id = ?", [action_id]).fetchone() is not None

    def under_way(self) -> list[tuple[str, Scope]]:
        rows = self._db.execute("SELECT id, scope FROM actions WHERE under_way")
        return [(action_id, json.loads(scope)) for action_id, scope in rows]

    def histories(self, action_ids: Sequence[str], *, undone: bool | None = None) -> dict[str, FileHistory]:
        """The actions' changes by path: all, or only those that are or are not undone."""
        return _by_path(self._changes(action_ids, undone))

    def in_effect(self) -> dict[str, FileHistory]:
        """Of every action."""
        return _by_path(self._rows("NOT undone AND action != ''", []))

    def actions_with_changes(self, action_ids: Sequence[str], *, undone: bool) -> set[str]:
        return {action for _, action, _, change in self._changes(action_ids, undone) if change.has_file}

    def plan(self, path: str, history: FileHistory, move: VersionChange, *, backwards: bool) -> None:
        """Note that the changes are about to be undone (backwards) or redone by this move."""
        undo: int | None = 0
        if backwards:
            values = [len(history.rows), *move.old, *move.new]
            undo = self._db.execute("INSERT INTO undos VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
        values = [json.dumps(history.rows), undo, *move.new]
        self._db.execute("INSERT INTO planned VALUES (?, ?, ?, ?, ?)", [os.fsencode(path), *values])

    def settle_plans(self, present: Callable[[str], Version]) -> None:
        """Mark the planned changes whose files did reach their version, and forget the other plans."""
        plans = self._db.execute("SELECT * FROM planned").fetchall()
        for path, rows, undo, mode, blob in plans:
            if present(os.fsdecode(path)) == Version(mode, blob):
                self._db.executemany(
                    "UPDATE changes SET undone = ? WHERE id = ?", ([undo, n] for n in json.loads(rows))
                )
        if plans:
            self._db.execute("DELETE FROM planned")

    def undo_moves(self, history: FileHistory) -> list[VersionChange] | None:
        """The moves that undid just these changes, oldest first. None if one of them undid other changes too."""
        undos = self._db.execute(
            "SELECT undos.* FROM changes JOIN undos ON undos.id = undone"
            " WHERE changes.id IN (SELECT value FROM json_each(?)) ORDER BY undos.id",
            [json.dumps(history.rows)],
        )
        counts = Counter(undos)
        if any(count != size for (_, size, *_), count in counts.items()):
            return None
        return [VersionChange(Version(*undo[2:4]), Version(*undo[4:])) for undo in counts]

    def save_snapshot(self, name: str, versions: dict[str, Version], left_out: Sequence[str]) -> None:
        values = [name, json.dumps(versions), json.dumps(left_out), self._one("SELECT max(id) FROM changes")]
        self._db.execute("REPLACE INTO snapshots VALUES (?, ?, ?, ?)", values)

    def snapshot(self, name: str) -> Snapshot | None:
        row = self._db.execute("SELECT files, left_out, last_change FROM snapshots WHERE name = ?", [name]).fetchone()
        return Snapshot(_versions(row[0]), set(json.loads(row[1])), row[2]) if row else None

    def forget(self, action_ids: Sequence[str], snapshots: Sequence[str], but_for: Collection[str]) -> None:
        """Changes of the paths in `but_for` stay, as those of no action."""
        ids = json.dumps(list(action_ids))
        # Nothing would say any more which of the commits hold undone work, so they become one.
        self._db.execute(
            f"DELETE FROM marks WHERE EXISTS (SELECT 1 FROM changes WHERE action {_AMONG} AND undone)", [ids]
        )
        for path in but_for:
            self._db.execute(f"UPDATE changes SET action = '' WHERE action {_AMONG} AND path = ?", [ids, path.encode()])
        self._db.execute(f"DELETE FROM changes WHERE action {_AMONG}", [ids])
        self._db.execute(f"DELETE FROM actions WHERE id {_AMONG}", [ids])
        self._db.execute(f"DELETE FROM snapshots WHERE name {_AMONG}", [json.dumps(list(snapshots))])
        self._db.execute("DELETE FROM undos WHERE id NOT IN (SELECT undone FROM changes)")
        # The ids of deleted rows are used again.
        for table, column in (("changes", "last_change"), ("undos", "last_undo")):
            self._db.execute(f"UPDATE marks SET {column} = min({column}, (SELECT coalesce(max(id), 0) FROM {table}))")

    def is_empty(self) -> bool:
        """Whether it knows of no action, no change and no restore point."""
        return not self._one("SELECT 1 FROM actions UNION ALL SELECT 1 FROM snapshots UNION ALL SELECT 1 FROM changes")

    def blobs(self, *, of_snapshots: bool = True) -> set[str]:
        """Every content that the index names."""
        columns = ["blob FROM files", "blob FROM planned"]
        columns += [f"{side}_blob FROM {table}" for side in ("old", "new") for table in ("changes", "undos")]
        named = {blob for column in columns for (blob,) in self._db.execute(f"SELECT {column}")}
        for table in ("marks", "snapshots") if of_snapshots else ("marks",):
            for (files,) in self._db.execute(f"SELECT files FROM {table}"):
                named.update(blob for _, blob in json.loads(files).values())
        return named

    def _changes(self, action_ids: Sequence[str], undone: bool | None) -> Iterator[tuple[int, str, str, VersionChange]]:
        where = f"action {_AMONG} AND (undone > 0) = coalesce(?, undone > 0)"
        return self._rows(where, [json.dumps(list(action_ids)), undone])

    def _rows(self, where: str, values: Sequence[object]) -> Iterator[tuple[int, str, str, VersionChange]]:
        columns = "id, action, path, old_mode, old_blob, new_mode, new_blob"
        for row, action, path, *sides in self._db.execute(
            f"SELECT {columns} FROM changes WHERE {where} ORDER BY id", values
        ):
            yield row, action, os.fsdecode(path), VersionChange(Version(*sides[:2]), Version(*sides[2:]))


def _by_path(rows: Iterable[tuple[int, str, str, VersionChange]]) -> dict[str, FileHistory]:
    histories: dict[str, FileHistory] = {}
    for row, _, path, change in rows:
        history = histories.setdefault(path, FileHistory())
        history.rows.append(row)
        history.changes.append(change)
    return dict(sorted(histories.items()))


def _bounds(folder: str) -> dict[str, bytes]:
    name = os.fsencode(folder)
    return {"name": name, "first": name + b"/", "last": name + b"0"}  # "0" is the character after "/"


def _versions(stored: str) -> dict[str, Version]:
    return {path: Version(*version) for path, version in json.loads(stored).items()}
