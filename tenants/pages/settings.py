"""The settings of the budget and of the guardrails."""

import zoneinfo
from functools import partial

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.forms import Form, lines
from foundation.money import usd_text
from tenants import ledger
from tenants.access import Request, needs
from tenants.budget import TenantChange, change_tenant
from tenants.models import Budget, Role

PERIODS = [("day", "Each day"), ("month", "Each month"), ("total", "In total")]


def index(request: Request) -> HttpResponse:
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
    context = {"budgets": budgets, "periods": PERIODS, "zones": sorted(zoneinfo.available_timezones())}
    return form.render(
        "settings/budget.html", context | {"has_shared_key": bool(settings.MODEL or settings.OPENAI_API_KEY)}
    )


@needs(Role.OWNER)
def guardrails(request: Request) -> HttpResponse:
    form = Form(request, vars(request.actor.tenant))
    phrases = lines(form.typed["blocked_phrases"]) if "blocked_phrases" in form.typed else None
    if form.submit(TenantChange, partial(change_tenant, request.actor), blocked_phrases=phrases):
        messages.success(request, "Saved the guardrails.")
        return redirect(request.path)
    return form.render("settings/guardrails.html")
