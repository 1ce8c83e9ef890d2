"""Deleting missions and lasting workspaces. The ledger, payments and the journal stay, so every total does."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from foundation.db import write
from foundation.errors import Conflict
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from journal.entries import forget_deliverables
from journal.record import record
from missions.lifecycle import cards
from missions.models import Action, Mission, Workspace
from missions.models.handovers import kept_name
from missions.workspace import service as workspaces
from missions.workspace.erasing import erase
from missions.workspace.files import WorkspaceError
from tenants.access import Actor
from tenants.models import Role
from tenants.signals import announce

log = logging.getLogger(__name__)

NAMED = 5
AT_REST = Q(status=Mission.Status.FINISHED, leased=False, due_at=None)

schedule_sources: list[Callable[[str], list[str]]] = []
"""Each gives the names of the schedules that work in the workspace of that name."""


@dataclass(frozen=True)
class Removal:
    """What a person is told before they delete something."""

    obstacle: str
    """Why it can't be deleted now, if it can't."""
    takes_files: bool
    missions: list[Mission]
    """The latest few of the others that worked in the same files."""
    mission_count: int


def _with_errands(mission: Mission) -> QuerySet[Mission]:
    return Mission.objects.filter(Q(pk=mission.pk) | Q(errand_for=mission))


def _removal(obstacle: str, takes_files: bool, others: QuerySet[Mission]) -> Removal:
    return Removal(obstacle, takes_files, list(others.order_by("-pk")[:NAMED]), others.count())


def of_mission(mission: Mission) -> Removal:
    workspace, its_own = mission.workspace, _with_errands(mission)
    obstacle = ""
    if its_own.exclude(AT_REST | Q(status=Mission.Status.BACKLOG)).exists():
        obstacle = "This mission, or an action for it, has not finished. Stop it first."
    elif cards.pending().filter(mission__in=its_own).exists():
        obstacle = "A card of this mission waits in the inbox. Say what happened there first."
    others = Mission.listed.filter(workspace=workspace).exclude(pk=mission.pk)
    return _removal(obstacle, not (workspace.name or workspace.host_folder or others.exists()), others)


def delete_mission(actor: Actor, mission: Mission) -> None:
    """With its workspace, unless that lasts, is a person's folder, or serves another mission."""
    actor.require(Role.OPERATOR)
    workspace = mission.workspace
    _refuse(of_mission(mission))  # at once, rather than after waiting for the lock that it holds
    with workspaces.locked(workspace):
        with write():
            get_or_404(Mission.listed.select_for_update(), pk=mission.pk)
            _refuse(removal := of_mission(mission))
            actions = list(Action.objects.filter(mission__in=_with_errands(mission)).values_list("pk", flat=True))
            Mission.objects.filter(pk=mission.pk).delete()
            record(EventKind.MISSION_DELETED, f"Deleted “{mission.title}”", by=actor.name, deleted=mission.id)
        if not removal.takes_files:
            try:
                workspaces.history(workspace).forget(actions, snapshots=[mission.id, kept_name(mission.id)])
            except WorkspaceError as error:
                log.warning("The history of the workspace %s was not pruned: %s", workspace.pk, error)
    erase_unused(unused().filter(pk=workspace.pk))


def of_workspace(workspace: Workspace) -> Removal:
    obstacle = ""
    if schedules := [f"“{name}”" for source in schedule_sources for name in source(workspace.name)]:
        obstacle = f"These schedules work in it: {', '.join(schedules)}. Change or delete them first."
    elif open_ones := list(Mission.objects.filter(workspace=workspace).exclude(AT_REST)[:NAMED]):
        titles = ", ".join(f"“{each.title}”" for each in open_ones)
        obstacle = f"These missions in it have not finished: {titles}. Stop them first."
    # One that became a repository's may still hold the files from before.
    has_files = not workspace.repository or any(workspace.own_folder.glob("*"))
    return _removal(obstacle, has_files, Mission.listed.filter(workspace=workspace))


def delete_workspace(actor: Actor, workspace: Workspace) -> None:
    """Its missions stay, without files or undo. A repository is only forgotten: it and its clones stay."""
    actor.require(Role.OWNER)
    if workspace.repository or workspace.setup_command:
        actor.require("administrator")
    _refuse(of_workspace(workspace))
    with workspaces.locked(workspace):
        with write():
            get_or_404(workspaces.lasting().select_for_update(), pk=workspace.pk)
            _refuse(of_workspace(workspace))
            Workspace.objects.filter(pk=workspace.pk).update(name="", repository="", setup_command="")
            forget_deliverables(Mission.objects.filter(workspace=workspace).values_list("pk", flat=True))
            announce(EventKind.WORKSPACE_CHANGED, f"Deleted the workspace {workspace.name}", actor.name)
        erase([workspace])
        workspace.own_folder.mkdir(parents=True)  # its missions can still be opened and followed up
    erase_unused(unused().filter(pk=workspace.pk))


def _refuse(removal: Removal) -> None:
    if removal.obstacle:
        raise Conflict(removal.obstacle)


def unused() -> QuerySet[Workspace]:
    """Those that nothing leads to any more."""
    in_use = Exists(Mission.objects.filter(workspace=OuterRef("pk")))
    is_store = Q(pk__in=Workspace.objects.exclude(store_id="").values("store_id"))
    return Workspace.objects.filter(~in_use, ~is_store, name="", host_folder="")


def erase_unused(found: QuerySet[Workspace]) -> None:
    """The row goes last, so that the sweep finds what a crash leaves half done."""
    for workspace in found:
        with suppress(workspaces.Busy), workspaces.locked(workspace, timeout_sec=0):
            if not unused().filter(pk=workspace.pk).exists():
                continue
            erase([workspace])
            with write():
                Workspace.objects.filter(pk=workspace.pk).delete()
            workspace.lock_file.unlink(missing_ok=True)
