"""Restores a backup. It is unpacked, checked and paused beside the data, and only then takes its place."""

import gzip
import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.loader import MigrationLoader
from django.db.models import Q
from django.db.utils import ConnectionHandler
from django.utils import timezone

from foundation.db import write
from foundation.errors import Invalid
from foundation.event_kinds import EventKind
from foundation.values import expanded
from missions.lifecycle import cards, state
from missions.lifecycle.change import Change
from missions.loop.worker.recovery import ask_what_happened
from missions.models import Action, Approval, Mission
from missions.tools.registry import OUTWARD
from nightshift.health.models import Heartbeat, Uptime
from nightshift.instance import to_postgresql
from nightshift.instance.backup import DATABASE, KEY, Manifest, read_manifest
from nightshift.instance.database import apply_migrations, keep_private, sole_use
from nightshift.models import Autopilot
from tenants.models import Tenant
from tenants.scoping import in_tenant
from tenants.signals import announce

_ID = "[0-9a-f]{23}"
_IN_A_TREE = re.compile(rf"(?:workspaces/{_ID}|snapshots/{_ID}\.git)(?P<below>(?:/(?!\.\.?(?:/|\Z))[^/]+)*)")
_MAY_BE_SENT = "This was restored from a backup, and may have been sent since that was made."
_RESTORED = "Backup restored: missions, schedules and ticks were paused, and what came after it is not on record"
_WHY_PAUSED = (
    "Restored from a backup. It may have gone further since that was made: "
    "check what it has already sent before you resume it."
)


@dataclass
class Restored:
    manifest: Manifest
    paused: int
    has_key: bool
    set_aside: Path | None


def restore(file: Path) -> Restored:
    is_embedded = connection.vendor == "sqlite"
    try:
        with sole_use(), tempfile.TemporaryDirectory(dir=settings.DATA_DIR, prefix="restoring-") as scratch:
            if not is_embedded:
                to_postgresql.require_unused()
            staged = Path(scratch)
            manifest = _unpack(expanded(file), staged)
            with _connected_to(staged / DATABASE):
                _check_version()
                apply_migrations()
            has_key = (staged / KEY).exists()
            paused, set_aside = _into_the_folder(staged) if is_embedded else _into_postgresql(staged)
            return Restored(manifest, paused, has_key, set_aside)
    except OSError as error:
        raise Invalid(f"{file} was not restored: {error.strerror} ({error.filename or settings.DATA_DIR}).") from None


def _into_the_folder(staged: Path) -> tuple[int, Path | None]:
    with _connected_to(staged / DATABASE):
        paused = pause_everything()
    return paused, _swap_in(staged)


def _into_postgresql(staged: Path) -> tuple[int, Path | None]:
    """The rows are committed last, so a restore that is cut short leaves the database unused, and can be run again."""
    apply_migrations()
    with write():
        to_postgresql.copy_rows(staged / DATABASE)
        (staged / DATABASE).unlink()
        return pause_everything(), _swap_in(staged)


def _unpack(file: Path, staged: Path) -> Manifest:
    problem = "is not a backup made by `autonomy backup`"
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            manifest = read_manifest(archive)
            problem = "is damaged"
            _extract(archive, staged)
            while stream.read(2**20):  # the checksum comes last
                pass
        with closing(sqlite3.connect(staged / DATABASE)) as database:
            if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise ValueError
            database.execute(f"SELECT count(*) FROM {Tenant._meta.db_table}")
    except (
        *(ValueError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, sqlite3.DatabaseError),
        *(FileExistsError, NotADirectoryError),
    ):
        raise Invalid(f"{file} {problem}. Nothing was changed.") from None
    return manifest


def _extract(archive: tarfile.TarFile, staged: Path) -> None:
    """Links are made last, and never as a folder of something else, so nothing is written through one."""
    links, folders = [], []
    for name in ("workspaces", "snapshots"):
        (staged / name).mkdir(0o700)
    while entry := archive.next():
        path, in_a_tree = staged / entry.name, _IN_A_TREE.fullmatch(entry.name)
        if in_a_tree and entry.isdir():
            path.mkdir()
            folders.append((path, entry.mode & 0o777 | 0o700))
        elif not (in_a_tree["below"] if in_a_tree else entry.name in (DATABASE, KEY)) or not path.parent.is_dir():
            raise ValueError
        elif entry.issym() and in_a_tree:
            links.append((path, entry.linkname))
        elif entry.isfile() and (content := archive.extractfile(entry)):
            with path.open("xb") as copy:
                shutil.copyfileobj(content, copy)
            path.chmod(entry.mode & 0o777 if in_a_tree else 0o600)
            os.utime(path, (entry.mtime, entry.mtime))
        else:
            raise ValueError
    for path, mode in folders:
        path.chmod(mode)
    for path, target in links:
        path.symlink_to(target)


