"""The home page: what happened, what it cost and what needs you."""

from django.http import HttpResponse
from django.shortcuts import render

from missions.models import Mission
from missions.pages import inbox, launch
from missions.services.halt import UNDER_WAY
from nightshift.sample.story import TO_UNDO
from tenants import ledger
from tenants.access import Request

SHOWN = 6


def today(request: Request) -> HttpResponse:
    context = _now() | launch.quick_form(request)
    if request.actor.tenant.is_sample:
        context["to_undo"] = Mission.objects.filter(text=TO_UNDO.text).first()
    return render(request, "today/today.html", context)


def now(request: Request) -> HttpResponse:
    return render(request, "today/refresh.html", _now())


def _now() -> dict[str, object]:
    under_way = Mission.listed.filter(UNDER_WAY)
    # Only ids are sorted, not whole rows. In the order of ids, SQLite would walk the finished ones too.
    newest = under_way.order_by("-created_at").values("pk")[:SHOWN]
    return {
        "has_missions": Mission.listed.exists(),
        "cards": inbox.waiting_cards()[:SHOWN],
        "under_way": Mission.objects.filter(pk__in=newest).order_by("-created_at"),
        "under_way_count": under_way.count(),
        "ceiling": ledger.budgets()["ceiling"],
    }
