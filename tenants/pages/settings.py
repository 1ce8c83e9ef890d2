"""The settings of the budget and of the guardrails."""

import zoneinfo
from functools import partial

from django.conf import settings
from django.contrib import messages
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render

from foundation.forms import Form, lines, number_in
from foundation.money import usd_text
from foundation.paging import latest_first
from tenants import ledger
from tenants.access import Request, needs
from tenants.budget import TenantChange, change_tenant
from tenants.models import Budget, Charge, Role

CHARGES_SHOWN = 25
PURPOSES = {
    "plan": "A mission’s plan",
    "work": "A mission’s turn",
    "fold": "A mission’s note of what it knows",
    "rubric": "A mission’s check",
    "probe": "A look at whether the server is back",
    "actions": "A tick",
    "narrative": "The night’s story",
    "test": "A test of the model",
    "carried_over": "Spent before this tenant was made anew",
}
PERIODS = [("day", "Each day"), ("month", "Each month"), ("total", "In total")]


def index(request: Request) -> HttpResponse:
    if request.actor.tenant.is_sample:  # its link leads on to the first page that the user has in their own tenant
        return render(request, "settings/layout.html")
    return redirect("model" if request.actor.is_owner else "budget")


@needs(Role.VIEWER, Role.OWNER)
def budget(request: Request) -> HttpResponse:
    budgets = ledger.budgets()
    ceiling = budgets[Budget.Kind.CEILING]
    now = {"budget_usd": usd_text(ceiling.limit), "budget_period": ceiling.period}
    form = Form(request, now | {"timezone": request.actor.tenant.timezone})
    if form.submit(TenantChange, partial(change_tenant, request.actor)):
        messages.success(request, "Saved the budget.")
        return redirect(request.path)
    context: dict[str, object] = {
        "budgets": budgets,
        "periods": PERIODS,
        "zones": sorted(zoneinfo.available_timezones()),
    }
    context["has_shared_key"] = bool(settings.MODEL or settings.OPENAI_API_KEY)
    return form.render("settings/budget.html", context | _charges(request, ceiling))


def _charges(request: Request, ceiling: Budget) -> dict[str, object]:
    shown, older = latest_first(Charge.objects.all(), "at", number_in(request, "before"), CHARGES_SHOWN)
    estimates = Charge.objects.filter(state=Charge.State.ESTIMATE, at__gte=ceiling.starts_at or ledger.EPOCH)
    return {
        "charges": [(charge, PURPOSES.get(charge.purpose, "A call")) for charge in shown],
        "older": older,
        "estimated": int(estimates.aggregate(amount=Sum("amount", default=0))["amount"]),
    }


@needs(Role.OWNER)
def guardrails(request: Request) -> HttpResponse:
    form = Form(request, vars(request.actor.tenant))
    phrases = lines(form.typed["blocked_phrases"]) if "blocked_phrases" in form.typed else None
    if form.submit(TenantChange, partial(change_tenant, request.actor), blocked_phrases=phrases):
        messages.success(request, "Saved the guardrails.")
        return redirect(request.path)
    return form.render("settings/guardrails.html")
