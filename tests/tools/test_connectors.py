import re

import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from journal.models import Event
from tenants.access import actor_for_user
from tenants.accounts import issue_token
from tenants.models import Member, Role
from tests.support.api import Api
from tests.support.browser import PHONE
from tests.support.missions import LocalApi
from tests.support.model import call, finish
from tests.support.remotes import McpServer
from tests.support.web import Web

PAGE = "/settings/connectors/"


def journal(api):
    with api.scope():
        return list(Event.objects.filter(kind__startswith="connector.").order_by("pk").values_list("text", flat=True))


def test_a_signing_secret_is_shown_once_and_signs_the_test_event(offline_api, signed_in, sink):
    owner = signed_in()
    shown = owner.post(PAGE, {"name": " My Hook ", "kind": "webhook", "url": sink.url, "secret": ""}, follow=True)
    (secret,) = re.findall(r"whsec_[\w+/=]+", shown.text)
    again = owner.get(PAGE).text
    assert ("no-store" in shown["Cache-Control"], secret in again, "signed test event" in again) == (True, False, True)
    path = f"{PAGE}{offline_api.get('/connectors')['items'][0]['id']}"
    assert "Sent a signed test event, and it answered 200." in owner.post(f"{path}/test/", follow=True).text
    (delivery,) = sink.received
    assert Webhook(secret).verify(delivery.body, delivery.headers)["type"] == "autonomy.test"
    sink.status = 500
    assert "it answered 500" in owner.post(f"{path}/test/", follow=True).text
    owner.post(f"{path}/remove/")
    assert journal(offline_api) == [
        "Added the webhook connector my-hook",
        "Tested the connector my-hook: it works",
        "Tested the connector my-hook: it does not work",
        "Removed the connector my-hook",
    ]


def test_only_the_administrator_allows_a_private_host_and_only_for_that_connector(api, model, signed_in):
    with Web() as private:
        private.searxng("https://a.example/")
        given = {"name": "find", "kind": "search", "url": private.url}
        refused = signed_in().post(PAGE, given)
        assert (refused.status_code, "allow_private" in refused.text) == (422, False)
        assert signed_in().post(PAGE, given | {"allow_private": "true"}).status_code == 403
        assert api.refusal("POST", "/connectors", **given, allow_private=True)[0] == 403
        signed_in(administrator=True)
        with api.scope():
            administrator = actor_for_user(Member.objects.get(user__is_superuser=True).user, None)
            own_token = Api(issue_token(administrator, "script", Role.OWNER))
        assert (
            own_token.refusal("POST", "/connectors", name="a", kind="mcp", command="sh", allow_private=True)[0] == 403
        )
        added = own_token.post("/connectors", **given, allow_private=True)
        assert api.post(f"/connectors/{added['id']}/test")["detail"] == "A search for “weather” gave 1 result."
        assert api.refusal("POST", "/connectors", **given | {"name": "second"})[0] == 422
        model.work(call("fetch_url", url=private.url), finish())
        api.run(level="full_auto")
        assert ("private address" in model.asked("work")[-1].last, len(private.asked)) == (True, 1)


def test_connectors_are_for_the_owners_of_their_own_tenant(api, signed_in, tickets):
    stranger, operator = LocalApi.of_new_tenant("other"), LocalApi(api.tenant, Role.OPERATOR)
    for method, path in [("GET", ""), ("DELETE", ""), ("POST", "/test"), ("PATCH", "/tools")]:
        for who, status in ((stranger, 404), (operator, 403)):
            assert who.refusal(method, tickets.path + path, tool="rebuild", read_only=True)[0] == status
    assert signed_in("operator").get(PAGE).status_code == 403
    for verb in ("test", "remove", "tools"):
        path = f"{PAGE}{tickets.connector['id']}/{verb}/"
        assert signed_in("operator").post(path, {"tool": "rebuild"}).status_code == 403
        assert signed_in(tenant=stranger.tenant).post(path, {"tool": "rebuild"}).status_code == 404


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"name": "a__b", "command": "sh"}, "two underscores"),
        ({}, "Give an address"),
        ({"command": "no-such-program --flag"}, "no program no-such-program"),
        ({"command": "sh 'open"}, "No closing quotation"),
        ({"command": "sh", "secret": "unused-secret"}, "NAME=$SECRET"),
        ({"command": "sh", "kind": "webhook"}, "Only an MCP server"),
    ],
)
def test_a_connector_that_can_not_work_is_refused_with_the_cause(signed_in, given, cause):
    refused = signed_in(administrator=True).post(PAGE, {"name": "desk", "kind": "mcp", **given})
    assert (refused.status_code, cause in refused.text) == (422, True)


def test_a_local_mcp_server_is_allowed_with_one_click_marked_and_removed(offline_api, visit, request):
    server = McpServer()
    request.addfinalizer(server.close)
    server.mcp.add_tool(lambda: "", "x" * 80, description="<img src=x onerror=alert(1)>")
    page = visit(f"{PAGE}?add=mcp", administrator=True, viewport=PHONE)
    for label, text in {"Name": "desk", "Address": server.url, "Secret": "desk-secret-1234"}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Add connector").click()
    page.get_by_role("button", name=f"Allow {server.host} and add").click()
    expect(page.get_by_text("It lists 4 tools.")).to_be_visible()
    assert server.headers[-1]["authorization"] == "Bearer desk-secret-1234"
    expect(page.get_by_text("<img src=x onerror=alert(1)>")).to_be_visible()
    tool = page.get_by_role("form", name="desk: list_tickets")
    tool.get_by_role("button", name="Mark as read-only").click()
    expect(tool.get_by_text("Read-only", exact=True)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.get_by_text("There are none yet.")).to_be_visible()
    assert "Marked desk__list_tickets as read-only" in journal(offline_api)
