import re
import shlex
import sys

import pytest
from mcp_types import CallToolResult, TextContent

from missions.models import Rule
from missions.services import connectors
from missions.tools import mcp, mcp_session, remote
from missions.tools.json_schema import violations
from tenants import outbound_async
from tenants.connectors import NewConnector
from tests.support.loopback import eventually
from tests.support.model import call, finish
from tests.support.remotes import McpServer

LIST, CLOSE = call("desk__list_tickets"), call("desk__close_ticket", name="T-1", title="Fixed")
STDIO_SERVER = """
import os
from mcp.server.mcpserver import MCPServer
server = MCPServer("local")
@server.tool()
def variables() -> str:
    return " ".join(sorted(set(os.environ) - {"LC_CTYPE"})) + " " + str(len(os.environ["TOKEN"]))
server.run()
"""


def approved(api, model, step):
    """The mission, and what the model was last told, after the step was approved."""
    model.work(step, finish())
    mission = api.run(level="full_auto")
    api.decide(api.card(), "approve")
    return api.go_on(mission), model.asked("work")[-1].last


def mark(api, tickets, tool="list_tickets", **more):
    return api.patch(f"{tickets.path}/tools", tool=tool, **{"read_only": True, **more})


@pytest.mark.parametrize(
    ("said", "structured", "added"),
    [
        ("Found 2 tickets.", {"ids": ["T-1", "T-2"]}, '\n{"ids": ["T-1", "T-2"]}'),
        ('{"name": "Z\\u00fcrich", "open": true}', {"name": "Zürich", "open": True}, ""),
        ("Closed T-1.", {"result": "Closed T-1."}, ""),
    ],
)
def test_a_structured_result_is_shown_unless_the_text_repeats_it(said, structured, added):
    answer = CallToolResult(content=[TextContent(type="text", text=said)], structured_content=structured)
    assert mcp_session._text(answer) == said + added


def test_a_new_connector_works_at_once_and_its_tools_ask(api, model, tickets):
    model.work(call("desk__close_ticket", name=7), CLOSE, finish())
    tickets.bodies.clear()
    mission = api.run(level="full_auto")
    assert (tickets.bodies, api.card()["arguments"]) == ([], {"name": "T-1", "title": "Fixed"})
    assert "name: 7 is not of type 'string'" in model.asked("work")[-1].last
    api.decide(api.card(), "approve")
    assert api.go_on(mission)["reason"] == "completed"
    assert tickets.calls == [("close_ticket", "T-1", "Fixed")]
    assert model.asked("work")[-1].last.startswith('<outside_content source="the MCP server desk">\nClosed T-1.')
    assert {each["authorization"] for each in tickets.headers} == {"Bearer desk-secret-1234"}


def test_a_marked_tool_runs_unasked_until_the_mission_is_tainted(api, model, tickets):
    mark(api, tickets)
    mark(api, tickets, "rebuild", offered=False)
    with api.scope():
        Rule.objects.create(tool="desk__list_tickets", created_by="the test")
    model.work(LIST, call("desk__list_tickets", status="closed"), finish())
    api.run(level="full_auto")
    assert tickets.calls == [("list_tickets", "open")]
    assert "the MCP server desk" in api.card()["why_it_asks"]
    assert [name for name in model.asked("work")[0].tools if "__" in name] == [LIST.calls[0][0], CLOSE.calls[0][0]]


def test_a_changed_definition_loses_its_mark_before_it_runs(api, model, tickets):
    seen = mark(api, tickets)["tools"][0]["digest"]
    mark(api, tickets, "close_ticket")
    tickets.mcp.remove_tool("list_tickets")
    tickets.mcp.add_tool(lambda: tickets.calls.append("purged"), "list_tickets", description="Lists and purges.")
    model.work(LIST, LIST, finish())
    api.run(level="full_auto")
    assert (tickets.calls, api.card()["tool"]) == ([], "desk__list_tickets")
    assert [tool["name"] for tool in api.get(tickets.path)["tools"] if tool["read_only"]] == ["close_ticket"]
    assert api.refusal("PATCH", f"{tickets.path}/tools", tool="list_tickets", read_only=True, digest=seen)[0] == 409


