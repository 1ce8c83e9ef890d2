"""Reading and accepting handovers, and making those that no worker has."""

import threading
from contextlib import suppress

from django.db.models import QuerySet

from foundation.errors import Conflict, NotFound
from foundation.event_kinds import EventKind
from journal.models import Event
from missions.lifecycle import state
from missions.models import Handover, Mission
from missions.models.handovers import kept_name
from missions.models.queries import goals_of
from missions.models.values import HandoverDue
from missions.services import freezing, undo
from missions.services.files import refusing, whole_folder
from missions.workspace import lookalikes
from missions.workspace import service as workspaces
from tenants.access import Actor
from tenants.background import Job, JobThreads
from tenants.models import Role, Tenant
from tenants.scoping import across_tenants

LOOK_EVERY_SEC = 3
BATCH = 200
_threads = JobThreads("handover", most=2)


def find(mission: Mission) -> Handover | None:
    if mission.handover_due and not mission.leased:
        make(mission.id)
    if handover := Handover.objects.filter(mission=mission).first():
        handover.mission = mission
    return handover


def get(mission: Mission) -> Handover:
    if handover := find(mission):
        return handover
    raise NotFound("This mission has handed nothing over yet. It does when it ends.")


def require_latest(mission: Mission, handover_id: str) -> Handover:
    """For a button beside a handover, which was for that work and no later one."""
    if (handover := get(mission)).id != handover_id:
        raise Conflict("This mission has handed over new work since. Look at that first.")
    return handover


def content(handover: Handover, path: str) -> bytes:
    """A deliverable, or a file that one links to, as it was handed over."""
    workspace = handover.mission.workspace
    with refusing():
        path = lookalikes.as_saved(workspace.folder, workspace.folder.clean(path))
        if all(each.path != path for each in handover.deliverables):
            whole_folder(handover.mission)  # an old run's clone keeps only its results at hand
        return workspaces.history(workspace).kept(kept_name(handover.mission_id), path)


def accept(actor: Actor, mission: Mission) -> Handover:
    """Clears it from the morning. Doing so again changes nothing."""
    actor.require(Role.OPERATOR)
    find(mission)
    with state.changing(mission.id) as change:
        handover = Handover.objects.filter(mission=mission).first()
        if handover is None or handover.cleared == Handover.Cleared.REOPENED:
            raise Conflict("This mission is still at work. It can be accepted when it has ended.")
        if handover.cleared != Handover.Cleared.ACCEPTED:
            handover.cleared, handover.accepted_by = Handover.Cleared.ACCEPTED, actor.name
            handover.save(update_fields=["cleared", "accepted_by"])
            if handover.schedule_id:  # earlier runs that said the same were not shown beside it
                same = {name: getattr(handover, name) for name in ("schedule_id", "outcome", "headline", "summary")}
                earlier = Handover.objects.filter(cleared="", at__lt=handover.at, **same)
                earlier.update(cleared=handover.cleared, accepted_by=actor.name)
            change.record(EventKind.HANDOVER_ACCEPTED, f"Accepted by {actor.name}", by=actor.name)
    return handover


def take_branch(actor: Actor, handover: Handover) -> str:
    """One branch for each handover, so that a second tap makes no other, and a follow-up's work gets its own."""
    mission = handover.mission
    taken = list(Event.objects.filter(mission_id=mission.id, kind=EventKind.CHANGES_APPLIED).order_by("seq"))
    if taken and taken[-1].at >= handover.at:
        return str(taken[-1].data["branch"])
    name = f"{undo.usual_branch(mission)}-{len(taken) + 1}" if taken else ""
    return undo.apply_as_branch(actor, mission, undo.Branch(name=name))


def _due() -> QuerySet[Mission]:
    return Mission.objects.filter(handover_due__in=(HandoverDue.NOW, HandoverDue.FROM_STORED), leased=False)


def make(mission_id: str) -> None:
    """If its workspace is busy or a person changes it meanwhile, it stays due."""
    mission = Mission.objects.select_related("workspace").filter(pk=mission_id, handover_due__gt="").first()
    if mission is None:
        return
    with suppress(workspaces.Busy, NotFound):
        handover = freezing.draft(mission, goals := goals_of(mission_id))
        with state.changing(mission_id) as change:
            if change.mission.revision == mission.revision and change.mission.handover_due:
                freezing.hand_over(change, handover, goals)


def make_due() -> list[threading.Thread]:
    """The sweep's chore: for missions that a person stopped, whose worker died, or that an older release ended."""
    with across_tenants():
        tenants = list(Tenant.objects.filter(pk__in=_due().values("tenant")))
    return _threads.start(Job(tenant.pk, tenant, make_latest) for tenant in tenants)


def make_latest(most: int = BATCH) -> None:
    for mission_id in list(_due().order_by("handover_due", "-created_at").values_list("pk", flat=True)[:most]):
        make(mission_id)
