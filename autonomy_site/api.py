"""The /v1 API, assembled from each app's routers."""

from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema

from autonomy_site import api_examples
from foundation.errors import Refused
from foundation.values import MAX_NESTING, explain, problems
from tenants.access import OWNER

MOST_PROBLEMS = 20
ROUTERS = [
    "tenants.api.router",
    "missions.api.missions.router",
    "missions.api.handovers.router",
    "missions.api.halt.router",
    "missions.api.files.router",
    "missions.api.workspaces.router",
    "missions.api.approvals.router",
    "missions.api.rules.router",
    "tenants.notifications.api.router",
    "missions.api.connectors.router",
    "nightshift.api.router",
    "nightshift.health.api.router",
    "nightshift.schedules.api.router",
    "nightshift.hives.api.router",
    "nightshift.payments.api.router",
    "nightshift.report.api.router",
    "journal.api.router",
]


class Api(NinjaAPI):
    _schema: OpenAPISchema | None = None

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Anyone may ask for it, and it takes a tenth of a second to build."""
        if self._schema is None:
            schema = super().get_openapi_schema(**options)
            api_examples.add_to(schema)
            self._schema = schema
        return self._schema


# A route that names no role is for owners alone.
ABOUT = (
    "Make a token in [Settings](/settings/tokens/), and give it under Authorize or as `Authorization: Bearer TOKEN`."
)
api = Api(title="Autonomy", description=ABOUT, version="1", urls_namespace="api", auth=OWNER)
for router in ROUTERS:
    api.add_router("", router)


def _error(request: HttpRequest, detail: str, status: int) -> HttpResponse:
    return api.create_response(request, {"detail": detail}, status=status)


@api.exception_handler(Refused)
def _refused(request: HttpRequest, error: Refused) -> HttpResponse:
    return JsonResponse({"detail": str(error)}, status=error.status, headers=error.headers)


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: Exception) -> HttpResponse:
    return _error(request, f"A JSON body can be at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MB.", 413)


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    # Each location starts with where the value came from and the view's name for it.
    trimmed = [each | {"loc": each["loc"][2:] or each["loc"][-1:]} for each in error.errors[:MOST_PROBLEMS]]
    return _error(request, explain(problems(trimmed)), 422)


@api.exception_handler(AuthenticationError)
def _unauthenticated(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return _error(request, "Send a valid API token as: Authorization: Bearer TOKEN", 401)


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if isinstance(error.__cause__, RequestDataTooBig):
        return _too_large(request, error)
    if isinstance(error.__cause__, RecursionError):
        return _error(request, f"The body is nested more than {MAX_NESTING} levels deep.", 422)
    if error.status_code == 400:
        return _error(request, f"The body is not valid JSON: {error.__cause__}", 422)
    return _error(request, str(error), error.status_code)
