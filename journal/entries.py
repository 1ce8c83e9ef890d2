"""Keeps the titles and the entries that the search needs beside the events."""

from collections.abc import Iterable, Mapping, Sequence

from django.db.models import QuerySet

from foundation.db import storable, write
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from journal import titles
from journal.models import Entry, Event
from tenants import statements, vault

MAX_CHARACTERS = 100_000
_RESULTS = {EventKind.GOAL_DONE, EventKind.GOAL_ANSWERED, EventKind.GOAL_FAILED, EventKind.HANDOVER_MADE}
_PLANS = {EventKind.PLAN_PROPOSED, EventKind.PLAN_COMPLETE}
_ENDINGS = (EventKind.HANDOVER_MADE, EventKind.MISSION_FINISHED, EventKind.MISSION_PAUSED)


def follow(events: Sequence[Event], **_: object) -> None:
    for event in events:
        if not event.mission_id:
            continue
        if event.kind == EventKind.MISSION_LAUNCHED:
            titles.launched(event)
        elif event.kind in _PLANS and event.data.get("title"):
            titles.rename(event.mission_id, event.data["title"])
            _enter(event)
        elif event.kind in _RESULTS:
            _enter(event)
            if event.kind == EventKind.HANDOVER_MADE and event.data.get("files"):
                _deliverables([event.mission_id]).update(event=event)


def _enter(event: Event) -> None:
    text = f"{event.text}\n{event.data.get('result', '')}"
    heading = titles.heading_of(event.mission_id)
    statements.insert(Entry(event_id=event.pk, mission_id=event.mission_id, heading=heading, text=text))


def _deliverables(mission_ids: Iterable[str]) -> QuerySet[Entry]:
    return Entry.objects.filter(mission_id__in=mission_ids).exclude(path="")


def expect_deliverables(mission_id: str, starts: Mapping[str, str]) -> None:
    """Each path, with as much of its masked text as is at hand. They are due until they get `fill`."""
    heading = titles.heading_of(mission_id)
    for path, text in starts.items():
        statements.insert(Entry(mission_id=mission_id, heading=heading, path=path, text=text, is_due=True))


def fill(entry: Entry, text: str) -> None:
    """Cut only after masking, as half a secret is not recognised."""
    text = mask(storable(text[: 2 * MAX_CHARACTERS]), vault.policy())[0][:MAX_CHARACTERS]
    # A mission that an older release ended has no event of its handover.
    endings = Event.objects.filter(mission_id=entry.mission_id, kind__in=_ENDINGS).order_by("-seq")
    event_id = entry.event_id or endings.values_list("pk", flat=True).first()
    with write():
        Entry.objects.filter(pk=entry.pk).update(text=text, event=event_id, is_due=False)


def forget_deliverables(mission_ids: Iterable[str]) -> None:
    _deliverables(mission_ids).delete()
