"""The inbox's history: the cards that are closed, the latest decision first."""

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from foundation.paging import get_or_404
from missions.models import Approval
from missions.pages import outcomes
from missions.services.decisions import PAST, Verb
from tenants.access import Request

SHOWN = 50
# A list needs none of these, and each can be long.
_BULKY = ("arguments", "preview", "agent_says", "action__arguments", "action__result")


def history(request: Request) -> HttpResponse:
    closed = Approval.objects.filter(closed_at__isnull=False)
    if cursor := request.GET.get("cursor"):
        at = get_or_404(closed.only("closed_at"), pk=cursor).closed_at
        closed = closed.filter(Q(closed_at__lt=at) | Q(pk__lt=cursor), closed_at__lte=at)
    found = list(closed.select_related("mission", "action").defer(*_BULKY).order_by("-closed_at", "-pk")[: SHOWN + 1])
    shown = found[:SHOWN]
    rows = list(zip(shown, map(decided, shown), outcomes.of(shown), strict=True))
    return render(request, "inbox/history.html", {"rows": rows, "cursor": shown[-1].pk if len(found) > SHOWN else None})


def decided(closed: Approval) -> str:
    return f"{PAST[Verb(closed.decision)]} by {closed.decided_by}" if closed.decision else closed.status.capitalize()
