"""Remote agents, over A2A."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field

from missions.tools import remote
from missions.tools.registry import Context, Preview, Result, ToolError, register
from missions.tools.webhooks import ConnectorTool
from tenants.addresses import endpoint
from tenants.models import Connector

if TYPE_CHECKING:
    from a2a.types import AgentCard, Part, Task
    from httpx2 import AsyncClient

_BINDINGS = ["JSONRPC", "HTTP+JSON"]  # gRPC is left out: its connections would not pass the address guard
_LONGEST_PAUSE_SEC = 5


@register
class InvokeAgent(ConnectorTool):
    """Give a remote agent a task, and get its answer."""

    name = "invoke_agent"
    connector_kind = Connector.Kind.AGENT

    message: str = Field(min_length=1)

    def title(self) -> str:
        return f"Ask the agent {self.connector}"

    def preview(self, context: Context) -> Preview:
        return Preview("text", self.message, self.find(context).id)

    def run(self, context: Context) -> Result:
        send = partial(_send, self.message, context.action_id)
        answer: Result = remote.visit(self.find(context), send, context.cancelled, _is_refusal)
        return answer


def introduce(connector: Connector, cancelled: Callable[[], bool]) -> str:
    """Read the agent's card, and check that the address in it may be reached. No message is sent."""
    from anyio.to_thread import run_sync

    from tenants.outbound import addresses_for

    async def read(exchange: remote.Exchange[str]) -> None:
        async with exchange.client() as http:
            card = await _card(http, connector.url)
        address = card.supported_interfaces[0].url
        await run_sync(addresses_for, *endpoint(address), connector.allowed_host, abandon_on_cancel=True)
        skills = ", ".join(skill.name for skill in card.skills)
        exchange.answer = f"Found the agent “{card.name}”." + (f" Its skills: {skills}." if skills else "")

    return remote.visit(connector, read, cancelled)


async def _card(http: "AsyncClient", url: str) -> "AgentCard":
    """The card at an agent's address, or at the card's own, with only the interfaces that can be used."""
    from a2a.client import A2ACardResolver

    is_card = urlsplit(url).path.endswith(".json")
    card = await (A2ACardResolver(http, url, "") if is_card else A2ACardResolver(http, url)).get_agent_card()
    schemes = ("https", urlsplit(url).scheme)  # a card can't move the secret and the message off HTTPS
    usable = [
        each
        for each in card.supported_interfaces
        if each.protocol_binding in _BINDINGS and urlsplit(each.url).scheme in schemes
    ]
    if not usable:
        raise ToolError(f"Its card names no {urlsplit(url).scheme} address for JSON-RPC or HTTP+JSON.")
    del card.supported_interfaces[:]
    card.supported_interfaces.extend(usable)
    return card


async def _send(text: str, message_id: str, exchange: remote.Exchange[Result]) -> None:
    import anyio
    from a2a.client import ClientConfig, ClientFactory
    from a2a.types import GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState

    source = remote.source(exchange.connector)
    request = SendMessageRequest(message=Message(message_id=message_id, role=Role.ROLE_USER, parts=[Part(text=text)]))
    async with exchange.client() as http:
        config = ClientConfig(streaming=False, httpx_client=http, supported_protocol_bindings=_BINDINGS)
        agent = ClientFactory(config).create(await _card(http, exchange.connector.url))
        exchange.start_call()
        (reply,) = [each async for each in agent.send_message(request)]
        exchange.accepted = True
        if reply.HasField("message"):
            exchange.answer = Result(_text(reply.message.parts) or "The answer is empty.", outside=source)
            return
        task, pause = reply.task, 0.1
        while task.status.state in (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING):
            await anyio.sleep(pause)
            task, pause = await agent.get_task(GetTaskRequest(id=task.id)), min(pause * 2, _LONGEST_PAUSE_SEC)
        exchange.answer = _ending(task, source)


def _ending(task: "Task", source: str) -> Result:
    from a2a.types import Role, TaskState

    parts = [*(part for artifact in task.artifacts for part in artifact.parts), *task.status.message.parts]
    said = [message for message in task.history if message.role == Role.ROLE_AGENT]
    text = _text(parts or [part for message in said for part in message.parts])
    if task.status.state == TaskState.TASK_STATE_COMPLETED:
        return Result(text or "The agent completed the task, and said nothing.", outside=source)
    if task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
        how = "The agent needs to know more. Send the whole task again, with the answer."
    else:
        how = f"The task ended as: {TaskState.Name(task.status.state).removeprefix('TASK_STATE_').lower()}."
    return Result(f"{how} {text}".strip(), failed=True, outside=source)


def _text(parts: Iterable["Part"]) -> str:
    from a2a.helpers import get_data_parts

    def shown(part: "Part") -> str:
        if part.HasField("data"):
            return json.dumps(get_data_parts([part])[0], ensure_ascii=False)
        if part.HasField("raw"):
            return f"[A file, not shown: {part.filename or part.media_type}]"
        return part.text or part.url

    return "\n".join(map(shown, parts)).strip()


def _is_refusal(error: Exception) -> bool:
    """The SDK's errors for a broken connection or an unreadable answer have a cause. An agent's own have none."""
    from a2a.utils.errors import A2AError

    return isinstance(error, A2AError) and error.__cause__ is None
