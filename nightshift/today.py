"""The home page: what a person got since they last looked, what it cost and what needs them."""

from decimal import Decimal

from django.contrib import messages
from django.db.models import Q, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from foundation.db import storable
from foundation.money import from_usd
from missions.models import Handover, Mission
from missions.models.values import News
from missions.pages import inbox, launch
from missions.services import handovers
from missions.services.halt import UNDER_WAY
from nightshift.report import visits, work
from nightshift.sample.story import TO_UNDO
from tenants import ledger
from tenants.access import Request, needs
from tenants.models import Charge, Role

SHOWN = 6
MOST_HANDOVERS = 30
MOST_IN_FULL = 12


def today(request: Request) -> HttpResponse:
    context = _now(request) | launch.quick_form(request)
    if request.actor.tenant.is_sample:
        context["to_undo"] = Mission.objects.filter(text=TO_UNDO.text).first()
    return render(request, "today/today.html", context)


def now(request: Request) -> HttpResponse:
    return render(request, "today/refresh.html", _now(request))


@needs(Role.VIEWER)
@require_POST
def seen(request: Request) -> HttpResponse:
    visits.note_look(request.actor)
    return HttpResponse(status=204)


@require_POST
def accept_all(request: Request) -> HttpResponse:
    """Only those that the page showed."""
    shown = Handover.objects.filter(
        pk__in=[storable(each) for each in request.POST.getlist("handover")[:MOST_HANDOVERS]], cleared=""
    )
    accepted = [handovers.accept(request.actor, each.mission) for each in shown.select_related("mission")]
    messages.success(request, f"Accepted {len(accepted)}.")
    return redirect("today")


def _work(request: Request) -> dict[str, object]:
    """All that is new, and what was seen before and still waits to be accepted. An old run needs a reason to stay."""
    since = visits.news_since(request.actor)
    is_new, has_weight = Q(at__gte=since), Q(schedule_id="") | Q(news=News.IMPORTANT) | Q(is_trouble=True)
    is_run = ~Q(schedule_id="")
    waiting = Q(cleared="") & (is_new | has_weight) | Q(cleared=Handover.Cleared.ACCEPTED) & is_new & is_run
    found = work.gather(Handover.objects.filter(waiting), MOST_HANDOVERS, lines_since=since)
    open_ones = [each for each in found.handovers if not each.cleared]
    in_full = [
        each for place, each in enumerate(open_ones) if each.is_trouble or (each.at >= since and place < MOST_IN_FULL)
    ]
    unlisted = found.total - sum(not each.schedule_id for each in found.handovers)
    spent = Charge.objects.filter(at__gte=since).exclude(state=Charge.State.OPEN).aggregate(all=Sum("amount"))
    return {
        "since": max(since, request.actor.tenant.created_at),
        "spent": int(spent["all"] or 0),
        "to_look_at": len(open_ones) + unlisted,
        "handovers": in_full,
        "earlier": [each for each in open_ones if each not in in_full],
        "unlisted": unlisted,
        "schedules": [(line, from_usd(Decimal(line.spent_usd))) for line in found.schedules],
    }


def _now(request: Request) -> dict[str, object]:
    under_way = Mission.listed.filter(UNDER_WAY)
    # Only ids are sorted, not whole rows. In the order of ids, SQLite would walk the finished ones too.
    newest = under_way.order_by("-created_at").values("pk")[:SHOWN]
    return {
        **_work(request),
        "has_missions": Mission.listed.exists(),
        "cards": inbox.waiting_cards()[:SHOWN],
        "under_way": Mission.objects.filter(pk__in=newest).order_by("-created_at"),
        "under_way_count": under_way.count(),
        "ceiling": ledger.budgets()["ceiling"],
    }
