"""Adding a connector so that it is ready for use, testing it, and marking an MCP server's tools."""

from dataclasses import dataclass

from pydantic import Field

from foundation.db import storable, write
from foundation.errors import Conflict, NotFound
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from foundation.paging import get_or_404
from foundation.values import Input
from journal.record import record
from missions.models import Mission
from missions.tools import agents, mcp, search, webhooks
from missions.tools.registry import Context, OutcomeUnknown, ToolError
from tenants import vault
from tenants.access import Actor
from tenants.connectors import SIGNED_KINDS, NewConnector, add_connector
from tenants.db import new_id
from tenants.models import Connector, Role
from tenants.signals import announce

TEST_EVENT = {"type": "autonomy.test", "text": "A test from Autonomy. Nothing needs to be done."}


@dataclass(frozen=True)
class Trial:
    ok: bool
    detail: str


@dataclass(frozen=True)
class Added:
    connector: Connector
    generated_secret: str | None
    trial: Trial | None  # of an MCP server, whose tools are listed at once


class ToolChange(Input):
    tool: str = Field(description="Its name on the server.")
    read_only: bool | None = Field(None, description="True: it changes nothing, so it counts as a fetch.")
    offered: bool | None = Field(None, description="False: agents don't see it.")
    digest: str | None = Field(None, description="Of the definition that you saw. If it has changed since: 409.")


def add(actor: Actor, new: NewConnector, *, allow_private: bool = False) -> Added:
    connector, secret = add_connector(actor, new, allow_private=allow_private)
    return Added(connector, secret, _trial(connector) if connector.kind == Connector.Kind.MCP else None)


def try_out(actor: Actor, connector_id: str) -> Trial:
    actor.require(Role.OWNER)
    connector = get_or_404(Connector.objects.all(), pk=connector_id)
    trial = _trial(connector)
    with write():
        text = f"Tested the connector {connector.name}: it {'works' if trial.ok else 'does not work'}"
        record(EventKind.CONNECTOR_TESTED, text, by=actor.name, name=connector.name, ok=trial.ok)
    return trial


def _trial(connector: Connector) -> Trial:
    try:
        ok, detail = True, _exercise(connector, Context(Mission(), action_id=f"test_{new_id()}"))
    except (ToolError, OutcomeUnknown) as error:
        ok, detail = False, str(error)
    return Trial(ok, mask(storable(detail), vault.policy())[0][:700])


def _exercise(connector: Connector, context: Context) -> str:
    if connector.kind in SIGNED_KINDS:
        status, _ = webhooks.post_signed(connector, TEST_EVENT, context)
        said = f"Sent a signed test event, and it answered {status}."
        if not 200 <= status < 300:
            raise ToolError(said)
        return said
    if connector.kind == Connector.Kind.SEARCH:
        return f"A search for “weather” gave {_count(search.search(connector, 'weather', context).links, 'result')}."
    if connector.kind == Connector.Kind.AGENT:
        return agents.introduce(connector, context.cancelled)
    mcp.refresh(connector)
    return f"It lists {_count(connector.tools, 'tool')}."


def _count(things: list[str], noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"


def change_tool(actor: Actor, connector_id: str, change: ToolChange) -> Connector:
    actor.require(Role.OWNER)
    with write():
        connector = get_or_404(Connector.objects.select_for_update(), pk=connector_id)
        tool = next((each for each in connector.tools if each["name"] == change.tool), None)
        if tool is None:
            raise NotFound(f"{connector.name} has no such tool. Test it, to list its tools again.")
        if change.digest not in (None, tool["digest"]):
            raise Conflict("Nothing was done: this tool has changed since you saw it. Read it again.")
        tool |= change.model_dump(include={"read_only", "offered"}, exclude_none=True)
        connector.save(update_fields=["tools"])
        name = mcp.tool_name(connector.name, tool["name"])
        state = "switched off" if not tool["offered"] else "read-only" if tool["read_only"] else "external"
        announce(
            EventKind.CONNECTOR_TOOL_MARKED, f"Marked {name} as {state}", actor.name, name=connector.name, tool=name
        )
    return connector
