"""The list of missions, and one mission's overview and controls."""

from collections import Counter
from contextlib import suppress
from functools import partial

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from foundation.db import holding, storable
from foundation.errors import NotFound, Refused
from foundation.event_kinds import EventKind
from foundation.forms import Form, number_in, way_back
from foundation.money import usd_text
from foundation.paging import PageQuery, page_of
from foundation.values import parse
from missions.brain.choice import current_brain
from missions.models import Goal, Mission
from missions.models.queries import get_mission
from missions.pages import inbox, timeline
from missions.pages.looks import STATUSES
from missions.services import control, handovers, remedies
from missions.services.halt import UNDER_WAY
from tenants.access import Request

Status = Mission.Status
MISSIONS_SHOWN = 50
GOALS_SHOWN = 50
CARDS_SHOWN = 5
FILTERS = {
    "": ("All", Q()),
    "active": ("Under way", UNDER_WAY),
    "backlog": ("Backlog", Q(status=Status.BACKLOG)),
    "finished": ("Finished", Q(status=Status.FINISHED)),
}
# For the controls whose effect does not show by itself.
DONE = {
    "message": "Sent. The agent reads it before its next turn.",
    "caps": "Saved the caps.",
    "follow_up": "Sent back. It is at work again.",
}
BUTTONS = {"start": control.start, "pause": control.pause, "resume": control.resume, "stop": control.stop}


def index(request: Request) -> HttpResponse:
    chosen, words = request.GET.get("status", ""), storable(request.GET.get("q", "").strip()[:200])
    rows = Mission.listed.filter(FILTERS.get(chosen, FILTERS[""])[1])
    query = parse(PageQuery, {"cursor": request.GET.get("cursor"), "limit": MISSIONS_SHOWN})
    missions, cursor = page_of(rows.filter(holding("text", words) | holding("name", words)) if words else rows, query)
    filters = [(key, label) for key, (label, _) in FILTERS.items()]
    context = {"missions": missions, "cursor": cursor, "filters": filters, "chosen": chosen, "words": words}
    return render(request, "missions/index.html", context)


def header(request: Request, mission_id: str) -> HttpResponse:
    return render(request, "missions/header.html", {"mission": get_mission(mission_id)})


def overview(request: Request, mission_id: str) -> HttpResponse:
    mission, doing = get_mission(mission_id), request.POST.get("do")
    caps = {"max_steps": mission.config.max_steps, "budget_usd": usd_text(mission.budget)}
    forms = {
        "caps": Form(request, caps | {"max_hours": f"{mission.config.max_hours:g}"}, posted=doing == "caps"),
        "note": Form(request, {"steps": 3}, posted=doing in ("message", "follow_up")),
        "goal": Form(request, posted=doing == "edit_goal"),
        "button": Form(request, posted=doing in (*BUTTONS, "drop_goal")),
    }
    form = next((each for each in forms.values() if each.posted), None)
    if form and _act(request, form, mission.id):
        if doing in DONE:
            messages.success(request, DONE[doing])
        return redirect(way_back(request, request.path))
    if form is forms["button"]:
        form.flash_errors()
        return redirect(request.path)
    context = {"mission": mission, "forms": forms, **_progress(mission, number_in(request, "before"))}
    if mission.reason == Mission.Reason.BUDGET and mission.held_by != "mission":
        context["other_cap"] = remedies.holding_cap(request.actor, mission)
    if mission.offline and mission.status == Status.FINISHED:
        with suppress(Refused):
            context["brain"] = current_brain()
    return render(request, "missions/overview.html", context, status=form.status if form else 200)


def _act(request: Request, form: Form, mission_id: str) -> bool:
    who, goal_id = (request.actor, mission_id), form.typed.get("goal_id", "")
    match form.typed["do"]:
        case "caps":
            return form.submit(control.Caps, partial(control.change_caps, *who))
        case "message":
            return form.submit(control.Note, partial(control.send_message, *who))
        case "follow_up":
            seen = form.typed.get("handover")
            is_latest = not seen or form.attempt(lambda: handovers.require_latest(get_mission(mission_id), seen))
            return is_latest and form.submit(control.FollowUp, partial(control.follow_up, *who))
        case "edit_goal":
            return form.submit(control.GoalEdit, partial(control.edit_goal, *who, goal_id))
        case "drop_goal":
            return form.attempt(partial(control.drop_goal, *who, goal_id))
        case button if button in BUTTONS:
            return form.attempt(partial(BUTTONS[button], *who))
    raise NotFound("There is no such control.")


def _progress(mission: Mission, before: int) -> dict[str, object]:
    """The latest goals with the latest events. Its size and its queries don't grow with the mission."""
    every_goal = Goal.objects.filter(mission=mission).defer("brief", "advice", "claim").order_by("-number")
    goals = list((every_goal.filter(number__lt=before) if before else every_goal)[: GOALS_SHOWN + 1])
    events = timeline.latest(mission)
    ended = (
        every_goal.exclude(status__in=Goal.OPEN).annotate(caveat=~Q(caveats=[])).order_by("undone", "status", "caveat")
    )
    tally: Counter[str] = Counter()
    for status, caveat, undone, number in ended.values_list("status", "caveat", "undone").annotate(Count("pk")):
        tally["undone" if undone else STATUSES[status].words.lower() + " with a caveat" * caveat] += number
    finished = mission.status == Status.FINISHED
    return {
        "queued": timeline.queued_command(events) if mission.is_active else None,
        "packages": timeline.packages_of(mission).items(),
        "shortfall": timeline.shortfall(events) if finished else None,
        "goals": [(goal, timeline.steps_of(goal.id, events)) for goal in reversed(goals[:GOALS_SHOWN])],
        "earlier_goals": goals[GOALS_SHOWN - 1].number if len(goals) > GOALS_SHOWN else None,
        "tally": [f"{number} {words}" for words, number in tally.items()],
        "activity": timeline.steps_of("", events),
        "whole_goals": {event.goal_id for event in events if event.kind == EventKind.GOAL_STARTED},
        "cards": inbox.waiting_cards().filter(inbox.of_mission(mission.id))[:CARDS_SHOWN],
        "handover": handovers.find(mission) if finished or mission.reason == Mission.Reason.BUDGET else None,
    }
