from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from foundation.forms import Form
from missions.gate.gate import LEVEL_NAMES
from missions.models import Action, Mission
from nightshift.ticks import tick
from nightshift.ticks.config import TickSettings, change_ticks, read_config
from nightshift.ticks.hours import DAYS
from nightshift.ticks.state import tick_status
from tenants.access import Request, needs
from tenants.models import Role

RECENT_SHOWN = 10


@needs(Role.VIEWER, Role.OWNER)
def autonomy(request: Request) -> HttpResponse:
    form = _settings_form(request)
    typed = {end: form.typed.get(f"working_hours.{end}", "").strip() for end in ("start", "end")}
    days = request.POST.getlist("days")
    hours = None
    if any(typed.values()):
        hours = {**{end: at for end, at in typed.items() if at}, "days": days}
    elif len(days) < len(DAYS):
        hours = {"start": "00:00", "end": "00:00", "days": days}
    if form.submit(TickSettings, partial(change_ticks, request.actor), working_hours=hours):
        messages.success(request, "Saved.")
        return redirect("autonomy")
    if form.posted:
        form.values["days"] = days
    return _page(form, None if request.htmx else request.session.pop(_preview_key(request), None))


@needs(Role.OPERATOR)
@require_POST
def tick_now(request: Request) -> HttpResponse:
    asking = Form(request)
    if asking.attempt(partial(tick.tick_now, request.actor)):
        messages.success(request, tick_status().last_tick)
    asking.flash_errors()
    return redirect("autonomy")


@needs(Role.OPERATOR)
@require_POST
def preview(request: Request) -> HttpResponse:
    """A POST, since it costs money."""
    asking = Form(request)
    if asking.attempt(partial(tick.preview, request.actor)):
        request.session[_preview_key(request)] = [each.model_dump(mode="json") for each in asking.result.items]
    asking.flash_errors()
    return redirect("autonomy")


def _preview_key(request: Request) -> str:
    return f"preview:{request.actor.tenant.pk}"


def _settings_form(request: Request) -> Form:
    values = read_config().model_dump(mode="json", exclude={"brain_provider"})
    hours = values.pop("working_hours") or {"days": list(DAYS)}
    values |= {f"working_hours.{end}": hours.get(end) for end in ("start", "end")}
    return Form(request, values | {"days": hours["days"]})


def _page(form: Form, proposals: list[dict[str, Any]] | None) -> HttpResponse:
    errands = Mission.objects.filter(errand=True).order_by("-pk").values_list("pk", flat=True)[:RECENT_SHOWN]
    context = {
        "ticks": tick_status(),
        "recent": Action.objects.filter(mission__in=list(errands)).select_related("mission").order_by("-pk"),
        "levels": list(LEVEL_NAMES.items()),
        "days": DAYS,
        "proposals": proposals,
    }
    return form.render("settings/autonomy.html", context)
