"""Talking to an MCP server through the official SDK. Each visit has a session, or a process, of its own."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from foundation.values import storable_json
from missions.tools import remote
from missions.tools.markup import one_line
from missions.tools.registry import Result, ToolError
from tenants.connectors import SECRET_PLACEHOLDER, split_command
from tenants.models import Connector

if TYPE_CHECKING:
    from mcp import Client, StdioServerParameters
    from mcp_types import CallToolResult

MAX_TOOLS = 500
MAX_DESCRIPTION = 1_000
MAX_DEFINITIONS_BYTES = 2_000_000
_WORD = re.compile(r"\w+")

Definition = dict[str, Any]  # name, description, schema, and a digest of all that the server said of the tool


@dataclass(frozen=True)
class Visit:
    definitions: list[Definition]
    result: Result | None = None  # None if no call was made


def list_tools(connector: Connector, cancelled: Callable[[], bool]) -> list[Definition]:
    async def work(exchange: remote.Exchange[Visit]) -> None:
        async with _session(exchange) as client:
            exchange.answer = Visit(await _definitions(client))

    return remote.visit(connector, work, cancelled).definitions


def call_tool(
    connector: Connector, name: str, digest: str, arguments: dict[str, Any], key: str, cancelled: Callable[[], bool]
) -> Visit:
    """Call a tool, but only if the server still defines it as it did when it was approved or marked."""

    async def work(exchange: remote.Exchange[Visit]) -> None:
        async with _session(exchange) as client:
            definitions, result = await _definitions(client), None
            if any(each["digest"] == digest for each in definitions):
                exchange.start_call()
                exchange.attempt.sent = bool(connector.command)  # a pipe is not watched as a connection is
                meta: Any = {"idempotencyKey": key}
                answer = await client.call_tool(name, arguments, meta=meta)
                result = Result(_text(answer), failed=answer.is_error, outside=remote.source(connector))
            exchange.answer = Visit(definitions, result)
            exchange.attempt.restart(5)  # to hang up

    return remote.visit(connector, work, cancelled, _is_refusal)


@asynccontextmanager
async def _session(exchange: remote.Exchange[Visit]) -> AsyncIterator["Client"]:
    from mcp import Client
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    connector = exchange.connector
    async with AsyncExitStack() as stack:
        if connector.command:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
            transport = stdio_client(_program(connector.command, exchange.secret, folder), errors)
            exchange.attempt.sent = True
        else:
            http = await stack.enter_async_context(exchange.client())
            transport = streamable_http_client(connector.url, http_client=http, max_sse_event_size=None)
        try:
            # Results are only shown as text, so their schema, which may refer to other addresses, is not needed.
            client = await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))
        except Exception as error:
            if not connector.command:
                raise
            errors.seek(0)
            output = errors.read(100_000).strip()
            said = "…" * (len(output) > 300) + output[-300:]
            raise ToolError(f"The program did not answer as an MCP server. {said}".strip()) from error
        yield client


def _program(command: str, secret: str, folder: str) -> "StdioServerParameters":
    """The SDK always passes some of our variables on, so `env` takes them away again."""
    from mcp import StdioServerParameters
    from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS

    variables, words = split_command(command)
    unset = [word for name in DEFAULT_INHERITED_ENV_VARS if name not in variables for word in ("-u", name)]
    return StdioServerParameters(
        command=shutil.which("env") or "/usr/bin/env",
        args=[*unset, shutil.which(words[0], path=variables.get("PATH")) or words[0], *words[1:]],
        env={name: value.replace(SECRET_PLACEHOLDER, secret) for name, value in variables.items()},
        cwd=folder,
    )


async def _definitions(client: "Client") -> list[Definition]:
    found: dict[str, Definition] = {}
    cursor, size = None, 0
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            whole = json.dumps(tool.model_dump(mode="json", exclude_none=True, exclude={"meta"}), sort_keys=True)
            size += len(whole)
            definition = {
                "name": tool.name,
                "description": one_line(tool.description or tool.title or "", MAX_DESCRIPTION),
                "schema": tool.input_schema,
                "digest": hashlib.sha256(whole.encode()).hexdigest()[:32],
            }
            if found.setdefault(tool.name, storable_json(definition))["digest"] != definition["digest"]:
                raise ToolError(f"It has two tools named {tool.name[:100]}.")
        if len(found) > MAX_TOOLS or size > MAX_DEFINITIONS_BYTES:
            raise ToolError(f"It has over {MAX_TOOLS} tools, or over {MAX_DEFINITIONS_BYTES // 10**6} MB of them.")
        if not (cursor := page.next_cursor):
            return list(found.values())


def _text(answer: "CallToolResult") -> str:
    pieces = []
    for block in answer.content:
        if block.type == "text":
            pieces.append(block.text)
        elif block.type == "resource_link":
            pieces.append(" ".join(filter(None, [f"{block.name}: {block.uri}", block.description])))
        elif block.type == "resource":
            pieces.append(getattr(block.resource, "text", f"[A binary file, not shown: {block.resource.uri}]"))
        else:
            pieces.append(f"[{block.type.capitalize()}, not shown]")
    # The text should repeat the structured result, but is often just a line about it.
    if answer.structured_content is not None and not _repeats("\n".join(pieces), answer.structured_content):
        pieces.append(json.dumps(answer.structured_content, ensure_ascii=False))
    return "\n".join(pieces) or "The tool returned nothing."


def _repeats(text: str, value: Any) -> bool:
    """Whether the text holds every word and number of a JSON value. Its keys do not count."""

    def leaves(value: Any) -> Iterator[str]:
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from leaves(item)
        elif value is not None:
            yield str(value)

    with suppress(ValueError, RecursionError):
        text = " ".join([text, *leaves(json.loads(text))])  # without JSON's escapes
    return bool(text) and set(_WORD.findall(" ".join(leaves(value)).lower())) <= set(_WORD.findall(text.lower()))


def _is_refusal(error: Exception) -> bool:
    """The SDK also reports an answer that was lost or unreadable as an MCPError, with these codes."""
    from mcp.shared.exceptions import MCPError
    from mcp_types import CONNECTION_CLOSED, INVALID_REQUEST, PARSE_ERROR, REQUEST_TIMEOUT

    lost = (CONNECTION_CLOSED, INVALID_REQUEST, PARSE_ERROR, REQUEST_TIMEOUT)
    return isinstance(error, MCPError) and error.code not in lost
