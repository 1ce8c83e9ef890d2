"""Opening and closing the inbox's cards."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from missions.change import Change
from missions.models import Action, Approval, Goal
from missions.tools.registry import Preview
from tenants import vault
from tenants.guardrails import mask_data

PAUSE_KINDS = (Approval.Kind.BUDGET, Approval.Kind.DOOM_LOOP, Approval.Kind.BRAIN_ERROR)


def pending() -> QuerySet[Approval]:
    return Approval.objects.filter(status=Approval.Status.PENDING)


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
        fields |= {"action": action, "tool": action.tool, "arguments": action.arguments}
    card = Approval(mission=change.mission, kind=kind, title=title, why_it_asks=why_it_asks, preview=shown, **fields)
    change.stage(card)
    goal_id = action.goal_id if action else None
    change.record("card.opened", title, goal_id, approval_id=card.id, card_kind=kind, why=why_it_asks)
    return card


def hold(change: Change, goal: Goal, until: datetime | None = None) -> None:
    """The goal waits for its card. It is only a row now, and holds no thread."""
    goal.status, goal.needs_person, goal.wake_at = Goal.Status.WAITING, True, until
    change.stage(goal)


def close_card(change: Change, card: Approval, status: Approval.Status, text: str, **data: Any) -> None:
    card.status, card.closed_at, card.version = status, timezone.now(), card.version + 1
    change.stage(card)
    goal_id = card.action.goal_id if card.action else None
    change.record(f"card.{status}", text, goal_id, approval_id=card.id, card_kind=card.kind, **data)


def withdraw(change: Change, kinds: tuple[Approval.Kind, ...]) -> None:
    change.save_rows()
    for card in Approval.objects.filter(mission=change.mission, kind__in=kinds).select_related("action"):
        if card.status == Approval.Status.PENDING:
            close_card(change, card, Approval.Status.WITHDRAWN, f"Withdrawn: {card.title}")
