"""The shadow git's table of contents: which version each path has, and what each action changed.

It is a SQLite file and not a chain of git trees, because a commit rewrites the whole listing of each folder that it
touches, so one edit in a folder of 20,000 files would cost as much as all their names.
"""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from missions.workspace.versions import ABSENT, Version, VersionChange

# Paths are stored as bytes, since a file's name need not be UTF-8. `changes.undone` is 0, or the id in `undos` of
# what an undo really did to the file. `planned` holds the files that an undo or redo is about to write.
_SCHEMA = """
BEGIN;
CREATE TABLE files (path BLOB PRIMARY KEY, mode, blob, stamp) WITHOUT ROWID;
CREATE TABLE actions (id TEXT PRIMARY KEY, scope, under_way) WITHOUT ROWID;
CREATE INDEX actions_under_way ON actions (id) WHERE under_way;
CREATE TABLE changes (id INTEGER PRIMARY KEY, action TEXT, path, old_mode, old_blob, new_mode, new_blob, undone);
CREATE INDEX changes_by_action ON changes (action);
CREATE TABLE undos (id INTEGER PRIMARY KEY, size, old_mode, old_blob, new_mode, new_blob);
CREATE TABLE planned (path, rows, undo, mode, blob);
CREATE TABLE snapshots (name TEXT PRIMARY KEY, files);
PRAGMA user_version = 1;
COMMIT;
"""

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


class Index:
    def __init__(self, file: Path) -> None:
        self._db = sqlite3.connect(file)
        if not self._db.execute("PRAGMA user_version").fetchone()[0]:
            self._db.executescript(_SCHEMA)

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def known(self, path: str) -> Known:
        row = self._db.execute("SELECT mode, blob, stamp FROM files WHERE path = ?", [os.fsencode(path)]).fetchone()
        return (Version(row[0], row[1]), row[2]) if row else UNKNOWN

    def known_under(self, path: str) -> dict[str, Known]:
        """The records at and under a path; all of them for the empty path."""
        query, name = "SELECT path, mode, blob, stamp FROM files", os.fsencode(path)
        if path:
            # "0" is the character after "/".
            query += " WHERE path = :name OR (path > :first AND path < :last)"
        rows = self._db.execute(query, {"name": name, "first": name + b"/", "last": name + b"0"})
        return {os.fsdecode(found): (Version(mode, blob), stamp) for found, mode, blob, stamp in rows}

    def remember(self, path: str, version: Version, stamp: str) -> None:
        if version == ABSENT:
            self._db.execute("DELETE FROM files WHERE path = ?", [os.fsencode(path)])
        else:
            self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", [os.fsencode(path), *version, stamp])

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
        histories: dict[str, FileHistory] = {}
        for row, _, path, change in self._changes(action_ids, undone):
            history = histories.setdefault(path, FileHistory())
            history.rows.append(row)
            history.changes.append(change)
        return dict(sorted(histories.items()))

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

    def save_snapshot(self, name: str, versions: dict[str, Version]) -> None:
        self._db.execute("REPLACE INTO snapshots VALUES (?, ?)", [name, json.dumps(versions)])

    def snapshot(self, name: str) -> dict[str, Version] | None:
        row = self._db.execute("SELECT files FROM snapshots WHERE name = ?", [name]).fetchone()
        return {path: Version(*version) for path, version in json.loads(row[0]).items()} if row else None

    def forget(self, action_ids: Sequence[str], snapshots: Sequence[str]) -> None:
        among = "IN (SELECT value FROM json_each(?))"
        self._db.execute(f"DELETE FROM changes WHERE action {among}", [json.dumps(list(action_ids))])
        self._db.execute(f"DELETE FROM actions WHERE id {among}", [json.dumps(list(action_ids))])
        self._db.execute(f"DELETE FROM snapshots WHERE name {among}", [json.dumps(list(snapshots))])
        self._db.execute("DELETE FROM undos WHERE id NOT IN (SELECT undone FROM changes)")

    def is_empty(self) -> bool:
        """Whether it knows of no action and no restore point."""
        return not self._db.execute("SELECT 1 FROM actions UNION ALL SELECT 1 FROM snapshots").fetchone()

    def blobs(self) -> set[str]:
        """Every content that the index names."""
        columns = ["blob FROM files", "blob FROM planned"]
        columns += [f"{side}_blob FROM {table}" for side in ("old", "new") for table in ("changes", "undos")]
        named = {blob for column in columns for (blob,) in self._db.execute(f"SELECT {column}")}
        for (files,) in self._db.execute("SELECT files FROM snapshots"):
            named.update(blob for _, blob in json.loads(files).values())
        return named

    def _changes(self, action_ids: Sequence[str], undone: bool | None) -> Iterator[tuple[int, str, str, VersionChange]]:
        rows = self._db.execute(
            "SELECT id, action, path, old_mode, old_blob, new_mode, new_blob FROM changes"
            " WHERE action IN (SELECT value FROM json_each(?)) AND (undone > 0) = coalesce(?, undone > 0) ORDER BY id",
            [json.dumps(list(action_ids)), undone],
        )
        for row, action, path, old_mode, old_blob, new_mode, new_blob in rows:
            yield (
                row,
                action,
                os.fsdecode(path),
                VersionChange(Version(old_mode, old_blob), Version(new_mode, new_blob)),
            )
