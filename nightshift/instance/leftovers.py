"""Removes the /tmp of missions that have ended, and environments that nothing can use any more."""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from foundation.db import after_commit
from foundation.event_kinds import EventKind
from missions.models import Mission, Workspace
from missions.services.removal import AT_REST
from missions.workspace import service as workspaces
from missions.workspace.erasing import remove
from missions.workspace.models import environment_folder
from nightshift.schedules.models import Schedule
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

EVERY_SEC = 300
BATCH = 500
KEPT_FOR_A_HIGHER_CAP = timedelta(days=1)
_YOUNG_SEC = 600  # a launch tries its checks before its rows are saved
_clearing = threading.Lock()


def start_clearing() -> None:
    """The sweep's chore."""
    if any(environment_folder().glob("*")) and _clearing.acquire(blocking=False):
        threading.Thread(target=_clear_in_the_background, name="leftovers", daemon=True).start()


def _clear_in_the_background() -> None:
    try:
        clear()
    except Exception:
        log.exception("Environments that are no longer needed could not be removed")
    finally:
        connection.close()
        _clearing.release()


def clear() -> None:
    folders = environment_folder().glob("*")
    with across_tenants():
        while batch := {folder.name: folder for folder in islice(folders, BATCH)}:
            unowned = batch.keys() - _in_use(batch)
            remove(*(batch[name] for name in unowned if not _is_young(batch[name])))
            for name in batch.keys() - unowned:
                _clear_tmp(Workspace(id=name))


def _in_use(ids: Iterable[str]) -> set[str]:
    at_work = Mission.objects.filter(schedule_id__in=ids).exclude(AT_REST)
    return {
        *Workspace.objects.filter(pk__in=ids).values_list("pk", flat=True),
        *Schedule.objects.filter(pk__in=ids).values_list("pk", flat=True),
        *at_work.values_list("schedule_id", flat=True),
    }


def _is_young(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        return folder.stat().st_mtime > time.time() - _YOUNG_SEC
    return False


def _clear_tmp(workspace: Workspace) -> None:
    if not (folders := {folder.name: folder for folder in workspace.environment_folder.glob("tmp/*")}):
        return
    stopped_by_a_cap = Q(reason__in=(Mission.Reason.MAX_STEPS, Mission.Reason.DEADLINE))
    may_go_on = ~AT_REST | (stopped_by_a_cap & Q(finished_at__gt=timezone.now() - KEPT_FOR_A_HIGHER_CAP))
    # Under the lock, as an action for a finished mission or a follow-up may be running a command.
    with suppress(workspaces.Busy), workspaces.locked(workspace, timeout_sec=0):
        needed = set(Mission.objects.filter(may_go_on, workspace=workspace.pk).values_list("pk", flat=True))
        remove(*(folder for name, folder in folders.items() if name not in needed))


def follow_schedules(kind: EventKind, data: dict[str, Any], **_: object) -> None:
    if kind == EventKind.SCHEDULE_DELETED:
        after_commit(partial(_erase_if_unused, data["schedule_id"]))


def _erase_if_unused(schedule_id: str) -> None:
    """A last run keeps it, and then the chore removes it."""
    if (folder := environment_folder(schedule_id)).exists() and not _in_use([schedule_id]):
        remove(folder)


def erase_environments_of_schedules() -> None:
    """Those of the tenant in scope, which is being deleted."""
    of_runs = Mission.objects.exclude(schedule_id="").values_list("schedule_id", flat=True).distinct()
    remove(*map(environment_folder, {*Schedule.objects.values_list("pk", flat=True), *of_runs}))
