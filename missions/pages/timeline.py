"""A mission's events, their permalinks, and the whole of what they cut short."""

from collections.abc import Sequence

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header

from foundation.db import storable
from foundation.errors import NotFound
from foundation.event_kinds import EventKind
from foundation.forms import number_in
from foundation.guardrails import mask
from foundation.paging import get_or_404
from journal.models import Event
from missions.models import Action, Goal, Mission
from missions.models.queries import get_mission
from tenants import vault
from tenants.access import Request

EVENTS_SHOWN = 150
# A goal's own row says these.
_SAID_BY_ROW = {
    EventKind.GOAL_STARTED,
    EventKind.GOAL_DONE,
    EventKind.GOAL_ANSWERED,
    EventKind.GOAL_FAILED,
    EventKind.GOAL_SKIPPED,
    EventKind.GOAL_STOPPED,
    EventKind.MISSION_WAITING,
    EventKind.COMMAND_QUEUED,
}
_END_A_WAIT = (EventKind.MISSION_PAUSED, EventKind.MISSION_INTERRUPTED, EventKind.MISSION_FINISHED)
_REGISTRIES = {"pypi": "Python", "npm": "npm"}


def latest(mission: Mission) -> list[Event]:
    return list(Event.objects.filter(mission_id=mission.id).order_by("-seq")[:EVENTS_SHOWN])[::-1]


def steps_of(goal_id: str, events: Sequence[Event]) -> list[Event]:
    """What is worth reading of one goal's events: an action shows once, and a model call only if it said something."""
    own = [event for event in events if event.goal_id == goal_id and event.kind not in _SAID_BY_ROW]
    ended = {event.data.get("action_id") for event in own if event.kind != EventKind.ACTION_STARTED}
    return [
        event
        for event in own
        if event.text
        and not (event.kind == EventKind.ACTION_DONE and event.data.get("tool") == "finish_goal")
        and not (event.kind == EventKind.ACTION_STARTED and event.data.get("action_id") in ended)
    ]


def queued_command(events: Sequence[Event]) -> Event | None:
    """The command that waits for a place in the sandbox now. Whatever its worker records next ends that."""
    for event in reversed(events):
        if event.kind == EventKind.COMMAND_QUEUED:
            return event if event.data["waiting"] else None
        if event.kind in _END_A_WAIT or event.kind.startswith(("action.", "check.", "model.", "workspace.")):
            break
    return None


def packages_of(mission: Mission) -> dict[str, list[str]]:
    """What its commands got, under headings. Of an installed package only the last version counts."""
    found: dict[str, dict[str, str]] = {}
    rows = Event.objects.filter(mission_id=mission.id, kind=EventKind.PACKAGES_INSTALLED).order_by("-seq")
    for data in rows.values_list("data", flat=True)[:EVENTS_SHOWN]:
        for kind in ("installed", "downloaded"):
            for package in data[kind]:
                heading = f"{kind.capitalize()} for {_REGISTRIES[package['registry']]}"
                found.setdefault(heading, {}).setdefault(package["name"], f"{package['name']} {package['version']}")
    return {heading: sorted(found[heading].values()) for heading in sorted(found, reverse=True)}


def shortfall(events: Sequence[Event]) -> Event | None:
    """A failed check that no later work has made up for."""
    for event in reversed(events):
        if event.kind == EventKind.CHECK_FAILED:
            return event
        if event.kind == EventKind.CHECK_PASSED:
            break
    return None


def timeline(request: Request, mission_id: str) -> HttpResponse:
    mission, after = get_mission(mission_id), number_in(request, "after")
    rows = Event.objects.filter(mission_id=mission.id, seq__gt=after).order_by("seq")
    if goal_id := request.GET.get("goal"):
        rows = rows.filter(goal_id=storable(goal_id))
    events = list(rows[: EVENTS_SHOWN + 1])
    context = {
        "mission": mission,
        "events": events[:EVENTS_SHOWN],
        "earlier": max(after - EVENTS_SHOWN, 0) if after else None,
        "later": events[-2].seq if len(events) > EVENTS_SHOWN else None,
        "last_page": max(mission.last_seq - EVENTS_SHOWN // 2, 0),
    }
    return render(request, "missions/timeline.html", context)


def permalink(request: Request, mission_id: str, seq: int) -> HttpResponse:
    try:
        mission = get_mission(mission_id)
    except NotFound:  # the journal outlives a deleted mission
        return redirect(
            "journal-event", get_or_404(Event.objects.all(), mission_id=mission_id, seq=min(seq, 2**31 - 1)).pk
        )
    if not 0 < seq <= mission.last_seq:
        raise NotFound("This mission has no such event.")
    query = {"after": (seq - 1) // EVENTS_SHOWN * EVENTS_SHOWN}
    return redirect(reverse("mission-timeline", args=[mission.id], query=query, fragment=f"event-{seq}"))


def action_output(request: Request, mission_id: str, action_id: str) -> HttpResponse:
    action = get_or_404(Action.objects.all(), pk=action_id, mission=mission_id)
    return _text_file(action.result, f"action-{action.number}.txt")


def goal_result(request: Request, mission_id: str, goal_id: str) -> HttpResponse:
    goal = get_or_404(Goal.objects.all(), pk=goal_id, mission=mission_id)
    return _text_file(goal.result, f"goal-{goal.number}.txt")


def _text_file(text: str, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(mask(text, vault.policy())[0], "text/plain; charset=utf-8", headers=headers)
