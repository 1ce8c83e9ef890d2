"""Attention means now: trouble stops needing it once a person has dealt with it, or has dismissed it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from django.db.models import CharField, OuterRef, Q, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, NullIf
from django.utils import timezone
from pydantic import AwareDatetime, Field

from foundation.db import write
from foundation.errors import Invalid
from foundation.event_kinds import EventKind as Kind
from foundation.values import Input, Storable
from journal.models import Event
from journal.record import record
from missions.models import Mission
from nightshift.report.kinds import MEANINGS, any_of, can_be_dismissed
from nightshift.report.models import Settled
from tenants.access import Actor
from tenants.models import Role

EVERYTHING = "*"
_NOT_RUN = (Kind.SCHEDULE_FAILED, Kind.SCHEDULE_NO_BUDGET, Kind.SCHEDULE_REPLACED, Kind.SCHEDULE_SKIPPED)
_NOT_SENT = (Kind.NOTIFICATION_FAILED, Kind.DELIVERY_FAILED)
# What an event settles, of its own mission or schedule.
_OF_ITS_OWN: dict[str, Sequence[str]] = {
    Kind.HANDOVER_ACCEPTED: [EVERYTHING],
    Kind.MISSION_DELETED: [EVERYTHING],
    Kind.MESSAGE_SENT: [Kind.LOOP_DETECTED, Kind.CHECK_FAILED],
    Kind.MISSION_RESUMED: [Kind.MISSION_PAUSED, Kind.MISSION_FINISHED, Kind.LOOP_DETECTED, Kind.MODEL_FAILED],
    Kind.SCHEDULE_CHANGED: _NOT_RUN,
    Kind.SCHEDULE_PAUSED: _NOT_RUN,
    Kind.SCHEDULE_DELETED: [EVERYTHING],
}
# And of any.
_OF_ALL: dict[str, Sequence[str]] = {
    Kind.BUDGET_CHANGED: [Kind.SCHEDULE_NO_BUDGET],
    Kind.BRAIN_CHANGED: [Kind.CHARGE_ASSUMED, Kind.MODEL_FAILED],
    Kind.CHANNEL_ADDED: _NOT_SENT,
    Kind.CHANNEL_REMOVED: [Kind.NOTIFICATION_FAILED],
    Kind.TICK_RESUMED: [Kind.TICK_PAUSED],
}


class Dismissal(Input):
    kind: Annotated[str, Field(max_length=60, description="The `kind` of a fact that needs attention."), Storable]
    about: Annotated[str, Field(max_length=23, description="Its `about`."), Storable] = ""
    until: AwareDatetime | None = Field(None, description="What happened later stays. Default: now.")


def about(event: Event) -> str:
    return event.mission_id or event.data.get("schedule_id") or event.data.get("deleted") or ""


def dismiss(actor: Actor, dismissal: Dismissal) -> None:
    actor.require(Role.OPERATOR)
    now, meaning = timezone.now(), MEANINGS.get(dismissal.kind)
    if not (meaning and can_be_dismissed(dismissal.kind)):
        raise Invalid("Only trouble in the report can be dismissed. A card leaves when it is decided.", field="kind")
    with write():
        _settle(dismissal.about, [dismissal.kind.partition(":")[0]], min(dismissal.until or now, now))
        record(Kind.ATTENTION_DISMISSED, f"Dismissed: {meaning.status}", by=actor.name, about=dismissal.about)


def follow_events(events: Sequence[Event], **_: object) -> None:
    for event in events:
        _settle(about(event), _OF_ITS_OWN.get(event.kind, ()), event.at)
        _settle(EVERYTHING, _OF_ALL.get(event.kind, ()), event.at)
        if event.kind == Kind.MISSION_RESUMED and event.data.get("follow_up"):
            _settle(event.mission_id, [EVERYTHING], event.at)
        if event.kind == Kind.CARD_DECIDED:  # the next run need not take this one's place
            waiting = Mission.objects.filter(pk=event.mission_id).exclude(schedule_id="")
            for schedule_id in waiting.values_list("schedule_id", flat=True):
                _settle(schedule_id, [Kind.SCHEDULE_REPLACED, Kind.SCHEDULE_SKIPPED], event.at)


def _settle(subject: str, kinds: Sequence[str], until: datetime) -> None:
    for kind in kinds:
        Settled.objects.create(about=subject, kind=kind, until=until)


def is_settled() -> Q:
    """Of events that have `subject`."""
    theirs = Settled.objects.filter(about__in=[OuterRef("subject"), EVERYTHING], until__gte=OuterRef("at"))
    return any_of(theirs.filter(kind__in=[OuterRef("kind"), EVERYTHING]))


def subject() -> Coalesce:
    """`about`, in SQL."""
    return Coalesce(NullIf("mission_id", Value("")), KT("data__schedule_id"), Value(""), output_field=CharField())
