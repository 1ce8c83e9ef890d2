"""The inbox. With htmx a decision answers with the next card; without, it redirects to it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse

from foundation.db import storable
from foundation.errors import Refused
from foundation.forms import Form
from foundation.paging import get_or_404
from foundation.values import parse
from missions.gate import offers, rules
from missions.lifecycle import cards
from missions.models import Approval, Goal, Mission
from missions.pages import arguments, outcomes
from missions.pages.history import decided
from missions.services import remedies
from missions.services.decisions import PAST, Decision, Verb, decide, obstacle, verbs_for
from missions.tools.registry import Context, Effect, Toolbox, ToolError
from tenants.access import Actor, Request

CARDS_SHOWN = 200
_YES = (Verb.APPROVE, Verb.EDIT, Verb.ALWAYS)
SCOPES = {"mission": "This mission", "schedule": "This schedule’s missions", "tenant": "Every mission"}
EXPIRIES = [("", "Until it is revoked"), (12, "For 12 hours"), (168, "For a week"), (720, "For 30 days")]
_OF_A_WAITING_CARD = (
    *("kind", "version", "title", "gist", "created_at", "action__effect", "action__goal__title"),
    *("mission__text", "mission__name", "mission__status", "mission__errand"),
)


def waiting_cards() -> QuerySet[Approval]:
    return (
        cards.pending().select_related("mission", "action__goal").only(*_OF_A_WAITING_CARD).order_by("mission_id", "pk")
    )


def of_mission(mission_id: str) -> Q:
    return Q(mission__in=Mission.objects.filter(Q(pk=mission_id) | Q(errand_for=mission_id)))


def _chosen(request: Request) -> QuerySet[Approval]:
    mission_id = storable(request.GET.get("mission", ""))
    return waiting_cards().filter(of_mission(mission_id) if mission_id else Q())


def inbox(request: Request) -> HttpResponse:
    if request.method == "POST":
        _decide_selected(request)
        return _move_on(request, _chosen(request).first())
    first = _chosen(request).first()
    return _show(request, _get(first.id) if first else None)


def card_list(request: Request) -> HttpResponse:
    return render(request, "inbox/list.html", _list(request))


def card(request: Request, card_id: str) -> HttpResponse:
    shown = _get(card_id)
    form = _form(request, shown, posted=True)
    if not (form.posted and _decide(request.actor, form, shown)):
        return _show(request, _get(card_id) if form.posted else shown, form)
    verb = "Raised the cap" if "limit_usd" in form.typed else PAST[Verb(form.result.decision)]
    taken = _get(card_id)
    messages.success(request, f"{verb}: {taken.what_ran[:120]}")
    if taken.decision == Verb.ALWAYS:
        since = Approval.objects.filter(closed_at__gt=taken.closed_at, decision=Verb.ALWAYS, tool=taken.tool)
        if with_it := since.count():
            messages.success(request, f"{with_it} other waiting card{pluralize(with_it)} went with it.")
    _warn_of_obstacles(request, [taken])
    later = Q(mission__gt=shown.mission_id) | Q(mission=shown.mission_id, pk__gt=shown.pk)
    return _move_on(request, _chosen(request).filter(later).first() or _chosen(request).first())


def _get(card_id: str) -> Approval:
    return get_or_404(Approval.objects.select_related("mission__workspace", "action__goal"), pk=card_id)


def _form(request: Request, shown: Approval, posted: bool) -> Form:
    return Form(request, {each.name: each.text for each in arguments.fields_of(shown.arguments)}, posted=posted)


def _decide(actor: Actor, form: Form, shown: Approval) -> bool:
    if "limit_usd" in form.typed:
        return form.submit(remedies.Raise, partial(remedies.raise_cap, actor, shown.id))
    verb = form.typed.get("decision")
    if verb in _YES and not form.attempt(partial(arguments.edited, shown.arguments, form.typed)):
        return False
    if verb in (Verb.APPROVE, Verb.EDIT):  # the fields say which it is, whichever of the two buttons was pressed
        verb = Verb.APPROVE if form.result is None else Verb.EDIT
    is_taken = form.submit(Decision, partial(decide, actor, shown.id), decision=verb, arguments=form.result)
    form.errors = arguments.at_their_fields(shown.arguments, form.errors)
    return is_taken


def _warn_of_obstacles(request: Request, taken: Iterable[Approval]) -> None:
    for each in taken:
        if each.decision in _YES and (why := obstacle(each)):
            messages.warning(request, f"“{each.what_ran[:120]}” has not run. {why}")


def _decide_selected(request: Request) -> None:
    """Each card is decided by itself, so one that is stale holds up no other."""
    verb, taken, refusals = request.POST.get("decision"), [], []
    for selected in request.POST.getlist("card")[:CARDS_SHOWN]:
        card_id, _, version = selected.partition(":")
        try:
            taken.append(decide(request.actor, card_id, parse(Decision, {"version": version, "decision": verb})))
        except Refused as error:
            refusals.append(str(error))
    if taken:
        messages.success(request, f"{PAST[Verb(taken[0].decision)]} {len(taken)} of {len(taken) + len(refusals)}.")
        _warn_of_obstacles(request, taken)
    if refusals or not taken:
        why = " ".join(list(dict.fromkeys(refusals))[:3])
        messages.error(request, f"{len(refusals)} not decided. {why}" if refusals else "Select some cards first.")


def _move_on(request: Request, following: Approval | None) -> HttpResponse:
    if request.htmx:
        return _show(request, _get(following.id) if following else None)
    page, ids = ("card", [following.id]) if following else ("inbox", [])
    return redirect(reverse(page, args=ids, query=request.GET))


def _show(request: Request, shown: Approval | None, form: Form | None = None) -> HttpResponse:
    form = form or (_form(request, shown, posted=False) if shown else Form(request, posted=False))
    context = _list(request) | (_details(request.actor, shown, form) if shown else {})
    return form.render("inbox/swap.html" if request.htmx else "inbox/inbox.html", context)


def _list(request: Request) -> dict[str, Any]:
    found, query = list(_chosen(request)[: CARDS_SHOWN + 1]), request.GET.urlencode()
    return {"cards": found[:CARDS_SHOWN], "more": len(found) > CARDS_SHOWN, "query": f"?{query}" if query else ""}


def _details(actor: Actor, shown: Approval, form: Form) -> dict[str, Any]:
    action, pending = shown.action, shown.status == Approval.Status.PENDING
    may_decide = actor.is_owner if action and action.effect == Effect.PAYMENT else actor.can_operate
    verbs = verbs_for(shown) if pending and may_decide else []
    fields = arguments.fields_of(shown.arguments)
    details: dict[str, Any] = {
        "card": shown,
        "verbs": verbs,
        "decided": decided(shown),
        "arguments": fields,
        "has_more_arguments": len(fields) == arguments.MAX_FIELDS,
        "is_edited": any(form.values[each.name] != each.text for each in fields),
        "obstacle": pending and obstacle(shown),
        "outcome": None if pending else outcomes.of([shown])[0],
    }
    if action and action.edited and not pending and shown.kind == Approval.Kind.ACTION:
        details["as_edited"] = json.dumps(action.arguments, indent=2, ensure_ascii=False)
    if action and pending:
        queued = Goal.objects.filter(mission=shown.mission, status=Goal.Status.QUEUED).values_list("number", "after")
        held = {action.goal.number}
        for number, after in queued:
            if held.intersection(after):
                held.add(number)
        details["goals_behind"] = len(held) - 1
    if Verb.ALWAYS in verbs:
        with suppress(ToolError):  # the tool may have gone since; the decision then says so
            tool = Toolbox(Context(shown.mission)).parse(shown.tool, shown.arguments)
            details |= {
                "offer": offers.offer_for(shown, tool),
                "scopes": [(scope, SCOPES[scope]) for scope in rules.scopes_for(actor, shown.mission)],
                "expiries": EXPIRIES,
            }
    if shown.kind == Approval.Kind.BUDGET and pending:
        details["cap"] = cap = remedies.holding_cap(actor, shown.mission)
        form.values.setdefault("limit_usd", cap.suggested_usd)
    return details
