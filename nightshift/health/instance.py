"""Checks of the installation as a whole. Each works whatever else is broken."""

import shutil
import tempfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from django.conf import settings
from django.db import Error as DatabaseFailure
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from foundation.filters import duration
from missions.tools.registry import load_packages
from missions.workspace import sandbox
from nightshift.health import awake
from nightshift.health.findings import Finding
from nightshift.health.heartbeat import SILENT_AFTER, Job
from nightshift.health.models import Heartbeat
from tenants.notifications import links

TIMEOUT_SEC = 5
FULL_BELOW, LOW_BELOW = 100 * 2**20, 2**30


def database(*, afresh: bool = False) -> Finding:
    """`afresh` goes round PostgreSQL's pool, which would wait half a minute and then not say why."""
    kind = "SQLite" if connection.vendor == "sqlite" else "PostgreSQL"
    try:
        if afresh and kind == "PostgreSQL":
            import psycopg

            with connection.wrap_database_errors:
                psycopg.connect(**connection.get_connection_params()).close()
        connection.introspection.table_names()
    except DatabaseFailure as error:
        fix = (
            "Start PostgreSQL, and check the host, port, user, password and name in DATABASE_URL."
            if kind == "PostgreSQL"
            else "Make autonomy.sqlite3 in the data folder writable. If it is damaged, use `autonomy restore FILE`."
        )
        why = " ".join(str(error).split())
        return Finding(name="database", state="failed", detail=f"{kind} can't be used.", on_host=why, fix=fix)
    return Finding(name="database", state="ok", detail=f"{kind} answers.")


def ignored_database() -> list[Finding]:
    """Setting DATABASE_URL moves no data, and would otherwise look as if all of it were lost."""
    file = Path(settings.EMBEDDED_DATABASE["NAME"])
    if connection.vendor == "sqlite" or not (file.is_file() and file.stat().st_size):
        return []
    detail = f"DATABASE_URL is set, so the data in {file} is ignored."
    fix = (
        "To bring it into PostgreSQL, stop Autonomy before you create an owner, and run `DATABASE_URL= autonomy backup "
        "FILE`, then `autonomy restore FILE`. To go on with it, unset DATABASE_URL. If it is not needed, move it away."
    )
    return [Finding(name="embedded database", state="warning", detail=detail, fix=fix)]


def migrations() -> Finding:
    executor = MigrationExecutor(connection)
    if pending := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        fix = "Start or restart `autonomy up`, which applies them."
        return Finding(name="migrations", state="failed", detail=f"Migrations not applied: {len(pending)}.", fix=fix)
    return MIGRATED


MIGRATED = Finding(name="migrations", state="ok", detail="The database is up to date.")


def disk() -> Finding:
    folders = [settings.DATA_DIR, *[settings.SNAPSHOT_DIR] * settings.SNAPSHOT_DIR.exists()]
    try:
        for folder in folders:
            with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
                trial.write(b"x")
        free, folder = min((shutil.disk_usage(folder).free, folder) for folder in folders)
    except OSError as error:
        fix = "Free some space, and let the user that runs Autonomy write to its data and snapshot folders."
        return Finding(name="disk", state="failed", detail="Files can't be written.", on_host=str(error), fix=fix)
    found = Finding(name="disk", state="ok", detail="There is room.", on_host=f"{free / 2**30:.1f} GB free in {folder}")
    if free < LOW_BELOW:
        found.state, found.detail = "failed" if free < FULL_BELOW else "warning", "The disk is nearly full."
        found.fix = "Free some space, set AUTONOMY_KEEP_OUTPUT_DAYS, or move AUTONOMY_DATA_DIR to a larger disk."
    return found


def broker() -> Finding:
    if not settings.REDIS_URL:
        return Finding(name="broker", state="ok", detail="None is needed: the server runs missions itself.")
    import redis

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=2, socket_timeout=2) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        fix = "Start Redis and check REDIS_URL. On one machine, unset it: `autonomy up` then runs missions itself."
        return Finding(name="broker", state="failed", detail="Redis can't be reached.", on_host=str(error), fix=fix)
    return Finding(name="broker", state="ok", detail="Redis answers.")


