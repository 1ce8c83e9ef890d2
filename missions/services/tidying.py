"""The sweep's chore that gives back disk space, and loses nothing by it."""

import logging
import threading
from contextlib import ExitStack

from django.db.models import QuerySet

from missions.models import Action, Mission, Workspace
from missions.services import removal
from missions.workspace import service as workspaces
from missions.workspace import sharing
from missions.workspace.files import WorkspaceError
from tenants.background import Job, JobThreads
from tenants.models import Tenant
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

EVERY_SEC = 300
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
    for schedule_id in list(_runs_in_clones().values_list("schedule_id", flat=True).distinct()):
        # The latest is left alone: a person may well open its folder in an editor.
        runs = _runs_in_clones().filter(schedule_id=schedule_id).order_by("-finished_at")
        clones = [
            Workspace(id=pk, repository=url) for pk, url in runs.values_list("workspace", "workspace__repository")
        ]
        earlier = None
        for clone in reversed(clones[1:]):
            if sharing.is_shared(clone) or _share(clone, earlier):
                earlier = clone


def _results_in(clones: list[Workspace | None]) -> set[str]:
    actions = Action.objects.filter(mission__workspace__in=[clone.pk for clone in clones if clone])
    return {path for paths in actions.values_list("changed_paths", flat=True) for path in paths}


def _share(clone: Workspace, earlier: Workspace | None) -> bool:
    """A follow-up that starts meanwhile waits for the lock, and parts the links before its first command."""
    if earlier and earlier.repository != clone.repository:
        earlier = None
    try:
        with ExitStack() as held:
            for each in filter(None, (earlier, clone)):
                held.enter_context(workspaces.locked(each, timeout_sec=0))
            sharing.share(clone, earlier, _results_in([clone, earlier]))
    except (workspaces.Busy, WorkspaceError, OSError) as error:
        log.warning("The clone %s keeps its own copies: %s", clone.pk, error)
        return False
    return True
