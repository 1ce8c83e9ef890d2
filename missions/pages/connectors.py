"""Settings: connectors."""

from dataclasses import dataclass
from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from foundation.forms import Form
from missions.services import connectors
from tenants.access import Request, needs
from tenants.addresses import host_entry
from tenants.connectors import NewConnector, PrivateAddress, remove_connector
from tenants.models import Connector, Role
from tenants.pages.once import redirect_showing_once

_SIGNING = "Requests are signed with it, as Standard Webhooks. Leave it empty to have one made."
_BEARER = "Sent as a bearer token, if the server needs one."


@dataclass(frozen=True)
class Kind:
    label: str
    icon: str
    purpose: str
    url_help: str
    secret_help: str
    test: str


KINDS: dict[str, Kind] = {
    Connector.Kind.SEARCH: Kind(
        "Search",
        "search",
        "Lets agents search the web.",
        "Your SearXNG instance, or https://api.search.brave.com for the Brave Search API.",
        "Brave’s API key. SearXNG needs none.",
        "Run a test search",
    ),
    Connector.Kind.WEBHOOK: Kind(
        "Webhook",
        "send",
        "Agents can send it JSON, with your approval.",
        "Where the JSON is posted.",
        _SIGNING,
        "Send a signed test event",
    ),
    Connector.Kind.MCP: Kind(
        "MCP server",
        "plug",
        "Its tools become the agents’ tools. Each call asks, until you mark the tool as read-only.",
        "Its streamable HTTP endpoint, which often ends in /mcp.",
        _BEARER,
        "Test and list its tools",
    ),
    Connector.Kind.AGENT: Kind(
        "Remote agent",
        "message",
        "Agents can hand it a task over A2A, with your approval.",
        "The agent’s address, or that of its card.",
        _BEARER,
        "Test by reading its card",
    ),
    Connector.Kind.PAYEE: Kind(
        "Payee",
        "dollar",
        "Agents can ask to pay it. An owner approves each payment.",
        "Where an approved payment is posted.",
        _SIGNING,
        "Send a signed test event",
    ),
}


@needs(Role.OWNER)
@never_cache
def page(request: Request) -> HttpResponse:
    form, context = Form(request), {}

    def add(new: NewConnector) -> connectors.Added:
        try:
            return connectors.add(request.actor, new, allow_private="allow_private" in request.POST)
        except PrivateAddress:
            if request.actor.is_administrator:
                context["private_host"] = host_entry(new.url or "")
            raise

    added = form.result if form.submit(NewConnector, add) else None
    if added and (secret := added.generated_secret):
        title, advice = f"The signing secret of {added.connector.name}", "Its receiver checks signatures with it."
        return redirect_showing_once(request, "connectors", title=title, value=secret, help=advice)
    if added:
        messages.success(request, f"Added {added.connector.name}.")
        if added.trial:
            _report(request, added.trial)
        return redirect("connectors")
    chosen = request.POST.get("kind") or request.GET.get("add", "")
    chosen = chosen if chosen in KINDS else Connector.Kind.SEARCH
    listed = [(row, KINDS[row.kind]) for row in Connector.objects.order_by("name")]
    shown = {"connectors": listed, "kinds": KINDS, "chosen": chosen, "kind": KINDS[chosen]}
    return form.render("settings/connectors.html", shown | context)


@needs(Role.OWNER)
@require_POST
def test(request: Request, connector_id: str) -> HttpResponse:
    form = Form(request)
    if form.attempt(partial(connectors.try_out, request.actor, connector_id)):
        _report(request, form.result)
    return _back(request, form)


@needs(Role.OWNER)
@require_POST
def remove(request: Request, connector_id: str) -> HttpResponse:
    remove_connector(request.actor, connector_id)
    messages.success(request, "Removed.")
    return redirect("connectors")


@needs(Role.OWNER)
@require_POST
def change_tool(request: Request, connector_id: str) -> HttpResponse:
    form = Form(request)
    if form.submit(connectors.ToolChange, partial(connectors.change_tool, request.actor, connector_id)):
        return redirect(
            f"{reverse('connectors')}?open={connector_id}#tool-{connector_id}-{request.POST.get('digest', '')}"
        )
    return _back(request, form)


def _report(request: Request, trial: connectors.Trial) -> None:
    (messages.success if trial.ok else messages.error)(request, trial.detail)


def _back(request: Request, form: Form) -> HttpResponse:
    form.flash_errors()
    return redirect("connectors")
