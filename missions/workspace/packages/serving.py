"""HTTP and HTTPS on the sandbox's one port. It starts no thread, and loads no client, until a command connects."""

import io
import logging
import shutil
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from missions.workspace.packages.certificates import identity_for
from missions.workspace.packages.listing import Package, Refusal
from missions.workspace.packages.mirrors import upstream_of

if TYPE_CHECKING:
    from missions.workspace.packages.gateway import Gateway

log = logging.getLogger(__name__)

PUBLIC_HOSTS = ("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "registry.yarnpkg.com")
MAX_CONNECTIONS = 128
MAX_PROBLEMS = 3
_IDLE_SEC = 120
_TLS_HANDSHAKE = b"\x16"


def answered_hosts() -> tuple[str, ...]:
    """With the administrator's index, which a project's own settings and its uv.lock may name."""
    index = urlsplit(upstream_of("pypi"))
    has_name = index.scheme == "https" and index.port is None and (index.hostname or "0")[-1].isalpha()
    return tuple(dict.fromkeys([*PUBLIC_HOSTS, *[(index.hostname or "").encode("idna").decode()] * has_name]))


class Server:
    """Of one command."""

    def __init__(self, before_first_answer: Callable[[], None]) -> None:
        self.hosts = answered_hosts()
        self.identity = identity_for(self.hosts)
        self.problems: list[str] = []  # pip shows none of them
        self.was_used = False
        self._before_first_answer = before_first_answer
        self._places = threading.Semaphore(MAX_CONNECTIONS)

    @cached_property
    def gateway(self) -> "Gateway":
        from missions.workspace.packages.gateway import Gateway

        self.was_used = True
        return Gateway(self.hosts, self._before_first_answer)

    @property
    def downloaded(self) -> set[Package]:
        return set(self.gateway.downloaded) if self.was_used else set()

    def take(self, connection: socket.socket) -> None:
        if self._places.acquire(blocking=False):
            threading.Thread(target=self._serve, args=(connection, self.gateway), name="gateway", daemon=True).start()
        else:
            connection.close()

    def close(self) -> None:
        """The command's processes are gone by now, so each connection ends by itself."""
        if self.was_used:
            self.gateway.close()

    def _serve(self, connection: socket.socket, gateway: "Gateway") -> None:
        try:
            with suppress(OSError):
                connection.settimeout(_IDLE_SEC)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
                    connection = self.identity.context.wrap_socket(connection, server_side=True)
                _Handler(connection, gateway, self.problems)
        except Exception:
            log.exception("The package gateway broke")
        finally:
            connection.close()
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket.socket, gateway: "Gateway", problems: list[str]) -> None:
        self._gateway, self._problems = gateway, problems
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        # A body is never read, so nothing can follow it.
        self.close_connection |= "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        host = self.headers.get("Host", "").partition(":")[0].lower()
        try:
            self._send(200, *self._gateway.answer(host, self.path, self.headers.get("Accept", "")))
        except Refusal as refusal:
            if refusal.status != 404 and str(refusal) not in self._problems and len(self._problems) < MAX_PROBLEMS:
                self._problems.append(str(refusal))
            self._refuse(refusal)

    do_HEAD = do_GET

    def _turn_down(self) -> None:
        self.close_connection = True
        self._refuse(Refusal(405, "The package gateway only answers GET and HEAD. Nothing can be sent through it."))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = _turn_down

    def _refuse(self, refusal: Refusal) -> None:
        self._send(refusal.status, io.BytesIO(f"{refusal}\n".encode()), "text/plain; charset=utf-8")

    def _send(self, status: int, content: IO[bytes], content_type: str) -> None:
        with content:
            self.send_response_only(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(content.seek(0, io.SEEK_END)))
            if self.close_connection:
                self.send_header("Connection", "close")
            self.end_headers()
            if self.command != "HEAD":
                content.seek(0)
                shutil.copyfileobj(content, self.wfile, 2**18)

    def log_message(self, format: str, *args: Any) -> None:
        """A command must not be able to write to the log."""
