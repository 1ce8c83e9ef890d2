"""HTTP clients for every outbound request: guarded, interruptible, and able to say whether anything was sent."""

import math
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpcore2
import httpx2

from tenants.addresses import permitted_addresses

CONNECT_TIMEOUT_SEC = 10
CHECK_EVERY_SEC = 0.25
# A gateway that answers these did pass the request on, and got no answer itself.
GATEWAY_GAVE_UP = (502, 504, 524)


class Cancelled(Exception):
    """The request was given up, because its mission was stopped or its worker is."""


@dataclass
class Attempt:
    deadline: float
    cancelled: Callable[[], bool]
    silent_sec: float = math.inf  # how long a server may send nothing
    sent: bool = False
    status: int = 0  # of the last answer to an asynchronous client

    def restart(self, timeout_sec: float) -> None:
        self.deadline, self.sent = time.monotonic() + timeout_sec, False

    def check(self) -> None:
        if self.cancelled():
            raise Cancelled
        if time.monotonic() > self.deadline:
            raise httpcore2.ReadTimeout("It took too long.")


_attempt: ContextVar[Attempt] = ContextVar("attempt")


@contextmanager
def attempt(
    timeout_sec: float, cancelled: Callable[[], bool] = lambda: False, silent_sec: float = math.inf
) -> Iterator[Attempt]:
    """Requests are made inside this. The time limit is for the whole of them, so a trickle can't outlast it."""
    current = Attempt(time.monotonic() + timeout_sec, cancelled, silent_sec)
    token = _attempt.set(current)
    try:
        yield current
    finally:
        _attempt.reset(token)


class _WatchedStream(httpcore2.NetworkStream):
    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream
        self._unsent: list[bytes] = []

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        current = _attempt.get()
        if self._unsent:
            self._send(current)
        silent_until = time.monotonic() + current.silent_sec
        while time.monotonic() < silent_until:
            current.check()
            with suppress(httpcore2.ReadTimeout):
                return self._stream.read(max_bytes, CHECK_EVERY_SEC)
        raise httpcore2.ReadTimeout(f"The server sent nothing for {current.silent_sec:.0f} seconds.")

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """Kept until the answer is wanted, so that a request's head and body leave together."""
        self._unsent.append(buffer)

    def _send(self, current: Attempt) -> None:
        """On the socket itself, as the stream's own write can't go on after a timeout, and so can't look for Stop."""
        rest, self._unsent = memoryview(b"".join(self._unsent)), []
        sock = self._stream.get_extra_info("socket")
        with suppress(OSError):  # a server that refuses early may have said why
            sock.settimeout(CHECK_EVERY_SEC)
            while rest:
                current.check()
                current.sent = True
                with suppress(TimeoutError):
                    rest = rest[sock.send(rest) :]

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        return _WatchedStream(self._stream.start_tls(ssl_context, server_hostname, timeout))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


def addresses_for(host: str, port: int, also_allowed: str) -> list[str]:
    try:
        return permitted_addresses(host, port, also_allowed)
    except OSError as error:
        raise httpcore2.ConnectError(f"{host} could not be looked up ({error}).") from error


class _GuardedBackend(httpcore2.SyncBackend):
    """Every connection is made here, those of redirects too."""

    def __init__(self, also_allowed: str) -> None:
        self._also_allowed = also_allowed

    def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> httpcore2.NetworkStream:
        *first, last = addresses_for(host, port, self._also_allowed)
        for address in first:
            try:
                return _WatchedStream(super().connect_tcp(address, port, *args, **kwargs))
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                continue
        return _WatchedStream(super().connect_tcp(last, port, *args, **kwargs))


@cache
def tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def client(also_allowed: str = "", *, keep_alive: bool = False) -> httpx2.Client:
    """A client for public addresses, AUTONOMY_PRIVATE_HOSTS and the one `host:port` in `also_allowed`.

    Without `keep_alive` each request has a new connection, so a stale one is never mistaken for a lost answer.
    """
    transport = httpx2.HTTPTransport(verify=tls())
    # The transport takes no network back end, so its pool is replaced by one that does.
    transport._pool = httpcore2.ConnectionPool(
        ssl_context=tls(),
        max_connections=None,
        max_keepalive_connections=16 if keep_alive else 0,
        keepalive_expiry=4,
        network_backend=_GuardedBackend(also_allowed),
    )
    return httpx2.Client(transport=transport, **client_options())


def client_options() -> dict[str, Any]:
    """No proxy from the environment, which would connect past the guard, and no cookies."""
    return {
        "trust_env": False,
        "timeout": httpx2.Timeout(60, connect=CONNECT_TIMEOUT_SEC),
        "cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[])),
    }


def cause(error: Exception) -> str:
    """Why a request failed, as a sentence."""
    if isinstance(error, Cancelled):
        return "It was interrupted."
    if isinstance(error, httpx2.ReadError | httpx2.WriteError | httpx2.RemoteProtocolError):
        return "The connection broke off before a whole answer came."
    said = str(error) or type(error).__name__
    return f"{said[:500].rstrip('.')}{' [cut]' * (len(said) > 500)}."


def read_at_most(response: httpx2.Response, limit: int) -> tuple[bytes, bool]:
    """A streamed response's body up to a size, and whether there was more."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limit:
            return bytes(body[:limit]), True
    return bytes(body), False