@contextmanager
def _connected_to(file: Path) -> Iterator[None]:
    """It becomes the default database, which is the one that migrations of data act on."""
    own = connections[DEFAULT_DB_ALIAS]
    own.close()
    others = ConnectionHandler({DEFAULT_DB_ALIAS: settings.EMBEDDED_DATABASE | {"NAME": file}})
    connections[DEFAULT_DB_ALIAS] = others.create_connection(DEFAULT_DB_ALIAS)
    try:
        yield
    finally:
        connection.close()
        connections[DEFAULT_DB_ALIAS] = own


def _check_version() -> None:
    loader = MigrationLoader(connection)
    if loader.applied_migrations.keys() - loader.disk_migrations.keys():
        raise Invalid("A newer version of Autonomy made this backup. Upgrade first. Nothing was changed.")


def pause_everything() -> int:
    """The world went on after the backup, so nothing may act until a person has looked. Returns how many missions."""
    paused = 0
    with write():  # or the time since the backup would be told as a crash, in which nothing ran
        Heartbeat.objects.all().delete()
        Uptime.objects.all().delete()
    for tenant in Tenant.objects.all():
        with in_tenant(tenant), write():
            idle = Q(status__in=(Mission.Status.BACKLOG, Mission.Status.FINISHED))
            for mission_id in list(Mission.objects.filter(~idle | Q(leased=True)).values_list("pk", flat=True)):
                with state.changing(mission_id, or_errand=True) as change:
                    paused += _pause(change)
            Autopilot.objects.update(enabled=False)
            announce(EventKind.BACKUP_RESTORED, _RESTORED, "restore")
    return paused


def _pause(change: Change) -> bool:
    mission = change.mission
    if mission.leased:
        mission.leased, mission.needs_recovery, mission.fence = False, True, mission.fence + 1
    if mission.status == Mission.Status.FINISHED:
        return False
    cards.withdraw(change, cards.PAUSE_KINDS)
    about_to_run = Q(status=Action.Status.PROPOSED) | Q(status=Action.Status.APPROVED) & ~Q(effect__in=OUTWARD)
    if not mission.errand:
        state.pause(change, Mission.Reason.PERSON, _WHY_PAUSED)
    elif Action.objects.filter(about_to_run, mission=mission).exists():  # nobody can resume an errand
        state.finish(change, Mission.Reason.STOPPED, _WHY_PAUSED)
    for card in cards.pending().filter(mission=mission, action__effect__in=OUTWARD):
        if card.kind in (Approval.Kind.ACTION, Approval.Kind.OUTCOME_UNKNOWN):
            card.why_it_asks, card.version = f"{_MAY_BE_SENT} {card.why_it_asks}", card.version + 1
            change.stage(card)
    for action in Action.objects.filter(mission=mission, status=Action.Status.APPROVED, effect__in=OUTWARD):
        ask_what_happened(change, action.goal, action, _MAY_BE_SENT)
    return not mission.errand


def _swap_in(staged: Path) -> Path | None:
    """The database leaves first and arrives last, so a crash in between never pairs it with the wrong files."""
    os.sync()
    data, aside = settings.DATA_DIR, None
    if (data / DATABASE).exists() or any((data / "workspaces").glob("*")):
        aside = Path(tempfile.mkdtemp(dir=data, prefix=f"before-restore-{timezone.now():%Y%m%d-%H%M%S}-"))
        (aside / "snapshots").mkdir(0o700)
        if (data / KEY).exists():
            shutil.copy(data / KEY, aside)
        for path in filter(Path.exists, [*sorted(data.glob(f"{DATABASE}*")), data / "workspaces"]):
            path.rename(aside / path.name)
        for history in settings.SNAPSHOT_DIR.glob("*.git"):
            if re.fullmatch(_ID, history.stem):
                shutil.move(history, aside / "snapshots")
    settings.SNAPSHOT_DIR.mkdir(0o700, parents=True, exist_ok=True)
    for history in (staged / "snapshots").iterdir():
        shutil.move(history, settings.SNAPSHOT_DIR)
    for name in ("workspaces", KEY, DATABASE):
        if (staged / name).exists():
            (staged / name).replace(data / name)
    keep_private()
    return aside
