"""The guard and the limits of `outbound`, for libraries that only work asynchronously."""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import httpcore2
import httpx2

from tenants.outbound import CHECK_EVERY_SEC, Attempt, addresses_for, client_options, tls

MAX_ANSWER_BYTES = 16_000_000


def run(work: Callable[[], Awaitable[None]], attempt: Attempt) -> None:
    """Run it on an event loop of its own, until it ends or the attempt does. It must not use the database."""

    async def watch() -> None:
        while True:
            attempt.check()
            await anyio.sleep(CHECK_EVERY_SEC)

    async def main() -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            await work()
            tasks.cancel_scope.cancel()

    try:
        anyio.run(main)
    except ExceptionGroup as group:
        first: Exception = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__


class _WatchedStream(httpcore2.AsyncNetworkStream):
    def __init__(self, stream: httpcore2.AsyncNetworkStream, attempt: Attempt) -> None:
        self._stream, self._attempt, self._received = stream, attempt, 0

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        data = await self._stream.read(max_bytes)
        self._received += len(data)
        if self._received > MAX_ANSWER_BYTES:
            raise httpcore2.ReadError(f"The answer is too large: the limit is {MAX_ANSWER_BYTES // 10**6} MB.")
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._attempt.sent = True
        await self._stream.write(buffer, timeout)

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def start_tls(self, *args: Any, **kwargs: Any) -> httpcore2.AsyncNetworkStream:
        return _WatchedStream(await self._stream.start_tls(*args, **kwargs), self._attempt)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class _GuardedBackend(httpcore2.AsyncNetworkBackend):
    def __init__(self, also_allowed: str, attempt: Attempt) -> None:
        self._also_allowed, self._attempt = also_allowed, attempt

    async def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> httpcore2.AsyncNetworkStream:
        found = await anyio.to_thread.run_sync(addresses_for, host, port, self._also_allowed, abandon_on_cancel=True)
        connect = httpcore2.AnyIOBackend().connect_tcp
        for address in found[:-1]:
            try:
                return _WatchedStream(await connect(address, port, *args, **kwargs), self._attempt)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                continue
        return _WatchedStream(await connect(found[-1], port, *args, **kwargs), self._attempt)


def client(attempt: Attempt, also_allowed: str = "", bearer: str = "") -> httpx2.AsyncClient:
    """Each request has a new connection, whose size is limited. Compressed answers would get past that limit."""

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST" or not attempt.status:  # a GET may be a stream in the background
            attempt.status = response.status_code
        if response.headers.get("content-encoding", "").lower() not in ("", "identity"):
            raise httpx2.DecodingError("The answer is compressed, though it was asked not to be.")

    transport = httpx2.AsyncHTTPTransport(verify=tls())
    transport._pool = httpcore2.AsyncConnectionPool(
        ssl_context=tls(), max_keepalive_connections=0, network_backend=_GuardedBackend(also_allowed, attempt)
    )
    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {bearer}"} if bearer else {})
    return httpx2.AsyncClient(
        transport=transport, headers=headers, event_hooks={"response": [note]}, **client_options()
    )
