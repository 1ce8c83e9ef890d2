"""Tells open pages what has just been committed. Best effort: a page that missed something reads the database."""

import asyncio
import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from channels.layers import get_channel_layer
from django.conf import settings

from journal.models import Event

log = logging.getLogger(__name__)

GATHER_SEC = 0.05
LAST_BATCH_SEC = 0.4

# The web server's loop, while a page is connected to this process.
server_loop: asyncio.AbstractEventLoop | None = None
# For each tenant that has just been told something: the kinds of event since then, by mission.
_gathered: dict[int, dict[str, set[str]]] = {}
# The latest events that this process has told its own pages of.
told: deque[int] = deque(maxlen=5000)
_sending: set[asyncio.Task[None]] = set()


def group_of(tenant_id: int, mission_id: str = "") -> str:
    return f"tenant.{tenant_id}.{mission_id}"


def publish(tenant_id: int, events: Sequence[Event]) -> None:
    if server_loop:
        told.extend([event.pk for event in events])
    _on_loop(gather, tenant_id, [(event.mission_id, event.kind) for event in events])


def send(tenant_id: int, payload: dict[str, Any]) -> None:
    """A model's text goes to its mission's pages alone, and anything else to all of the tenant's."""
    _on_loop(_send, group_of(tenant_id, payload.get("writing", {}).get("mission_id", "")), payload)


def check_sockets_again(request: Any, **_: object) -> None:
    """After a sign-out the tenant's pages connect anew, which those of the ended session can't."""
    if actor := getattr(request, "actor", None):
        send(actor.tenant.pk, {"reconnect": True})


def serve_on(loop: asyncio.AbstractEventLoop | None) -> None:
    global server_loop
    if loop is not server_loop and not settings.REDIS_URL:
        _gathered.clear()
        told.clear()
    server_loop = loop


def gather(tenant_id: int, events: Iterable[tuple[str, str]]) -> None:
    """The first news goes out at once and the rest in batches, so many missions cost a page no more than one does."""
    was_quiet = tenant_id not in _gathered
    changed = _gathered.setdefault(tenant_id, {})
    for mission_id, kind in events:
        changed.setdefault(mission_id, set()).add(kind)
    if was_quiet:
        _flush(tenant_id)


def _flush(tenant_id: int) -> None:
    if changed := _gathered.pop(tenant_id, None):
        _gathered[tenant_id] = {}
        _send(group_of(tenant_id), {"changed": {mission: sorted(kinds) for mission, kinds in changed.items()}})
        asyncio.get_running_loop().call_later(GATHER_SEC, _flush, tenant_id)


def _on_loop(function: Callable[..., None], *arguments: Any) -> None:
    """Never waits. The in-memory layer is used from the server's loop, as from any other it would be seconds late."""
    loop = _own_loop() if settings.REDIS_URL else server_loop
    if loop and not loop.is_closed():
        loop.call_soon_threadsafe(function, *arguments)


def _send(group: str, payload: dict[str, Any]) -> None:
    task = asyncio.create_task(_group_send(group, payload))
    _sending.add(task)
    task.add_done_callback(_sending.discard)


async def _group_send(group: str, payload: dict[str, Any]) -> None:
    try:
        await get_channel_layer().group_send(group, {"type": "forward", "payload": payload})
    except Exception as error:
        log.warning("Live update not sent: %s", error)


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="live", daemon=True).start()
    atexit.register(time.sleep, LAST_BATCH_SEC)  # for a command's last batch
    return loop
