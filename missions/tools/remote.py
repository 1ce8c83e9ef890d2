"""What calls to MCP servers and to remote agents share: running one, and telling what its failure means."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from foundation.db import return_connection
from missions.tools.registry import OutcomeUnknown, ToolError
from tenants import vault
from tenants.models import Connector

if TYPE_CHECKING:
    from httpx2 import AsyncClient

    from tenants.outbound import Attempt

CONNECT_TIMEOUT_SEC = 20  # for all that comes before the call itself: a handshake, a list of tools, an agent's card
CALL_TIMEOUT_SEC = 300

AnswerT = TypeVar("AnswerT")


@dataclass
class Exchange(Generic[AnswerT]):
    """One visit to a server. It is handed to code that runs on an event loop, and so can't read the database."""

    connector: Connector
    secret: str
    attempt: "Attempt"
    calling: bool = False
    accepted: bool = False  # the server has taken the call, so no later error means that it was refused
    answer: AnswerT | None = None  # kept here, so that a failure while hanging up can't lose it

    def client(self) -> "AsyncClient":
        from tenants import outbound_async

        return outbound_async.client(self.attempt, self.connector.allowed_host, self.secret)

    def start_call(self) -> None:
        """What was sent before this changed nothing."""
        self.calling = True
        self.attempt.restart(CALL_TIMEOUT_SEC)


def source(connector: Connector) -> str:
    return f"the {'MCP server' if connector.kind == Connector.Kind.MCP else 'agent'} {connector.name}"


def visit(
    connector: Connector,
    work: Callable[[Exchange[AnswerT]], Awaitable[None]],
    cancelled: Callable[[], bool],
    is_refusal: Callable[[Exception], bool] = lambda error: False,
) -> AnswerT:
    """The answer that `work` leaves. `is_refusal` tells the errors that are the server's own answer to the call."""
    from tenants import outbound, outbound_async

    secret = vault.reveal(connector.secret_name)
    return_connection()
    with outbound.attempt(CONNECT_TIMEOUT_SEC, cancelled) as attempt:
        exchange: Exchange[AnswerT] = Exchange(connector, secret, attempt)
        try:
            outbound_async.run(lambda: work(exchange), attempt)
        except Exception as error:  # the SDKs raise all sorts of errors on what a server sends
            if exchange.answer is None:
                raise _failure(exchange, error, is_refusal(error)) from None
    assert exchange.answer is not None
    return exchange.answer


def _failure(exchange: Exchange[AnswerT], error: Exception, refused: bool) -> Exception:
    from tenants import outbound

    attempt, name = exchange.attempt, exchange.connector.name
    cause = outbound.cause(error)
    if attempt.status in (401, 403):
        cause = f"It answered {attempt.status}. Check the connector's secret."
    elif attempt.status >= 300:
        cause = f"It answered {attempt.status}. {cause}"
    # An error may quote the server, if there was one.
    outside = source(exchange.connector) if attempt.status or (attempt.sent and exchange.connector.command) else ""
    if not exchange.accepted:
        if not (exchange.calling and attempt.sent):
            return ToolError(f"Nothing was sent to {name}. {cause}", outside=outside)
        if (refused or attempt.status >= 300) and attempt.status not in outbound.GATEWAY_GAVE_UP:
            return ToolError(f"{name} answered with an error. {cause}", outside=outside)
    return OutcomeUnknown(f"The request was sent, but no result came. {cause}")
