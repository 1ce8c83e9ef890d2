import gc
import json
import signal
import socket
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from autonomy_site.management.base import BAD_USAGE, AutonomyCommand
from foundation.db import return_connection
from foundation.values import parse
from missions.brain.provider import Unusable
from missions.loop.advance import advance
from missions.loop.worker.lease import this_process
from missions.loop.worker.pool import Pool
from nightshift.health import instance, lost_secrets
from nightshift.health.process import serving
from nightshift.ticks.config import TenantConfig, apply_config, change_ticks, keeping_what_was_written
from tenants.accounts import find_tenant, local_actor, setup_code
from tenants.notifications import links
from tenants.scoping import in_tenant

if TYPE_CHECKING:
    import uvicorn

MAX_HEADER_BYTES = MAX_SOCKET_MESSAGE_BYTES = 64 * 1024
EVERY_ADDRESS = ("0.0.0.0", "::")


class Command(AutonomyCommand):
    help = "Serve the pages, the API and the sockets. Without REDIS_URL, also run the missions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--config", type=Path, metavar="FILE", help="A JSON autonomy config for the default tenant."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        import uvicorn

        listener = _listen(options["host"], options["port"])
        _announce_address(options["host"], listener.getsockname()[1])
        if options["config"]:
            _apply(options["config"], self.stderr.write)
        config = uvicorn.Config(
            "autonomy_site.asgi:application",
            lifespan="off",
            log_config=None,
            timeout_graceful_shutdown=2,
            ws_per_message_deflate=False,  # the messages are tiny, and each socket would compress its own copy
            http="h11",  # the other parser keeps headers of any size in memory
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
            ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        )
        config.load()
        self.stdout.write(f"Autonomy is at {settings.PUBLIC_URL}/ with its data in {settings.DATA_DIR}")
        for found in instance.ignored_database():
            self.stdout.write(f"{found.detail} {found.fix}")
        if code := setup_code():
            self.stdout.write(f"Open this link to create the first owner:\n{settings.PUBLIC_URL}/setup/{code}/")
        self.stdout.flush()
        for line in lost_secrets.of_every_tenant():
            self.stderr.write(line)
        return_connection()

        pool = None if settings.REDIS_URL else Pool(settings.THREADS, advance)
        server = _draining_server(config)
        for signal_number in (signal.SIGINT, signal.SIGTERM):  # for the moments before and after uvicorn listens
            signal.signal(signal_number, server.handle_exit)
        # SQLite's one writer waits this long for busy threads after each statement, and the sockets after each message.
        sys.setswitchinterval(0.0005)  # the default is 5 ms
        import_module(settings.ROOT_URLCONF)  # Django would load the views and the API only at the first request
        gc.freeze()  # a full collection stops every thread, and can skip all that is loaded now
        with serving():
            if pool:
                pool.start()
            try:
                server.run([listener])
            finally:
                if pool:
                    pool.stop()


def _draining_server(config: "uvicorn.Config") -> "uvicorn.Server":
    import uvicorn

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            this_process.shut_down()  # missions wind down while the last requests are answered
            super().handle_exit(sig, frame)

    return Server(config)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise CommandError(f"Can't listen on {host}:{port}: {error}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce_address(host: str, port: int) -> None:
    """Without AUTONOMY_PUBLIC_URL, links and allowed hosts follow the bound address."""
    name = "127.0.0.1" if host in EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append("*" if host in EVERY_ADDRESS and not settings.PUBLIC_URL else name)
    settings.PUBLIC_URL = settings.PUBLIC_URL or f"http://{name}:{port}"
    links.remember(settings.PUBLIC_URL)


def _apply(file: Path, say: Callable[[str], object]) -> None:
    try:
        values = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise CommandError(f"{file} can't be read as JSON: {error}", returncode=BAD_USAGE) from None
    tenant = find_tenant()
    with in_tenant(tenant):
        actor, config = local_actor(tenant), keeping_what_was_written(parse(TenantConfig, values))
        try:
            apply_config(actor, config, allow_private=True)
        except Unusable as error:
            if error.field != "api_key":
                raise
            # The page that takes a lost key again needs the server.
            change_ticks(actor, config)
            say(f"The model in {file} was not applied. {error}")
