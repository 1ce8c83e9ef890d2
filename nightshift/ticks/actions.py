"""Running one action now, for a tick or for the API, and saying what came of it."""

import hashlib
import time
from collections.abc import Callable
from typing import Annotated, Any, Self

from django.db import IntegrityError
from pydantic import BaseModel, Field

from foundation.errors import Conflict, Forbidden
from foundation.guardrails import mask
from foundation.paging import get_or_404
from foundation.values import Input, JsonObject, Storable
from missions.config import Level
from missions.lifecycle import cards
from missions.loop.foreground import Follower, pin
from missions.loop.worker.lease import this_process
from missions.models import Action, Mission
from missions.models.queries import get_mission
from missions.services import errands
from missions.tools import mcp
from nightshift.ticks import state
from tenants import vault
from tenants.access import Actor
from tenants.models import Role

PATIENCE_SEC = 60


class NewAction(Input):
    action: Annotated[str, Field(min_length=1, max_length=200), Storable]
    arguments: JsonObject = {}
    mission_id: str | None = Field(None, description="Act with this mission's level, workspace, rules and taint.")


class ActionOut(BaseModel):
    id: str
    action: str
    arguments: dict[str, Any]
    title: str
    status: str
    result: str | None
    approval_id: str | None
    mission_id: str | None

    @classmethod
    def of(cls, action_id: str) -> Self:
        action = get_or_404(Action.objects.select_related("mission"), pk=action_id)
        return cls(
            id=action.id,
            action=action.tool,
            arguments=action.arguments,
            title=action.title,
            status=action.status,
            result=None if action.status in Action.OPEN else action.result,
            approval_id=cards.pending().filter(action=action).values_list("pk", flat=True).first(),
            mission_id=action.mission.shown_id,
        )


def carry_out(action: Action, give_up: Callable[[], bool] = lambda: False) -> ActionOut:
    """Run it in this process until it has a result or a card. One that takes long goes on in the background."""
    until = time.monotonic() + PATIENCE_SEC
    Follower(action.mission_id).run(lambda: time.monotonic() > until or this_process.draining or give_up())
    return ActionOut.of(action.id)


def request_action(actor: Actor, new: NewAction, idempotency_key: str | None = None) -> ActionOut:
    actor.require(Role.OPERATOR)
    key = errands.key_of(idempotency_key) if idempotency_key else None
    digest = hashlib.sha256(new.model_dump_json().encode()).hexdigest()
    if earlier := _requested_before(key, digest):
        return earlier
    if new.mission_id:
        errand = errands.blank_for(actor.name, get_mission(new.mission_id))
    else:
        errand = errands.blank(actor.name, Level(state.read().level))
    errand.idempotency_key, errand.request_digest = key, digest
    # An address in the arguments came from a person, as one in a message to a mission does.
    if isinstance(address := new.arguments.get("url"), str):
        errand.notes = [mask(address, vault.policy())[0]]
    if "__" in new.action:
        mcp.refresh_stale(lambda: False)
    draft = errands.parse(errand, new.action, new.arguments)
    denied = draft.verdict.answer == "deny"
    if not denied:
        errands.check(draft)
    try:
        action = errands.start(draft, pinned_until=pin())
    except IntegrityError:
        if earlier := _requested_before(key, digest):
            return earlier
        raise
    outcome = carry_out(action)
    if denied and outcome.status == Action.Status.FAILED:  # it went through the gate all the same, for the record
        raise Forbidden(draft.verdict.why)
    return outcome


def _requested_before(key: str | None, digest: str) -> ActionOut | None:
    earlier = Mission.objects.filter(idempotency_key=key).first() if key else None
    if earlier is None:
        return None
    if earlier.request_digest != digest:
        raise Conflict("This Idempotency-Key was already used for a different action.")
    return ActionOut.of(Action.objects.get(mission=earlier).id)
