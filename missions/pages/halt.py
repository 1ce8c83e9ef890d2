"""Settings: stop everything, and lift that."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from missions.models import Mission
from missions.services import halt
from tenants.access import Request, needs
from tenants.models import Role


@needs(Role.OPERATOR)
def stop_everything(request: Request) -> HttpResponse:
    if request.method != "POST":
        return render(request, "settings/halt.html", {"under_way": Mission.listed.filter(halt.UNDER_WAY).count()})
    if request.POST.get("do") == "lift":
        halt.lift(request.actor)
        messages.success(request, "Lifted the stop. The ticks and schedules that it switched off are on again.")
    else:
        stopped = halt.halt(request.actor)
        messages.success(
            request, f"Stopped {stopped} mission{pluralize(stopped)}. Nothing starts until that is lifted."
        )
    return redirect("stop-everything")
