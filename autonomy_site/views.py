from typing import cast

from django.core.exceptions import BadRequest, DisallowedHost
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from foundation.errors import Throttled
from tenants.access import API_PREFIX, Request, needs
from tenants.models import Tenant
from tenants.pages.tags import in_own_tenant


@needs("anyone")
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Tenant.objects.exists()
    except DatabaseError:
        return JsonResponse({"detail": "The database can't be reached."}, status=503)
    return JsonResponse({"status": "ok"})


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, BadRequest):
        advice = str(exception)
    elif isinstance(exception, DisallowedHost):
        advice = "Autonomy is not set up for this address. The administrator sets it in AUTONOMY_PUBLIC_URL."
    else:
        advice = "It is malformed, or holds more than 5 MB of text or more than 100 files. Go back and send less."
    return _error(request, 400, "This request can’t be read", advice)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    actor = getattr(request, "actor", None)
    if actor and actor.tenant.is_sample:  # it has no owner to ask
        advice = "It only plays its script. This belongs in your own tenant."
        way_on = {"link": in_own_tenant(cast(Request, request), request.path), "action": "Leave the demo and go on"}
        return _error(request, 403, "Not in the sample night", advice, **way_on)
    return _error(request, 403, "You can’t do this", str(exception))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    said = exception.args[0] if exception.args else None
    advice = said if isinstance(said, str) else "Nothing is at this address. Check it for a typing error."
    return _error(request, 404, "Not found", advice)


def too_many(request: HttpRequest, error: Throttled) -> HttpResponse:
    response = _error(request, error.status, "Too much at once", str(error))
    response["Retry-After"] = error.headers["Retry-After"]
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    advice = "The fault is Autonomy’s, and the server’s log has the details. Try again in a moment."
    return _error(request, 500, "Something went wrong", advice)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = (
        "Nothing was done. Go back, reload the page and send it again, with cookies allowed. If this keeps "
        "happening behind a proxy, the administrator must set AUTONOMY_PUBLIC_URL to the address in your browser."
    )
    return _error(request, 403, "This form has expired", advice)


def _error(request: HttpRequest, status: int, title: str, advice: str, **way_on: str) -> HttpResponse:
    """Needs no database and no session, as either may be what failed."""
    if request.path_info.startswith(API_PREFIX):
        return JsonResponse({"detail": advice}, status=status)
    return HttpResponse(render_to_string("error.html", {"title": title, "advice": advice, **way_on}), status=status)
