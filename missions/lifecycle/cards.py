"""Opening and closing the inbox's cards."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import ValidationError

from foundation.event_kinds import EventKind
from foundation.guardrails import mask_data
from missions.lifecycle import notices
from missions.lifecycle.change import Change
from missions.models import Action, Approval, Goal, Mission
from missions.tools.registry import OUTWARD, Preview, Tool
from tenants import vault
from tenants.prepared import prepared

GIST_LENGTH = 160
_IN_THE_TITLE = ("connector", "amount_usd")
PAUSE_KINDS = (Approval.Kind.BUDGET, Approval.Kind.DOOM_LOOP, Approval.Kind.BRAIN_ERROR)


def pending() -> QuerySet[Approval]:
    return Approval.objects.filter(status=Approval.Status.PENDING)


def pending_for(tool: Tool, among: Mission | QuerySet[Mission]) -> Approval | None:
    """The card on which one of these missions already asks for this very call, however it was spelled."""
    missions = [among] if isinstance(among, Mission) else among
    asking = pending().filter(mission__in=missions, tool=tool.name).exclude(kind=Approval.Kind.OUTCOME_UNKNOWN)
    wanted = identity(tool)
    for card in asking.exclude(expires_at__lte=timezone.now()).order_by("pk"):
        with suppress(ValidationError):
            if identity(tool.model_validate(card.arguments)) == wanted:
                return card
    return None


def identity(tool: Tool) -> str:
    canonical = {tool.target_field: tool.target()} if tool.target_field else {}
    return json.dumps(tool.model_dump(mode="json") | canonical, sort_keys=True)


def open_card(
    change: Change,
    kind: Approval.Kind,
    title: str,
    why_it_asks: str,
    preview: Preview | None = None,
    action: Action | None = None,
    **fields: Any,
) -> Approval:
    shown = mask_data(asdict(preview), vault.policy())[0] if preview else {}
    if action:
        fields |= {"action": action, "tool": action.tool, "arguments": action.arguments, "gist": gist_of(action)}
    card = Approval(mission=change.mission, kind=kind, title=title, why_it_asks=why_it_asks, preview=shown, **fields)
    change.stage(card)
    goal_id = action.goal_id if action else None
    change.record(EventKind.CARD_OPENED, title, goal_id, approval_id=card.id, card_kind=kind, why=why_it_asks)
    notices.card_opened(card)
    return card


def gist_of(action: Action) -> str:
    is_remote = action.effect in OUTWARD or "__" in action.tool
    said = (value for name, value in action.arguments.items() if is_remote and name not in _IN_THE_TITLE)
    return " ".join(" · ".join(islice(_values_in(list(said)), 20))[:GIST_LENGTH].split())


def _values_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values_in(item)
    elif value not in ("", None):
        yield str(value)


def hold(change: Change, goal: Goal, until: datetime | None = None) -> None:
    """The goal waits for its card. It is only a row now, and holds no thread."""
    goal.status, goal.needs_person, goal.wake_at = Goal.Status.WAITING, True, until
    change.stage(goal)


def close_card(change: Change, card: Approval, status: Approval.Status, text: str, **data: Any) -> None:
    card.status, card.closed_at, card.version = status, timezone.now(), card.version + 1
    change.stage(card)
    goal_id = card.action.goal_id if card.action else None
    change.record(EventKind(f"card.{status}"), text, goal_id, approval_id=card.id, card_kind=card.kind, **data)


@prepared
def _cards_of(mission_id: str) -> QuerySet[Approval]:
    return pending().filter(mission=mission_id).select_related("action")


def withdraw(change: Change, kinds: tuple[Approval.Kind, ...], among: Iterable[Approval] | None = None) -> None:
    """`among` is the mission's cards, for a caller that has read them already."""
    change.save_rows()
    for card in _cards_of(change.mission.id) if among is None else among:
        if card.status == Approval.Status.PENDING and card.kind in kinds:
            close_card(change, card, Approval.Status.WITHDRAWN, f"Withdrawn: {card.title}")
