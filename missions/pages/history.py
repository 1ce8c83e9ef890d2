"""The inbox's history: the cards that are closed, the latest decision first."""

from django.http import HttpResponse
from django.shortcuts import render

from foundation.paging import latest_first
from missions.models import Approval
from missions.pages import outcomes
from missions.services.decisions import PAST, Verb
from tenants.access import Request

SHOWN = 50
# A list needs none of these, and each can be long.
_BULKY = ("arguments", "preview", "agent_says", "action__arguments", "action__result")


def history(request: Request) -> HttpResponse:
    closed = Approval.objects.filter(closed_at__isnull=False).select_related("mission", "action").defer(*_BULKY)
    shown, cursor = latest_first(closed, "closed_at", request.GET.get("cursor"), SHOWN)
    rows = list(zip(shown, map(decided, shown), outcomes.of(shown), strict=True))
    return render(request, "inbox/history.html", {"rows": rows, "cursor": cursor})


def decided(closed: Approval) -> str:
    return f"{PAST[Verb(closed.decision)]} by {closed.decided_by}" if closed.decision else closed.status.capitalize()
