"""Readies the data folder and the database for a command."""

import fcntl
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from foundation.errors import Conflict

_OWN_ENTRIES = (
    *("workspaces", "environments", "packages", "snapshots", "locks", "autonomy.sqlite3*"),
    *("secret_key", "encryption_key", "status.json", "address"),
)


def migrate() -> None:
    """Bring the database up to date. Processes that start together take turns, by a lock in the data folder."""
    _use_folder()
    with FileLock(settings.DATA_DIR / "locks" / "migrate.lock"):
        keep_private()
        apply_migrations()


def apply_migrations() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        gc.disable()  # Django builds thousands of classes here, and collecting among them takes a quarter of the time
        try:
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        finally:
            gc.enable()


def keep_private() -> None:
    """A data folder that was there before, such as a container's volume, may be open to everyone.

    It may also hold other things, so it keeps its mode, and Autonomy's own entries in it are closed instead.
    """
    for folder in (settings.DATA_DIR / "workspaces", settings.DATA_DIR / "environments", settings.SNAPSHOT_DIR):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if connection.vendor == "sqlite":
        with suppress(FileExistsError):  # SQLite gives its other files the mode of this one
            Path(connection.settings_dict["NAME"]).touch(0o600, exist_ok=False)
    for path in (path for pattern in _OWN_ENTRIES for path in settings.DATA_DIR.glob(pattern)):
        # SQLite's files come and go. A key that is mounted read-only keeps its mode.
        with suppress(OSError):
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)


@cache
def _use_folder() -> None:
    """The lock is kept until the process ends."""
    _lock_folder(fcntl.LOCK_SH, "is being restored. Try again when that has ended.")


@contextmanager
def sole_use() -> Iterator[None]:
    descriptor = _lock_folder(fcntl.LOCK_EX, "is in use. Stop every Autonomy process that uses it, and try again.")
    try:
        yield
    finally:
        os.close(descriptor)


def _lock_folder(kind: int, refusal: str) -> int:
    locks = settings.DATA_DIR / "locks"
    locks.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(locks / "in-use.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise Conflict(f"{settings.DATA_DIR} {refusal}") from None
    return descriptor
