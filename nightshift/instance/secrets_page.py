"""Settings: the secrets that have to be entered again."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.forms import Form
from nightshift.health.lost_secrets import LostSecret, lost_secrets
from nightshift.instance.reentry import Reentry, can_be_made, enter_again, is_for_the_administrator
from tenants.access import Request, needs
from tenants.models import Role
from tenants.notifications.models import Channel
from tenants.notifications.services import SERVICES
from tenants.pages.once import redirect_showing_once


@needs(Role.OWNER)
def secrets(request: Request) -> HttpResponse:
    """One form for all, so that no button loses what was typed for another. Each field is named as its secret is."""
    form = Form(request)
    if form.posted:
        typed = [lost.name for lost in lost_secrets() if form.typed.get(lost.name, "").strip()]
        entered = [_enter(request, form, name, form.typed[name]) for name in typed]
        to_make = next((lost.name for lost in lost_secrets() if lost.name == form.typed.get("make")), None)
        if to_make and not form.errors and (made := _enter(request, form, to_make, "")):
            title, advice = "The new signing secret", "Give it to the receiver, which checks signatures with it."
            return redirect_showing_once(request, "secrets", title=title, value=made, help=advice)
        if not form.errors:
            messages.success(request, "Saved." if entered else "Nothing was changed.")
            return redirect("secrets")
    rows = [
        {
            "lost": lost,
            "help": _help(lost),
            "can_be_made": can_be_made(lost.holder),
            "may_enter": request.actor.is_administrator or not is_for_the_administrator(lost.holder),
        }
        for lost in lost_secrets()
    ]
    return form.render("people/secrets.html", {"rows": rows})


def _enter(request: Request, form: Form, name: str, secret: str) -> str | None:
    """A refusal goes to that secret's field, and keeps no other from being saved."""
    one = Form(request)
    if not one.submit(Reentry, partial(enter_again, request.actor), name=name, secret=secret):
        form.errors[name], form.status = " ".join(one.errors.values()), one.status
    made: str | None = one.result
    return made


def _help(lost: LostSecret) -> str:
    if isinstance(lost.holder, Channel) and (part := SERVICES[lost.holder.kind].secret):
        return part.advice
    if can_be_made(lost.holder):
        return "The signing secret that its receiver has."
    return "The key or token that its service gave you."
