"""An action that waits for a person: its card, sharing that with an equal action, and its expiry."""

from datetime import timedelta

from django.utils import timezone

from foundation.event_kinds import EventKind
from missions.lifecycle import cards
from missions.lifecycle.outcomes import close_action
from missions.loop.agent.context import Conversation
from missions.loop.worker.run import Run
from missions.models import Action, Approval, Goal
from missions.services import expiry
from missions.tools.registry import Preview

Status = Action.Status


def ask_approval(run: Run, conversation: Conversation, action: Action, why: str, preview: Preview) -> None:
    hours = run.mission.config.approval_hours
    expires_at = timezone.now() + timedelta(hours=hours) if hours else None
    said = conversation.turns[-1].said.text
    with run.commit_to_start():
        action.status, action.state_digest = Status.WAITING, preview.state_digest
        run.stage(action)
        if _join_equal(run, conversation.goal, action):
            return
        kind = Approval.Kind.ACTION
        cards.open_card(run, kind, action.title, why, preview, action, agent_says=said[:4000], expires_at=expires_at)
        cards.hold(run, conversation.goal, expires_at)


def ask_question(run: Run, goal: Goal, action: Action, text: str) -> None:
    with run.commit_to_start():
        action.status = Status.WAITING
        run.stage(action)
        if _join_equal(run, goal, action):
            return
        cards.open_card(run, Approval.Kind.QUESTION, text, "The agent has a question.", action=action)
        cards.hold(run, goal)


def _join_equal(run: Run, goal: Goal, action: Action) -> bool:
    """If the mission already asks for this very action, wait for that one's result, and open no second card."""
    card = cards.pending_for(run.tools.parse(action.tool, action.arguments), run.mission)
    if card is None or card.action is None:
        return False
    action.same_as, card.action.awaited = card.action.id, True
    run.stage(card.action)
    run.record(EventKind.CARD_SHARED, f"Asked again: {card.title}", goal, approval_id=card.id, action_id=action.id)
    cards.hold(run, goal)
    run.outdated = True  # the other goal's conversation holds an older copy of that action
    return True


def share_result(run: Run, conversation: Conversation, action: Action) -> None:
    with run.commit_to_start():
        first = Action.objects.get(pk=action.same_as)
        if first.status in Action.OPEN:
            cards.hold(run, conversation.goal)
            return
        for name in ("arguments", "title", "target", "edited", "allowed_by", "outside", "held_back"):
            setattr(action, name, getattr(first, name))
        close_action(run, action, Status(first.status), first.result)


def expire_or_keep_waiting(run: Run, goal: Goal, action: Action) -> None:
    with run.commit_to_start():
        card = cards.pending().get(action=action)
        if card.expires_at and card.expires_at <= timezone.now():
            expiry.expire(run, card, action)
        else:
            cards.hold(run, goal, card.expires_at)
