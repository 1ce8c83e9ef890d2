"""What missions send to notification channels: word of waiting cards, and results."""

import re
from collections.abc import Sequence
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from foundation.event_kinds import EventKind
from foundation.money import dollars
from foundation.values import cut
from missions.lifecycle.change import Change
from missions.models import Approval, Handover, Mission
from missions.models.values import News
from tenants.notifications import outbox, sending
from tenants.notifications.models import Channel, Notice
from tenants.notifications.outbox import Message

CARDS = "cards"
CARDS_LISTED = 10
CAVEATS_LISTED = 20
SAME_FAULT_FOR = timedelta(hours=24)
_NEEDS = {
    Approval.Kind.ACTION: "Approve? ",
    Approval.Kind.QUESTION: "Question: ",
    Approval.Kind.OUTCOME_UNKNOWN: "Did this happen? ",
}
_ENDINGS = {Mission.Reason.COMPLETED: "Completed", Mission.Reason.FAILED: "Failed"}


def card_opened(card: Approval) -> None:
    outbox.alert(CARDS, Message(card.title), about=card.id)


def compose_cards(notices: Sequence[Notice]) -> Message | None:
    """One message for those of the cards that still wait."""
    waiting = Approval.objects.filter(status=Approval.Status.PENDING).exclude(expires_at__lte=timezone.now())
    told = Notice.objects.filter(
        channel=notices[0].channel_id,
        status__in=(Notice.Status.SENT, Notice.Status.MERGED),
        ended_at__gt=timezone.now() - SAME_FAULT_FOR,
    )
    known = {_subject(card) for card in waiting.filter(kind=Approval.Kind.BRAIN_ERROR, pk__in=told.values("about"))}
    subjects: dict[str, list[Approval]] = {}
    for card in waiting.filter(pk__in=[notice.about for notice in notices]).select_related("mission").order_by("pk"):
        if _subject(card) not in known:
            subjects.setdefault(_subject(card), []).append(card)
    groups = list(subjects.values())
    if not groups:
        return None
    if len(groups) == 1:
        card = groups[0][0]
        return Message(_heading(card), f"{card.why_it_asks}\n{_whose(groups[0])}", reverse("card", args=[card.id]))
    lines = [f"• {cut(_heading(cards[0]), 100)} ({_whose(cards)})" for cards in groups[:CARDS_LISTED]]
    lines += [f"And {len(groups) - CARDS_LISTED} more."] * (len(groups) > CARDS_LISTED)
    return Message(f"{len(groups)} things need you", "\n".join(lines), reverse("inbox"))


def _subject(card: Approval) -> str:
    """The same for all the cards of one broken brain. A provider's request ids and counts make no difference."""
    if card.kind != Approval.Kind.BRAIN_ERROR:
        return card.id
    return " ".join(word for word in card.why_it_asks.split() if not re.search(r"\d", word))


def _heading(card: Approval) -> str:
    return _NEEDS.get(Approval.Kind(card.kind), "") + " ".join(card.title.split())


def _whose(cards: Sequence[Approval]) -> str:
    mission = cards[0].mission
    if len(cards) > 1:
        return f"{len(cards)} missions are paused"
    return f"Asked by {mission.launched_by}" if mission.errand else f"Mission: {mission.title}"


def deliver(change: Change, handover: Handover) -> None:
    """In the transaction that stores the handover."""
    mission, name = change.mission, change.mission.config.deliver_to
    if not name or (handover.news == News.NONE and handover.is_completed):
        return
    if channels := list(Channel.objects.filter(name=name)):
        outbox.queue(channels, "result", _result(handover), about=mission.id)
        change.record(EventKind.DELIVERY_QUEUED, f"Queued the result for {name}", channel=name)
    else:
        change.record(
            EventKind.DELIVERY_FAILED, f"The result was not sent: the channel {name} was removed", channel=name
        )


def send_result_now(mission: Mission) -> None:
    """For a terminal or a script, where no sweep may be running."""
    if mission.finished_at and (name := mission.config.deliver_to):
        for channel in Channel.objects.filter(name=name):
            sending.send_all(channel)


def _result(handover: Handover) -> Message:
    """How it ended and what failed come first, so that cutting a long result hides no bad news."""
    mission = handover.mission
    ending = _ENDINGS.get(Mission.Reason(mission.reason), "Stopped") + ", with a caveat" * mission.has_caveat
    lines = [handover.headline] * bool(handover.headline)
    how = handover.worth if handover.is_completed else mission.detail.rstrip(".")
    lines.append(f"{how}. It cost {dollars(handover.cost)}.")
    if mission.offline:
        lines.append("The offline brain made this, with no model.")
    if handover.outside:
        lines.append(f"It read outside content from {cut(handover.outside, 100)}.")
    lines += [cut(caveat, 300) for caveat in handover.caveats[:CAVEATS_LISTED]]
    lines += [f"Files: {', '.join(each.path for each in handover.deliverables)}"] * bool(handover.deliverables)
    lines += [f"\n{handover.summary}"] * bool(handover.summary)
    page = reverse("mission", args=[mission.id])
    return Message(f"{ending}: {mission.title}", "\n".join(lines), page, files_of=[mission.id])
