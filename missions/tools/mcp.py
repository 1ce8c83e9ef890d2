"""The tools of a tenant's MCP servers. Their definitions are stored, so that a turn asks no server for them."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, ClassVar

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import ConfigDict

from foundation.db import write
from foundation.errors import Refused
from foundation.event_kinds import EventKind
from foundation.guardrails import mask_data
from missions.tools import mcp_session, remote
from missions.tools.json_schema import violations
from missions.tools.mcp_session import Definition
from missions.tools.registry import Context, Effect, OutcomeUnknown, Preview, Result, Tool, ToolError, register_source
from tenants import vault
from tenants.models import Connector
from tenants.prepared import prepared
from tenants.signals import announce

LIST_AGAIN_AFTER = timedelta(hours=1)
# Every request to a model carries the definitions. Past this size, a server's further tools start switched off.
OFFERED_BYTES = 24_000
_LONGEST_NAME = 64


class McpTool(Tool):
    """Its arguments are whatever the server's schema says, and not fields."""

    model_config = ConfigDict(extra="allow", defer_build=True)
    reaches_outside = True
    names_its_sources = True

    server_id: ClassVar[str]
    server_name: ClassVar[str]
    definition: ClassVar[Definition]

    @classmethod
    def description(cls, context: Context) -> str:
        return str(cls.definition["description"])

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        schema = {"type": "object", "properties": {}} | cls.definition["schema"]
        return {key: value for key, value in schema.items() if key not in ("title", "$schema")}

    def title(self) -> str:
        return f"Call {self.name.removeprefix(f'{self.server_name}__')} on {self.server_name}"

    def check(self, context: Context) -> None:
        if found := violations(self.definition["schema"], self.model_extra or {}):
            raise ToolError(f"Wrong arguments. {' '.join(found)}")

    def preview(self, context: Context) -> Preview:
        arguments = json.dumps(self.model_extra, indent=2, ensure_ascii=False)
        return Preview("json", arguments, self.server_id + self.definition["digest"])

    def run(self, context: Context) -> Result:
        known = self.definition
        connector = Connector.objects.filter(pk=self.server_id).first()
        if connector and known in connector.tools:  # else an owner changed it a moment ago
            try:
                visit = mcp_session.call_tool(
                    connector,
                    known["name"],
                    known["digest"],
                    self.model_extra or {},
                    context.action_id,
                    context.cancelled,
                )
            except OutcomeUnknown as error:
                if known["read_only"]:
                    raise ToolError(str(error), outside=remote.source(connector)) from None
                raise
            context.tools_changed |= store(connector, visit.definitions)
            if visit.result:
                return visit.result
        context.tools_changed = True
        raise ToolError(f"Not run: {self.name} has just changed. If it is still there and still fits, call it again.")


def tool_name(connector_name: str, name: str) -> str:
    """CONNECTOR__TOOL, in the letters and the length that every provider takes."""
    wanted = f"{connector_name}__{name}"
    fit = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:_LONGEST_NAME]
    return fit if fit == wanted else f"{fit[: _LONGEST_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@register_source
def _stored_tools(context: Context) -> Iterator[type[Tool]]:
    for connector in context.connectors:
        for definition in connector.tools:
            if definition["offered"]:
                yield _tool_class(connector.id, connector.name, json.dumps(definition))


@lru_cache(maxsize=2048)
def _tool_class(server_id: str, server_name: str, stored: str) -> type[Tool]:
    known = json.loads(stored)

    class ServerTool(McpTool):
        name = tool_name(server_name, known["name"])
        effect = Effect.FETCH if known["read_only"] else Effect.EXTERNAL
        definition = known

    ServerTool.server_id, ServerTool.server_name = server_id, server_name
    return ServerTool


def refresh(connector: Connector, cancelled: Callable[[], bool] = lambda: False) -> bool:
    return store(connector, mcp_session.list_tools(connector, cancelled))


def refresh_stale(cancelled: Callable[[], bool]) -> bool:
    """As a mission starts. So a server that was down when it was added needs no further step."""
    changed = False
    for connector in _listed_before(timezone.now() - LIST_AGAIN_AFTER):
        with suppress(ToolError, Refused):
            changed |= refresh(connector, cancelled)
    return changed


@prepared
def _listed_before(moment: datetime) -> QuerySet[Connector]:
    return Connector.objects.filter(Q(listed_at=None) | Q(listed_at__lt=moment), kind=Connector.Kind.MCP)


def store(connector: Connector, definitions: list[Definition]) -> bool:
    """Keep what a server has just listed, and say whether it differs. A changed tool loses its read-only mark."""
    policy = vault.policy()
    with write():
        row = Connector.objects.select_for_update().filter(pk=connector.pk).first()
        if row is None:
            return True
        before = {tool["name"]: tool for tool in row.tools}
        changed = {tool["digest"] for tool in row.tools} != {each["digest"] for each in definitions}
        if changed:
            row.tools = _with_marks(mask_data(definitions, policy)[0], before)
            marked = {tool["name"] for tool in row.tools if tool["read_only"]}
            unmarked = [name for name, tool in before.items() if tool["read_only"] and name not in marked]
            text = f"The MCP server {row.name} now lists {len(row.tools)} tool{'s' * (len(row.tools) != 1)}"
            text += f". Changed, and so no longer read-only: {', '.join(unmarked)}" if unmarked else ""
            announce(EventKind.CONNECTOR_TOOLS_CHANGED, text, "the server", name=row.name, unmarked=unmarked)
        row.listed_at = timezone.now()
        row.save(update_fields=["tools", "listed_at"])
    connector.tools, connector.listed_at = row.tools, row.listed_at
    return changed


def _with_marks(definitions: list[Definition], before: dict[str, Definition]) -> list[Definition]:
    tools, room = [], OFFERED_BYTES
    for definition in sorted(definitions, key=lambda each: each["name"] not in before):
        old, size = before.get(definition["name"]), len(json.dumps(definition))
        offered = old["offered"] if old else size <= room
        room -= size if offered else 0
        read_only = bool(old and old["read_only"] and old["digest"] == definition["digest"])
        tools.append(definition | {"offered": offered, "read_only": read_only})
    return tools
