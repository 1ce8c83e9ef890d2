"""Brings the index of release 0.1.0, which recorded environments like any other files, to today's form."""

import os
import sqlite3
from itertools import filterfalse
from pathlib import Path

from missions.workspace.files import ancestors
from missions.workspace.rebuildable import MARKERS, NAMES, Rebuildable

_ADDED = (
    # `once_recorded` marks one whose files release 0.1.0 recorded.
    "CREATE TABLE environments (path BLOB PRIMARY KEY, once_recorded) WITHOUT ROWID",
    # What has been edited since it was first recorded. `own` marks an attached file, or a forgotten action's.
    "CREATE TABLE touched (path BLOB PRIMARY KEY, own) WITHOUT ROWID",
    "CREATE TABLE marks (action TEXT UNIQUE, message, made_at, last_change, last_undo, files)",
    "ALTER TABLE snapshots ADD COLUMN left_out DEFAULT '[]'",
    "ALTER TABLE snapshots ADD COLUMN last_change DEFAULT 0",
    "PRAGMA user_version = 2",
)


def upgrade(db: sqlite3.Connection, root: Path) -> None:
    """Inside the caller's transaction."""
    for statement in _ADDED:
        db.execute(statement)
    for path in filterfalse(Rebuildable(root).holds_tracked, _environments(db)):
        db.execute("INSERT INTO environments VALUES (?, 1)", [os.fsencode(path)])


def _environments(db: sqlite3.Connection) -> list[str]:
    found = set()
    for (stored,) in db.execute("SELECT path FROM files UNION SELECT path FROM changes").fetchall():
        parent, _, name = (path := os.fsdecode(stored)).rpartition("/")
        if name in NAMES:
            found.add(path)
        elif name in MARKERS and parent and not _was_dropped_in(db, stored, os.fsencode(parent)):
            found.add(parent)
    return [path for path in found if found.isdisjoint(ancestors(path))]


def _was_dropped_in(db: sqlite3.Connection, marker: bytes, folder: bytes) -> bool:
    """Whether an action added the marker to a folder that was there before."""
    makers = "SELECT action FROM changes WHERE path = ? AND old_mode = 0"
    return db.execute(f"{makers} EXCEPT {makers}", [marker, folder]).fetchone() is not None
