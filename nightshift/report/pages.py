"""The Night shift page, and its story on Today. A GET never calls a model: the page posts to have one start."""

from datetime import date
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from foundation.forms import Form, way_back
from nightshift.report import archive, narrative, settling, visits
from nightshift.report.charts import Charts
from nightshift.report.kinds import TICKS_POST
from nightshift.report.schemas import Fact, Report, WindowQuery
from tenants.access import Request, needs
from tenants.models import Role

WINDOWS = (("12", "12 hours"), ("24", "24 hours"), ("72", "3 days"), ("168", "7 days"))
MORNINGS_SHOWN = 14
_ON_A_CARD = ("goal.", "mission.", "review.", "check.", "action.")


def _story(request: Request, form: Form) -> dict[str, Any]:
    """The report of the window in the URL. A POST first sets the model to work on it."""
    service = partial(narrative.start_report, request.actor) if request.method == "POST" else narrative.read_report
    if not form.submit(WindowQuery, lambda query: service(query.window())):
        return {}
    report: Report = form.result
    offer = report.can_be_narrated and request.actor.can_operate
    return {
        "report": report,
        "here": f"{request.path}?{urlencode(form.data_for(WindowQuery))}",
        "offer": offer,
        "unasked": offer and narrative.may_start_unasked(report),
    }


def _archive(request: Request, before: date | None = None) -> dict[str, Any]:
    mornings = archive.mornings().filter(day__lt=before or date.max).order_by("-day")
    return {
        "windows": WINDOWS,
        "mornings": mornings[:MORNINGS_SHOWN],
        "hour_form": Form(request, archive.read_settings().model_dump(), posted=False),
        "hours": [(hour, f"{hour:02}:00") for hour in range(24)],
    }


def night_shift(request: Request) -> HttpResponse:
    form = Form.from_url(request)
    context = _story(request, form)
    if context and request.method == "POST" and not request.htmx:
        return redirect(context["here"])
    custom = form.data_for(WindowQuery).keys() - {"hours"}
    context |= {"charts": Charts(form.result), "chosen": "" if custom else form.values.get("hours") or "12"}
    return form.render("nightshift/report.html", context | _archive(request))


def _each_mission_first(trouble: list[Fact]) -> list[Fact]:
    """There is room for few, so each mission has a line before any has two."""
    first = {fact.mission_id or fact.id: fact for fact in reversed(trouble)}
    return sorted(trouble, key=lambda fact: first[fact.mission_id or fact.id] is not fact)


def today(request: Request) -> HttpResponse:
    """The story on Today, and the trouble that no card there tells of."""
    form = Form.from_url(request)
    form.typed = form.typed or {"since": visits.news_since(request.actor).isoformat()}
    context = _story(request, form)
    if request.method == "POST" and not request.htmx:
        return redirect("today")
    if report := context.get("report"):
        on_cards = {line.mission_id for line in report.handovers}
        trouble = (fact for fact in report.needs_attention if not fact.kind.startswith("card:"))
        context["trouble"] = _each_mission_first(
            [fact for fact in trouble if not (fact.mission_id in on_cards and fact.kind.startswith(_ON_A_CARD))]
        )
        context["posts"] = [fact for fact in report.facts if fact.kind == TICKS_POST]
    return form.render("nightshift/today.html", context)


@require_POST
def dismiss(request: Request) -> HttpResponse:
    form = Form(request)
    form.submit(settling.Dismissal, partial(settling.dismiss, request.actor))
    form.flash_errors()
    return redirect(way_back(request, "night-shift"))


def morning(request: Request, day: str) -> HttpResponse:
    try:
        when = date.fromisoformat(day)
    except ValueError:
        raise Http404("There is no such morning.") from None
    report = archive.report_of(when)
    context = {"report": report, "day": when, "charts": Charts(report)}
    return render(request, "nightshift/report.html", context | _archive(request, when))


@needs(Role.OWNER)
@require_POST
def report_hour(request: Request) -> HttpResponse:
    form = Form(request)
    if form.submit(archive.ReportSettings, partial(archive.change_settings, request.actor)):
        messages.success(request, "Saved.")
    else:
        messages.error(request, "Choose an hour from 0 to 23.")
    return redirect("night-shift")
