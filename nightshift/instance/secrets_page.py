"""Settings: the secrets that have to be entered again."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from foundation.forms import WHOLE_FORM, Form
from nightshift.health.lost_secrets import LostSecret, lost_secrets
from nightshift.instance.reentry import Reentry, can_be_made, enter_again, is_for_the_administrator
from tenants.access import Request, needs
from tenants.models import Role
from tenants.notifications.models import Channel
from tenants.notifications.services import SERVICES
from tenants.pages.once import redirect_showing_once


@needs(Role.OWNER)
def secrets(request: Request) -> HttpResponse:
    form = Form(request)
    if form.submit(Reentry, partial(enter_again, request.actor)):
        if form.result:
            advice = "Give it to the receiver, which checks signatures with it."
            return redirect_showing_once(
                request, "secrets", title="The new signing secret", value=form.result, help=advice
            )
        messages.success(request, "Saved.")
        return redirect("secrets")
    if WHOLE_FORM in form.errors:
        form.flash_errors()
        return redirect("secrets")
    rows = [_row(request, number, lost, form) for number, lost in enumerate(lost_secrets())]
    return render(request, "people/secrets.html", {"rows": rows}, status=form.status)


def _row(request: Request, number: int, lost: LostSecret, posted: Form) -> dict[str, Any]:
    is_posted = posted.typed.get("name") == lost.name
    return {
        "lost": lost,
        "form": posted if is_posted else Form(request, posted=False, prefix=f"secret{number}"),
        "help": _help(lost),
        "may_be_empty": can_be_made(lost.holder),
        "may_enter": request.actor.is_administrator or not is_for_the_administrator(lost.holder),
    }


def _help(lost: LostSecret) -> str:
    if isinstance(lost.holder, Channel) and (part := SERVICES[lost.holder.kind].secret):
        return part.advice
    if can_be_made(lost.holder):
        return "The signing secret that its receiver has. Leave it empty to have a new one made."
    return "The key or token that its service gave you."
