"""A backup: the embedded database, the workspaces and their history, all as they were at one moment."""

import hashlib
import io
import os
import resource
import sqlite3
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from django.conf import settings
from django.db import connection
from django.utils import timezone
from filelock import FileLock
from pydantic import BaseModel

from foundation.errors import Invalid
from foundation.values import expanded
from missions.models import Mission, Workspace
from missions.workspace import service as workspaces
from nightshift.instance.database import migrate
from tenants.scoping import across_tenants

MANIFEST, DATABASE, KEY = "autonomy-backup.json", "autonomy.sqlite3", "encryption_key"
MAX_MANIFEST_BYTES = 4096
SHORT_WAIT_SEC = 2
Say = Callable[[str], object]


class Manifest(BaseModel):
    format: Literal[1] = 1
    made_at: datetime
    key_digest: str


def key_digest(key: str) -> str:
    """Tells whether two keys are the same, and nothing else about them."""
    return hashlib.sha256(f"backup:{key}".encode()).hexdigest()


def database_file() -> Path:
    if connection.vendor != "sqlite":
        raise Invalid(
            "This command is for the embedded database, and DATABASE_URL names PostgreSQL. To back up, stop the "
            f"workers, run pg_dump, and copy {settings.DATA_DIR}, which also holds the encryption key. To restore, "
            "use pg_restore, put the folder back, and run `autonomy restore --pause-only` before you start a worker. "
            "To back up an embedded database in that folder, run `DATABASE_URL= autonomy backup FILE`."
        )
    return Path(connection.settings_dict["NAME"])


def read_manifest(archive: tarfile.TarFile) -> Manifest:
    """Raises ValueError if the archive is something else."""
    first = archive.next()
    content = archive.extractfile(first) if first and first.name == MANIFEST and first.isfile() else None
    return Manifest.model_validate_json(content.read(MAX_MANIFEST_BYTES) if content else b"")


def back_up(file: Path, say: Say, *, with_key: bool) -> int:
    """Returns the number of workspaces. The file appears whole or not at all."""
    if not database_file().exists():
        raise Invalid(f"{settings.DATA_DIR} has no database. Name the data folder with --data-dir.")
    file = expanded(file).resolve()
    _check_target(file)
    migrate()
    try:
        with (
            FileLock(settings.DATA_DIR / "locks" / "backup.lock"),
            tempfile.TemporaryDirectory(dir=file.parent, prefix=".autonomy-backup-") as scratch,
        ):
            draft = Path(scratch, "archive")
            draft.touch(0o600)
            with draft.open("wb") as output:
                with tarfile.open(fileobj=output, mode="w:gz", compresslevel=1) as archive:
                    count = _fill(archive, Path(scratch, DATABASE), say, with_key=with_key)
                output.flush()
                os.fsync(output.fileno())
            draft.replace(file)
    except (OSError, sqlite3.Error) as error:
        raise Invalid(f"No backup was written to {file}: {getattr(error, 'strerror', None) or error}.") from None
    return count


def _check_target(file: Path) -> None:
    if any(file.is_relative_to(own) for own in (settings.DATA_DIR / "workspaces", settings.SNAPSHOT_DIR)):
        raise Invalid(f"{file} is among the files that are backed up. Choose another place.")
    if file.is_dir():
        raise Invalid(f"{file} is a folder. Name a file, such as {file / 'autonomy.tar.gz'}.")
    if file.exists() and not (file.is_file() and file.stat().st_size == 0):
        try:
            with tarfile.open(file, "r:gz") as earlier:
                read_manifest(earlier)
        except (OSError, EOFError, ValueError, tarfile.TarError):
            raise Invalid(f"{file} exists and is not a backup, so it is left alone. Choose another name.") from None


def _fill(archive: tarfile.TarFile, copy: Path, say: Say, *, with_key: bool) -> int:
    """Copied one after the other, rows and files would disagree. So the files are locked as the rows are read."""
    manifest = Manifest(made_at=timezone.now(), key_digest=key_digest(settings.ENCRYPTION_KEY))
    _add_text(archive, MANIFEST, manifest.model_dump_json())
    if with_key:
        _add_text(archive, KEY, settings.ENCRYPTION_KEY)
    with closing(_Locks(say)) as locks, closing(sqlite3.connect(database_file(), timeout=60)) as source:
        locks.take_all(source)
        for workspace_id in reversed(locks.held):
            _add_tree(archive, Workspace(id=workspace_id).root, "workspaces", say)
            _add_tree(archive, settings.SNAPSHOT_DIR / f"{workspace_id}.git", "snapshots", say)
            locks.held[workspace_id].close()
        with closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    archive.add(copy, DATABASE)
    return len(locks.held)


class _Locks:
    def __init__(self, say: Say) -> None:
        self.held: dict[str, ExitStack] = {}
        self._waited_for: set[str] = set()
        self._say = say
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    def take_all(self, source: sqlite3.Connection) -> None:
        """Leaves `source` in a read transaction that began while every workspace that it lists was locked."""
        with across_tenants():
            at_work = set(Mission.objects.filter(finished_at=None).values_list("workspace", flat=True))
        while True:
            source.execute("BEGIN")
            listed = source.execute(f"SELECT id FROM {Workspace._meta.db_table}").fetchall()
            if not (missing := {workspace_id for (workspace_id,) in listed} - self.held.keys()):
                return
            source.rollback()
            # Those at work are locked last and copied first, so they wait the least.
            for workspace_id in sorted(missing, key=lambda each: (each in at_work, each)):
                try:
                    self._take(workspace_id, SHORT_WAIT_SEC)
                except workspaces.Busy:
                    self._wait_for(workspace_id)
                    break

    def _take(self, workspace_id: str, timeout_sec: float) -> None:
        lock = ExitStack()
        lock.enter_context(workspaces.locked(Workspace(id=workspace_id), timeout_sec))
        self.held[workspace_id] = lock

    def _wait_for(self, workspace_id: str) -> None:
        """Others go on during a long command. Those already waited for stay locked, or this might never end."""
        self._say(f"Waiting for a command to end in the workspace {workspace_id}.")
        for other in self.held.keys() - self._waited_for:
            self.held.pop(other).close()
        self._waited_for.add(workspace_id)
        self._take(workspace_id, -1)

    def close(self) -> None:
        for lock in self.held.values():
            lock.close()


def _add_text(archive: tarfile.TarFile, name: str, text: str) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(text.encode()), 0o600
    archive.addfile(entry, io.BytesIO(text.encode()))


def _add_tree(archive: tarfile.TarFile, top: Path, under: str, say: Say) -> None:
    """Links are kept as links. An agent can make a file unreadable or a path too long, which must not end backups."""
    left = [top] if top.exists() else []
    while left:
        path = left.pop()
        with ExitStack() as opened:
            try:
                vars(archive)["inodes"].clear()  # so that hard links are stored as files
                entry = archive.gettarinfo(path, f"{under}/{path.relative_to(top.parent)}")
                if entry is None or not (entry.isfile() or entry.isdir() or entry.issym()):
                    continue
                content = opened.enter_context(path.open("rb")) if entry.isfile() else None
                left += path.iterdir() if entry.isdir() else ()
            except OSError as error:
                say(f"Left out {str(path)[:300]!r}: {error.strerror}.")
                continue
            archive.addfile(entry, content)
