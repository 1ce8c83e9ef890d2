"""The pages of schedules. Their form is the launch form, with a part for the time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from foundation.errors import Invalid
from foundation.forms import Form, number_in
from foundation.money import from_usd
from missions.gate import gate, rules
from missions.models import Mission
from missions.pages import launch
from missions.pages.looks import Look
from nightshift.schedules import service, slots
from nightshift.schedules.models import Schedule, Slot
from nightshift.schedules.service import NewSchedule, get_schedule
from nightshift.schedules.timing import DAY_NAMES, FIELDS, coming_in_words
from tenants.access import Request, needs
from tenants.models import Role
from tenants.notifications.models import Channel

SLOTS_SHOWN = 50
REPEATS = [
    ("once", "Once"),
    ("hourly", "Every hour"),
    ("daily", "Every day"),
    ("weekdays", "Every weekday"),
    ("weekly", "Every week"),
    ("monthly", "On the first of each month"),
    ("cron", "By a cron line"),
]
IF_WAITING = [("replace", "Replace it"), ("skip", "Skip the new run")]
FATES = {
    "ran": Look("Ran", "neutral", "play"),
    "replaced": Look("Replaced a waiting run", "waiting", "redo"),
    "skipped": Look("Skipped", "waiting", "skipped"),
    "missed": Look("Missed", "bad", "moon"),
    "no_budget": Look("No budget", "bad", "dollar"),
    "failed": Look("Could not start", "bad", "failed"),
}


def index(request: Request) -> HttpResponse:
    newest = Slot.objects.filter(schedule=OuterRef("pk")).order_by("-number").values("fate")[:1]
    schedules = list(Schedule.objects.annotate(fate=Subquery(newest)).order_by("-pk"))
    runs = _missions([schedule.last_mission_id for schedule in schedules])
    rows = [
        _shown(each) | {"fate": FATES.get(each.fate), "run": each.fate == "ran" and runs.get(each.last_mission_id)}
        for each in schedules
    ]
    return render(request, "schedules/index.html", {"rows": rows})


def detail(request: Request, schedule_id: str) -> HttpResponse:
    schedule = get_schedule(schedule_id)
    if request.method == "POST":
        return _act(request, schedule)
    past = Slot.objects.filter(schedule=schedule).order_by("-number")
    if before := number_in(request, "before"):
        past = past.filter(number__lt=before)
    found = list(past[: SLOTS_SHOWN + 1])
    runs, mission = _missions([slot.mission_id for slot in found]), service.mission_of(schedule)
    context = {
        "mission": mission,
        "budget": from_usd(mission.budget_usd),
        "lacks_channel": mission.deliver_to and not Channel.objects.filter(name=mission.deliver_to).exists(),
        "level": gate.LEVEL_NAMES[mission.level],
        "rules": rules.in_force().filter(schedule_id=schedule.id).order_by("pk"),
        "slots": [(slot, FATES[slot.fate], runs.get(slot.mission_id)) for slot in found[:SLOTS_SHOWN]],
        "before": found[SLOTS_SHOWN - 1].number if len(found) > SLOTS_SHOWN else None,
    }
    return render(request, "schedules/detail.html", _shown(schedule) | context)


def _act(request: Request, schedule: Schedule) -> HttpResponse:
    form, actor = Form(request), request.actor
    acts: dict[str, tuple[Callable[[], object], str]] = {
        "run": (partial(slots.run_now, actor, schedule.id), "Started a run."),
        "pause": (partial(service.set_paused, actor, schedule.id, True), "Paused. A run that is under way goes on."),
        "resume": (partial(service.set_paused, actor, schedule.id, False), "Resumed."),
        "delete": (partial(service.delete, actor, schedule.id), "Deleted the schedule. Its missions and files stay."),
    }
    if (verb := form.typed.get("do", "")) not in acts:
        raise Invalid("A schedule can be run, paused, resumed or deleted.")
    act, said = acts[verb]
    if form.attempt(act):
        messages.success(request, said)
    form.flash_errors()
    return redirect("schedules") if verb == "delete" else redirect("schedule", schedule.id)


@needs(Role.OPERATOR)
def new(request: Request) -> HttpResponse:
    from_launch = "more" in request.POST
    timing = {"repeat": "once", "at": "23:00"} if from_launch else {"repeat": "daily", "at": "07:00"}
    form = Form(request, launch.initial(request, None) | timing)

    def create(given: NewSchedule) -> Schedule:
        return service.create(request.actor, given, launch.uploaded(request), launch.request_key(form, given))

    return _answer(request, form, launch.submit(form, NewSchedule, create, **_unused(form)), None)


@needs(Role.OPERATOR)
def edit(request: Request, schedule_id: str) -> HttpResponse:
    schedule = get_schedule(schedule_id)
    values = service.values_of(schedule)
    form = Form(request, values | launch.values_of(request, NewSchedule.model_validate(values)))

    def replace(given: NewSchedule) -> Schedule:
        return service.replace(request.actor, schedule.id, given, launch.uploaded(request))

    saved = launch.submit(form, NewSchedule, replace, paused=not schedule.enabled, **_unused(form))
    return _answer(request, form, saved, schedule)


def _unused(form: Form) -> dict[str, None]:
    """The form sends the fields that it hides, too."""
    return dict.fromkeys({"at", "day", "date", "cron"} - set(FIELDS.get(form.typed.get("repeat", ""), ())))


def _answer(request: Request, form: Form, saved: bool, schedule: Schedule | None) -> HttpResponse:
    if saved:
        messages.success(request, "Saved the schedule.")
        url = reverse("schedule", args=[form.result.id])
        return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
    context = {
        "schedule": schedule,
        "repeats": REPEATS,
        "days": DAY_NAMES.items(),
        "if_waiting": IF_WAITING,
    }
    template = "schedules/form.html" if request.htmx else "schedules/edit.html"
    return form.render(template, launch.form_context(form) | context)


def _shown(schedule: Schedule) -> dict[str, Any]:
    coming = [coming_in_words(moment, schedule.zone) for moment in service.next_runs(schedule)]
    return {"schedule": schedule, "timing": service.timing_of(schedule).in_words(), "coming": coming}


def _missions(ids: Sequence[str]) -> dict[str, Mission]:
    return Mission.objects.defer("text", "settings", "notes", "last_run").in_bulk(filter(None, ids))
