"""The sweep's chore that gives back disk space, and loses nothing by it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db.models import QuerySet

from foundation.db import write
from missions.models import Goal, Mission, Workspace
from missions.services import clones, removal
from missions.workspace import service as workspaces
from missions.workspace.cloned import FILLED, SHRUNK
from missions.workspace.erasing import remove
from missions.workspace.files import WorkspaceError
from missions.workspace.git_helpers import apart, slow_helpers
from tenants.background import Job, JobThreads
from tenants.models import Tenant
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

EVERY_SEC = 300
STAYS_FILLED_SEC = 24 * 3600
_threads = JobThreads("tidying", most=2)


def tidy() -> list[threading.Thread]:
    with across_tenants():
        ids = {*_runs_in_clones().values_list("tenant", flat=True).distinct()}
        ids |= {*removal.unused().values_list("tenant", flat=True)}
    # In any order: they are due each time, and the same few must not always take the threads.
    tenants = Tenant.objects.filter(pk__in=ids).order_by("?")
    return _threads.start(Job(tenant.pk, tenant, _tidy) for tenant in tenants)


def _runs_in_clones() -> QuerySet[Mission]:
    return Mission.objects.filter(removal.AT_REST).exclude(schedule_id="").exclude(workspace__repository="")


def _tidy() -> None:
    removal.erase_unused(removal.unused())
    latest_of: set[str] = set()
    runs = (
        _runs_in_clones()
        .order_by("-finished_at")
        .values_list("schedule_id", "pk", "workspace", "workspace__repository")
    )
    for schedule_id, mission_id, workspace_id, repository in list(runs):
        # The latest is left alone: a person may well open its folder in an editor.
        if schedule_id in latest_of and _is_due(Workspace(id=workspace_id, repository=repository)):
            try:
                _shrink(mission_id)
            except workspaces.Busy:
                pass  # the next sweep comes back to it
            except (WorkspaceError, OSError) as error:
                log.warning("The clone %s stays whole for now: %s", workspace_id, error)
        latest_of.add(schedule_id)


def _is_due(clone: Workspace) -> bool:
    """Also one that a crash left half done."""
    filled = clone.root / FILLED
    was_wanted = filled.exists() and time.time() - filled.stat().st_mtime < STAYS_FILLED_SEC
    return (clone.root / ".git" / "index").exists() and not was_wanted


def _shrink(mission_id: str) -> None:
    from missions.workspace import shrinking

    mission = Mission.objects.select_related("workspace").filter(pk=mission_id).first()
    if not (mission and mission.finished_at and (base := clones.base_of(mission.workspace))):
        return
    clone = mission.workspace
    with workspaces.locked(clone, timeout_sec=0), _store_for(clone) as store:
        clones.fill(clone)
        (clone.root / FILLED).unlink(missing_ok=True)
        # Before the look at the rows, so that a follow-up which starts meanwhile is either seen or sees this.
        (clone.root / SHRUNK).touch()
        if Mission.objects.filter(workspace=clone).exclude(removal.AT_REST).exists():
            (clone.root / SHRUNK).unlink()
            return
        results = [
            path for files in Goal.objects.filter(mission=mission).values_list("files", flat=True) for path in files
        ]
        where = (clone.root, clone.history_folder, base, store.root / ".git")
        apart(slow_helpers, partial(shrinking.shrink, *where, results, mission.finished_at.timestamp()))
        remove(clone.environment_folder)  # only its /tmp: the rest is the schedule's


@contextmanager
def _store_for(clone: Workspace) -> Iterator[Workspace]:
    """It is a workspace, so that backups hold it. It goes with the last clone that uses it."""
    others = Workspace.objects.filter(repository=clone.repository).exclude(store_id="")
    known = clone.store_id or others.values_list("store_id", flat=True).first()
    store = Workspace(id=known) if known else Workspace()
    with workspaces.locked(store, timeout_sec=0):
        with write():
            Workspace.objects.get_or_create(pk=store.pk)
            Workspace.objects.filter(pk=clone.pk).update(store_id=store.pk)
        yield store
