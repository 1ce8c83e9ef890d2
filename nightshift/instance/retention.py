"""Removes old missions' conversations, tool results, undo history and environments, if the administrator says so."""

import logging
import threading
from datetime import timedelta

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from foundation.db import write
from foundation.event_kinds import EventKind
from journal.record import record
from missions.lifecycle import cards
from missions.models import Action, Goal, Message, Mission, Picture, Workspace
from missions.workspace import service as workspaces
from missions.workspace.erasing import remove
from missions.workspace.files import WorkspaceError
from tenants.background import Job, JobThreads
from tenants.models import Tenant
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

BATCH = 20
REMOVED = "[This output was removed, because it was older than the administrator keeps it.]"
_threads = JobThreads("retention", most=2)


def remove_old_output() -> list[threading.Thread]:
    """The sweep's chore. Pruning a history visits all its contents, so each tenant gets a thread."""
    if not settings.KEEP_OUTPUT_DAYS:
        return []
    with across_tenants():
        tenants = list(Tenant.objects.filter(pk__in=_expired().values("tenant")))
    return _threads.start(Job(tenant.pk, tenant, _remove_all) for tenant in tenants)


def _expired() -> QuerySet[Mission]:
    """One with an unknown outcome in the inbox keeps its output: a person needs it to decide."""
    old = Mission.objects.filter(
        Q(output_removed_at=None) | Q(output_removed_at__lt=F("finished_at")),  # it may have been followed up since
        Q(errand_for=None) | Q(errand_for__output_removed_at__isnull=False),  # that mission's undo covers it
        status=Mission.Status.FINISHED,
        finished_at__lt=timezone.now() - timedelta(days=settings.KEEP_OUTPUT_DAYS or 0),
        due_at=None,
    )
    return old.exclude(pk__in=cards.pending().values("mission"))


def _remove_all() -> None:
    """The history goes first: a mission that a crash leaves half done is still found the next time."""
    busy: set[str] = set()
    while batch := dict(_expired().exclude(workspace__in=busy).values_list("pk", "workspace")[:BATCH]):
        for workspace in Workspace.objects.filter(pk__in=batch.values()):
            try:
                _forget_history(workspace, list(batch))
                _remove_environment(workspace)
            except workspaces.Busy:
                busy.add(workspace.pk)
            except WorkspaceError as error:
                log.warning("The history of the workspace %s was not pruned: %s", workspace.pk, error)
        _remove_rows([mission_id for mission_id, workspace_id in batch.items() if workspace_id not in busy])


def _forget_history(workspace: Workspace, among: list[str]) -> None:
    if not workspace.history_folder.exists():
        return
    with workspaces.locked(workspace, timeout_sec=0):
        missions = list(_expired().filter(pk__in=among, workspace=workspace).values_list("pk", flat=True))
        actions = list(Action.objects.filter(mission__in=missions).values_list("pk", flat=True))
        workspaces.history(workspace).forget(actions, snapshots=missions)


def _remove_environment(workspace: Workspace) -> None:
    """Unless later missions can work there. A follow-up installs again what it needs."""
    if not (workspace.name or workspace.host_folder) and workspace.environment_folder.exists():
        with workspaces.locked(workspace, timeout_sec=0):
            if _expired().filter(workspace=workspace, errand=False).exists():
                remove(workspace.environment_folder)


def _remove_rows(among: list[str]) -> None:
    with write():
        still_old = _expired().filter(pk__in=among).select_for_update(no_key=True, of=["self"]).order_by("pk")
        ids = list(still_old.values_list("pk", flat=True))
        if not ids:
            return
        goals = Goal.objects.filter(mission__in=ids)
        Message.objects.filter(goal__in=goals).delete()
        Picture.objects.filter(mission__in=ids).delete()
        # A goal that a raised cap sets going again starts from a new brief.
        goals.update(brief="", note="", counted=None, first_message=F("last_message") + 1)
        Action.objects.filter(mission__in=ids).exclude(result="").update(result=REMOVED)
        Mission.objects.filter(pk__in=ids).update(output_removed_at=timezone.now())
        record(EventKind.OUTPUT_REMOVED, f"Removed output older than {settings.KEEP_OUTPUT_DAYS} days", missions=ids)
