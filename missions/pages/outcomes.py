"""What came of the cards that are closed, as things stand now."""

from collections.abc import Callable, Sequence

from missions.models import Action, Approval
from missions.pages.looks import Look

Status = Action.Status
_BY_STATUS: dict[str, Look] = {
    Status.DONE: Look("It went through", "good", "check"),
    Status.FAILED: Look("It failed", "bad", "x"),
    Status.REJECTED: Look("It was not run", "neutral", "skipped"),
    Status.SKIPPED: Look("It was not run", "neutral", "skipped"),
    Status.UNKNOWN: Look("Its outcome is unknown", "bad", "alert"),
    Status.RUNNING: Look("It is running", "active", "play"),
    Status.WAITING: Look("It is asking again", "waiting", "inbox"),
    Status.PROPOSED: Look("It has yet to run", "neutral", "clock"),
    Status.APPROVED: Look("It has yet to run", "neutral", "clock"),
}
_LEFT_IN_DOUBT = Look("It may have happened, and was not repeated", "waiting", "question")
_NO_ACTION = Look("", "neutral", "user")

# For an effect that can change after its action has ended, as a payment's does. Each gives looks by action id.
later_news: list[Callable[[Sequence[Action]], dict[str, Look]]] = []


def of(closed: Sequence[Approval]) -> list[Look]:
    ended = [card.action for card in closed if card.action and card.action.status not in Action.OPEN]
    news = {action_id: look for source in later_news for action_id, look in source(ended).items()}
    return [news.get(card.action_id or "") or _by_its_action(card) for card in closed]


def _by_its_action(card: Approval) -> Look:
    action = card.action
    if action is None or card.kind == Approval.Kind.QUESTION:
        return _NO_ACTION
    return _LEFT_IN_DOUBT if action.status == Status.SKIPPED and not action.held_back else _BY_STATUS[action.status]
