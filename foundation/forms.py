"""From a posted form to a service, and back to the page when either says no."""

from collections.abc import Callable, Mapping
from typing import Any, get_origin

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme
from pydantic import ValidationError

from foundation.errors import Forbidden, NotFound, Refused
from foundation.values import SchemaT, WrongFields, problems

WHOLE_FORM = ""


class Form:
    """What was typed into one form, and what is wrong with it.

    On a page with several forms, `posted` says whether the request is for this one, and `prefix` keeps ids apart.
    """

    def __init__(
        self, request: HttpRequest, initial: Mapping[str, Any] | None = None, *, posted: bool = True, prefix: str = "id"
    ) -> None:
        self.request, self.prefix = request, prefix
        self.posted = posted and request.method == "POST"
        # Browsers send each line break as CRLF, whatever was typed.
        typed = request.POST.dict() if self.posted else {}
        self.typed = {name: text.replace("\r\n", "\n") for name, text in typed.items()}
        self.values = {**(initial or {}), **self.typed}
        self.errors: dict[str, str] = {}
        self.status = 200
        self.headers: dict[str, str] = {}
        self.result: Any = None

    @classmethod
    def from_url(cls, request: HttpRequest) -> "Form":
        """A form of filters, whose values are the URL's query."""
        form = cls(request, posted=False)
        form.posted, form.typed, form.values = True, request.GET.dict(), request.GET.dict()
        return form

    def submit(self, schema: type[SchemaT], service: Callable[[SchemaT], object], **given: Any) -> bool:
        """True if the form was posted and the service took it. `given` adds to what was typed, or replaces it."""
        if not self.posted:
            return False
        try:
            parsed = schema.model_validate(self.data_for(schema) | given)
        except ValidationError as error:
            self.errors, self.status = problems([_plainer(each) for each in error.errors()]), 422
            return False
        return self.attempt(lambda: service(parsed))

    def attempt(self, service: Callable[[], object]) -> bool:
        """Call a service that takes no schema. What it returns is kept as `result`."""
        try:
            self.result = service()
        except (Forbidden, NotFound):
            raise
        except Refused as error:
            at_one_field = {getattr(error, "field", WHOLE_FORM): str(error)}
            self.errors = error.found if isinstance(error, WrongFields) else at_one_field
            self.status, self.headers = error.status, error.headers
        return not self.errors

    def data_for(self, schema: type[SchemaT]) -> dict[str, Any]:
        """The schema's fields as typed. An empty one takes its default, and `a.b` is the field `b` of `a`."""
        data: dict[str, Any] = {}
        for name, text in self.typed.items():
            outer, _, inner = name.partition(".")
            if outer not in schema.model_fields or not text.strip():
                continue
            if not inner:
                is_list = get_origin(schema.model_fields[name].annotation) is list
                data[name] = lines(text) if is_list else text
            elif isinstance(data.setdefault(outer, {}), dict):
                data[outer][inner] = text
        return data

    def error_at(self, name: str) -> str:
        return next((text for at, text in self.errors.items() if f"{at}.".startswith(f"{name}.")), "")

    def flash_errors(self) -> None:
        """For a button, which has no field at which to show a refusal."""
        for error in self.errors.values():
            messages.error(self.request, error)

    def render(self, template: str, context: Mapping[str, Any] | None = None) -> HttpResponse:
        page = render_to_string(template, {"form": self, **(context or {})}, self.request)
        return HttpResponse(page, status=self.status, headers=self.headers)


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _plainer(error: Any) -> Any:
    if error["type"] == "missing":
        return error | {"msg": "Fill this in."}
    return error | {"msg": error["msg"].replace("Input should", "This should").replace("String should", "This should")}


def number_in(request: HttpRequest, name: str) -> int:
    """A count or a place from the query string. Anything else is 0."""
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def way_back(request: HttpRequest, otherwise: str) -> str:
    """The page of this site that a form names as `back`."""
    back = request.POST.get("back", "")
    return back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else otherwise
