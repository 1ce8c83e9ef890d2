"""Tells open pages what has just been committed. Best effort: a page that missed something reads the database."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from channels.layers import get_channel_layer
from django.conf import settings

from journal.models import Event

log = logging.getLogger(__name__)

# The web server's loop, once a page has connected to this process.
server_loop: asyncio.AbstractEventLoop | None = None


def group_of(tenant_id: int) -> str:
    return f"tenant.{tenant_id}"


def publish(tenant_id: int, events: Sequence[Event]) -> None:
    brief = [{"id": e.pk, "mission_id": e.mission_id, "seq": e.seq, "kind": e.kind} for e in events]
    send(tenant_id, {"events": brief})


def send(tenant_id: int, payload: dict[str, Any]) -> None:
    """Never waits. The send runs on the loop that owns the layer, as from any other it would arrive seconds late."""
    loop = server_loop or (_own_loop() if settings.REDIS_URL else None)
    if loop and not loop.is_closed():
        asyncio.run_coroutine_threadsafe(_group_send(tenant_id, payload), loop)


async def _group_send(tenant_id: int, payload: dict[str, Any]) -> None:
    try:
        await get_channel_layer().group_send(group_of(tenant_id), {"type": "forward", "payload": payload})
    except Exception as error:
        log.warning("Live update not sent: %s", error)


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="live", daemon=True).start()
    return loop