def processes(*, try_awake: bool = False) -> list[Finding]:
    beats, now = list(Heartbeat.objects.order_by("-at")), timezone.now()
    live = [beat for beat in beats if now - beat.at < SILENT_AFTER]
    return [*(_job(job, beats, bool(live), now) for job in (Job.WORKER, Job.SCHEDULER)), _awake(live, try_awake)]


def _job(job: Job, beats: Sequence[Heartbeat], others_run: bool, now: datetime) -> Finding:
    name, last = job.value, next((beat.at for beat in beats if beat.job == job), None)
    if last and now - last < SILENT_AFTER:
        return Finding(name=name, state="ok", detail="It is running.")
    command = f"`autonomy {name if settings.REDIS_URL else 'up'}`"
    if last:
        detail = f"It has been silent for {duration((now - last).total_seconds())}: it crashed, or is stuck."
        return Finding(name=name, state="failed", detail=detail, fix=f"Read its log, and start {command} again.")
    state: Literal["failed", "idle"] = "failed" if others_run else "idle"
    return Finding(name=name, state=state, detail="It is not running, so no work starts.", fix=f"Start {command}.")


def _awake(live: Sequence[Heartbeat], try_it: bool) -> Finding:
    if not settings.KEEP_AWAKE:
        return Finding(name="keep_awake", state="idle", detail="It is switched off, so the machine may sleep.")
    known = next((beat.awake for beat in live if beat.awake), "")
    if try_it and not known:
        known = awake.WORKS if awake.can_keep_awake() else awake.FAILS
    if known == awake.FAILS:
        detail = "No way of keeping this machine awake works here."
        fix = "A server needs none. On a laptop, run `autonomy up` in your desktop session, or turn off sleep."
        return Finding(name="keep_awake", state="warning", detail=detail, fix=fix)
    if not known:
        return Finding(name="keep_awake", state="idle", detail="No work has needed it yet.")
    doing = "is being kept awake, as work runs or is due" if known == awake.HELD else "is kept awake when work is due"
    return Finding(name="keep_awake", state="ok", detail=f"The machine {doing}. Closing a lid may still suspend it.")


def commands() -> Finding:
    if reason := sandbox.unavailable_reason():
        fix = "Missions work without commands. For them, install bubblewrap and allow user namespaces."
        return Finding(name="sandbox", state="warning", detail="Commands can't run.", on_host=reason, fix=fix)
    installing = "can install packages from PyPI and npm" if settings.PACKAGES else "may install no packages"
    return Finding(name="sandbox", state="ok", detail=f"Commands run in bubblewrap, and {installing}.")


def tool_packages() -> list[Finding]:
    detail = "It could not be loaded, so missions go on without its tools."
    fix = "Repair or uninstall its package, and restart. `autonomy doctor` shows the error."
    return [
        Finding(name=f"tool package {name}", state="warning", detail=detail, on_host=error, fix=fix)
        for name, error in load_packages().items()
    ]


def of_a_running_process() -> list[Finding]:
    """Quick enough for every tick. A process migrates as it starts, so that is not looked at again."""
    found = database()
    return [found, *([MIGRATED, *processes()] if found.state == "ok" else []), *of_the_machine()]


def of_the_machine() -> list[Finding]:
    return [disk(), broker(), commands(), *tool_packages()]


def server() -> Finding:
    """Asks the address that `autonomy up` announced."""
    import httpx2

    url = links.base_url()
    try:
        answer = httpx2.get(f"{url}/healthz", timeout=TIMEOUT_SEC, trust_env=False)
        if answer.status_code == 200 and answer.json() == {"status": "ok"}:
            return Finding(name="server", state="ok", detail="It is ready.", on_host=url)
        why = f"{url}/healthz answered {answer.status_code}."
    except (httpx2.HTTPError, ValueError) as error:
        why = f"{url}/healthz: {error}"
    fix = "Start `autonomy up`. If it runs, check AUTONOMY_PUBLIC_URL and the proxy in front of it."
    return Finding(name="server", state="failed", detail="It is not ready.", on_host=why, fix=fix)
