"""Settings: standing rules."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from foundation.forms import Form
from missions.gate import rules
from missions.models import Mission, Rule
from tenants.access import Request

PAST_SHOWN = 50
MISSIONS_OFFERED = 50
EXPIRIES = [("", "Never"), ("12", "In 12 hours"), ("24", "In a day"), ("168", "In a week"), ("720", "In 30 days")]
KINDS = [("allow", "Allow without asking"), ("deny", "Deny")]


def tool_choices() -> list[tuple[str, str]]:
    return [("", "Choose a tool"), *((name, name.replace("_", " ").capitalize()) for name in rules.tool_names())]


def page(request: Request) -> HttpResponse:
    actor, form, schedules = request.actor, Form(request), rules.schedule_names()
    field, _, chosen = form.typed.get("scope", "").partition(":")
    scope = {field: chosen} if field in ("mission_id", "schedule_id") else {}
    if form.submit(rules.NewRule, partial(rules.add_rule, actor), **scope):
        messages.success(request, "Added the rule.")
        return redirect("rules")
    statuses = [status for status in Mission.Status if status != Mission.Status.FINISHED]  # these, an index can find
    unfinished = Mission.listed.filter(status__in=statuses).order_by("-created_at")
    scopes = [
        *[("", "Every mission")] * actor.is_owner,
        *((f"schedule_id:{pk}", f"Schedule: {name}") for pk, name in schedules.items()),
        *((f"mission_id:{mission.id}", f"Mission: {mission.title}") for mission in unfinished[:MISSIONS_OFFERED]),
    ]
    live = rules.in_force().exclude(mission__status=Mission.Status.FINISHED)
    past = Rule.objects.exclude(pk__in=live.values("pk")).select_related("mission").order_by("-pk")[:PAST_SHOWN]
    shown = {
        "live": [(rule, schedules.get(rule.schedule_id)) for rule in live.select_related("mission").order_by("-pk")],
        "past": [(rule, schedules.get(rule.schedule_id)) for rule in past],
        "kinds": KINDS,
        "tools": tool_choices(),
        "scopes": scopes,
        "expiries": EXPIRIES,
    }
    return form.render("settings/rules.html", shown)


@require_POST
def revoke(request: Request, rule_id: str) -> HttpResponse:
    form = Form(request)
    if form.attempt(partial(rules.revoke_rule, request.actor, rule_id)):
        messages.success(request, "Revoked. Running missions are bound by that from their next action.")
    form.flash_errors()
    return redirect("rules")
