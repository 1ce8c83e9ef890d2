"""The one switch that stops everything that a tenant is running, until an owner lifts it."""

from collections import defaultdict

from django.db.models import Q, QuerySet
from django.utils import timezone

from foundation.db import after_commit, write
from missions.lifecycle import cards, dispatch, state
from missions.lifecycle.change import Change, flush_all
from missions.models import Approval, Mission
from tenants import halting
from tenants.access import Actor
from tenants.models import Role

Status = Mission.Status
# Paused and waiting missions count too: a new budget period or a decision would set them going.
UNDER_WAY = Q(status__in=(Status.QUEUED, Status.RUNNING, Status.WAITING, Status.PAUSED))


def under_way() -> QuerySet[Mission]:
    return Mission.objects.filter(UNDER_WAY)


def halt(actor: Actor) -> int:
    """Returns how many missions it stopped."""
    actor.require(Role.OPERATOR)
    with write():  # first, so that whatever starts missions is off before they are gathered
        halting.begin(actor.name)
    return stop_all(stopped_by(actor.name))


def stopped_by(name: str) -> str:
    return f"Stopped with everything else by {name}"


def lift(actor: Actor) -> None:
    """The missions that were stopped stay so."""
    actor.require(Role.OWNER)
    with write():
        if halting.is_halted():
            halting.end(actor.name)


def stop_all(detail: str) -> int:
    """One transaction, so that no mission starts while others are being stopped. Workers close their goals after."""
    with write():
        changes = [Change(mission) for mission in under_way().select_for_update(no_key=True).order_by("pk")]
        waiting: dict[str, list[Approval]] = defaultdict(list)
        for card in cards.pending().select_related("action"):
            waiting[card.mission_id].append(card)
        now = timezone.now()
        for change in changes:
            mission = change.mission
            state.finish(change, Mission.Reason.STOPPED, detail, waiting[mission.id])
            mission.revision += 1
            if not mission.leased:
                mission.due_at = now
        flush_all(changes)
        after_commit(dispatch.hint)
    return sum(not change.mission.errand for change in changes)