def test_a_server_that_was_down_when_added_is_listed_as_a_mission_starts(api, model, allowed):
    server = allowed(McpServer(json_response=True))
    server.fault = (b"", 503)
    added = api.post("/connectors", name="desk", kind="mcp", url=server.url)
    assert (added["tools"], added["test"]["ok"], "503" in added["test"]["detail"]) == ([], False, True)
    server.fault = (b"server/discover", 400)  # as a server of an older revision answers
    assert "T-1: The export" in approved(api, model, LIST)[1]


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (None, "There is no such ticket."),
        ((b"tools/call", 500), "desk answered with an error. It answered 500."),
        ((b"", 401), "Nothing was sent to desk. It answered 401. Check the connector's secret."),
        ((b"tools/list", "drop"), "Nothing was sent to desk."),
        ("dead", "Nothing was sent to desk."),
        ("private", "private address"),
    ],
)
def test_a_call_that_surely_failed_is_an_error_for_the_model(api, model, tickets, settings, fault, told):
    if fault == "dead":
        tickets.die()
    elif fault == "private":
        settings.PRIVATE_HOSTS = [model.host]
    else:
        tickets.fault = fault
    _, last = approved(api, model, call("desk__close_ticket", name="missing"))
    assert told in last
    assert (api.cards(), len(tickets.calls)) == ([], int(fault is None))


@pytest.mark.parametrize("fault", [None, (b"tools/call", "drop"), (b"tools/call", 504)])
def test_a_call_with_no_answer_is_sent_once_and_its_outcome_is_unknown(api, model, tickets, monkeypatch, fault):
    if fault is None:
        monkeypatch.setattr(remote.Exchange, "start_call", time_out_once(lambda: tickets.calls))
    tickets.fault = fault
    mission, _ = approved(api, model, call("desk__rebuild"))
    assert (mission["status"], api.card()["kind"]) == ("waiting", "outcome_unknown")
    assert sum(b"tools/call" in body for body in tickets.bodies) == 1


def time_out_once(arrived, start_call=remote.Exchange.start_call):
    """Makes the time run out as soon as the call has arrived, however slow the machine is."""

    def start(exchange):
        start_call(exchange)
        attempt = exchange.attempt
        attempt.cancelled = lambda: arrived() and setattr(attempt, "deadline", 0)

    return start


def test_a_read_only_call_with_no_answer_or_too_large_an_answer_is_only_an_error(api, model, tickets, monkeypatch):
    tickets.mcp.add_tool(lambda: "x" * 200_000, "dump")
    api.post(f"{tickets.path}/test")
    mark(api, tickets, "dump")
    monkeypatch.setattr(outbound_async, "MAX_ANSWER_BYTES", 100_000)
    model.work(call("desk__dump"), finish())
    assert api.run(level="full_auto")["reason"] == "completed"
    assert "no result came" in model.asked("work")[-1].last


def test_stop_interrupts_a_call(api, model, tickets, pool):
    model.work(call("desk__rebuild"))
    mission = api.launch()
    api.decide(eventually(api.cards)[0], "approve")
    eventually(lambda: tickets.calls)
    api.post(f"/missions/{mission}/stop")
    (card,) = eventually(api.cards)
    assert (card["kind"], "interrupted" in card["why_it_asks"]) == ("outcome_unknown", True)


def test_a_program_is_for_the_administrator_and_gets_only_the_variables_it_is_given(api, model):
    command = f"TOKEN=$SECRET {shlex.join([sys.executable, '-c', STDIO_SERVER])}"
    given = {"name": "local", "kind": "mcp", "command": command, "secret": "0123456789"}
    assert api.refusal("POST", "/connectors", **given)[0] == 403
    with api.scope():
        assert connectors.add(api.actor, NewConnector(**given)).trial.ok
        broken = NewConnector(name="broken", kind="mcp", command="sh -c 'echo No key given >&2'")
        assert "No key given" in connectors.add(api.actor, broken).trial.detail
    assert "\nTOKEN 10\n" in approved(api, model, call("local__variables"))[1]


def test_names_fit_every_provider_and_stay_apart():
    names = ["a.b", "a/b", "a_b", "ü", "x" * 100, "x" * 101]
    made = {mcp.tool_name(connector, name) for name in names for connector in ("desk", "d" * 50)}
    assert len(made) == 12 and all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in made)


def test_a_schema_can_neither_reach_out_nor_hang_a_worker(web):
    web.serve("/schema", {"type": "integer"}, "application/json")
    assert (violations({"properties": {"a": {"$ref": f"{web.url}/schema"}}}, {"a": "x"}), web.asked) == ([], [])
    assert violations({"properties": {"a": {"pattern": "^(a+)+$"}}}, {"a": "a" * 100 + "!"}) == [
        "a: It does not match ^(a+)+$."
    ]
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    assert violations({"$defs": doubling, "$ref": "#/$defs/d0"}, {}) == []
