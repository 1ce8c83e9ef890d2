"""Leads the makers' asynchronous SDKs through the one guarded connection, on the thread that asked.

The SDKs hold no key. Their headers are not passed on, so nothing from the environment leaves.
"""

from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx
import httpx2
from asgiref.sync import sync_to_async

from missions.brain import connection, hosts
from missions.brain.failures import CHECK_ADDRESS
from missions.brain.hosts import Api
from missions.brain.loose import mapping
from missions.brain.messages import Unavailable
from missions.brain.provider import Brain

_TIMEOUT_SEC = 3600  # only so that no SDK warns: the attempt keeps the time


@dataclass
class Exchange:
    """One metered call."""

    brain: Brain
    accepted: bool = False  # the server has begun a reply
    response: httpx2.Response | None = None

    def send(self, request: httpx.Request | httpx2.Request, body: bytes) -> httpx2.Response:
        if self.accepted:
            raise Unavailable("The reply broke off.", billed=True)  # a second one would have no reservation
        self.close()
        brain, url, headers = self.brain, str(request.url), dict(connection.HEADERS)
        if brain.api == Api.MESSAGES and (betas := request.headers.get("anthropic-beta")):
            headers["anthropic-beta"] = betas
        headers |= hosts.key_headers(brain.api, url, brain.api_key) | {"Accept": "text/event-stream, application/json"}
        http = connection.client(brain.allowed_host)
        response = self.response = http.send(
            http.build_request(request.method, url, headers=headers, content=body), stream=True
        )
        self.accepted = response.is_success
        if self.accepted and "text/event-stream" not in response.headers.get("content-type", ""):
            is_error = "error" in mapping(connection.whole_json(response))
            raise Unavailable(f"The server's answer is not a stream. {CHECK_ADDRESS}", billed=not is_error)
        return response

    def close(self) -> None:
        if self.response:
            self.response.close()


exchange: ContextVar[Exchange] = ContextVar("exchange")


class _Body(httpx2.AsyncByteStream, httpx.AsyncByteStream):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        received = 0
        while (chunk := await sync_to_async(self._next)()) is not None:
            if (received := received + len(chunk)) > connection.MAX_REPLY_BYTES:
                raise Unavailable("The reply does not end.", billed=True)
            yield chunk

    def _next(self) -> bytes | None:
        return next(self._chunks, None)


class _Transport(httpx2.AsyncBaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, response_type: Any) -> None:
        self._response_type = response_type

    async def handle_async_request(self, request: Any) -> Any:
        response = await sync_to_async(exchange.get().send)(request, await request.aread())
        # The body has been decoded already.
        headers = [
            pair for pair in response.headers.raw if pair[0].lower() not in (b"content-encoding", b"content-length")
        ]
        return self._response_type(response.status_code, headers=headers, stream=_Body(response.iter_bytes()))


def client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_Transport(httpx2.Response), timeout=_TIMEOUT_SEC, trust_env=False)


def older_client() -> httpx.AsyncClient:
    """Groq's SDK is still on httpx."""
    return httpx.AsyncClient(transport=_Transport(httpx.Response), timeout=_TIMEOUT_SEC, trust_env=False)
