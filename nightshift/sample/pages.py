"""The way into the sample night, and what can be done in it."""

import re
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from foundation.forms import Form
from nightshift.sample import night
from tenants.access import Request

# Deciding, steering and undoing, and what belongs to the user and not to a tenant.
_MAY_POST = re.compile(
    r"/((inbox|invite|reset)/.*|missions/\w+/(changes/|handover/)?|today/.*|night-shift/dismiss/"
    r"|sample/remove/|account/|instance/|sign-\w+/)"
)


@require_POST
def play(request: Request) -> HttpResponse:
    form = Form(request)
    if form.attempt(lambda: night.play(request.actor)):
        return redirect(reverse("today", query={"tenant": form.result.slug}))
    form.flash_errors()
    return redirect("today")


def _is_allowed(request: Request) -> bool:
    if request.method in ("GET", "HEAD"):
        # Nobody should fill these in for nothing.
        return request.path_info not in (reverse("launch"), reverse("schedule-new"))
    return bool(_MAY_POST.fullmatch(request.path_info))


def only_the_script(get_response: Callable[[Request], HttpResponse]) -> Callable[[Request], HttpResponse]:
    """Nothing new starts in a sample: no mission, schedule, upload or token. So it is no free tenant."""

    def middleware(request: Request) -> HttpResponse:
        in_sample = hasattr(request, "actor") and request.actor.tenant.is_sample
        if not in_sample or _is_allowed(request):
            return get_response(request)
        messages.warning(request, "The sample night only plays its script. Leave the demo to do that.")
        return HttpResponseClientRedirect(reverse("today")) if request.htmx else redirect("today")

    return middleware
