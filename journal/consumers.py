"""A page's socket. It only speaks, and only says what changed: the page then reads that by HTTP."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qs, urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.http.request import split_domain_port, validate_host

from journal import live
from journal.tail import Tail
from tenants.access import SESSION_TENANT, Actor, actor_for_user
from tenants.switching import FORM_FIELD

RECONNECT = 1012
EVERY_PAGE_FOLLOWS = ("card.", "tenant.halt")


class _OpenSockets:
    """This process listens for news only while it has a socket open."""

    count = 0
    tail: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def one_more(self) -> AsyncIterator[None]:
        self.count += 1
        try:
            live.serve_on(asyncio.get_running_loop())
            if not (settings.REDIS_URL or self.tail):
                tail = await database_sync_to_async(Tail)()
                self.tail = self.tail or asyncio.create_task(tail.follow())
            yield
        finally:
            self.count -= 1
            if not self.count:
                live.serve_on(None)
                if self.tail:
                    self.tail.cancel()
                self.tail = None


open_sockets = _OpenSockets()


class LiveConsumer(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        actor = await _actor(scope) if _from_own_page(scope) else None
        if actor is None:
            await refuse(scope, receive, send)
            return
        asked = parse_qs(scope["query_string"].decode(errors="replace")).get("mission", [""])[0]
        self.mission_id = asked if re.fullmatch(r"[0-9a-f]{23}", asked) else ""
        self.groups = list({live.group_of(actor.tenant.pk), live.group_of(actor.tenant.pk, self.mission_id)})
        async with open_sockets.one_more():
            await super().__call__(scope, receive, send)

    async def connect(self) -> None:
        await self.accept()
        await self.send_json({"catch_up": True})

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Pages send nothing."""

    async def dispatch(self, message: dict[str, Any]) -> None:
        if message["type"] == "forward":  # Channels would visit the database's thread for each message
            await self.forward(message["payload"])
        else:
            await super().dispatch(message)

    async def forward(self, payload: dict[str, Any]) -> None:
        changed = payload.get("changed", {})
        if payload.get("reconnect") or any(kind.startswith("member.") for kind in changed.get("", ())):
            await self.close(RECONNECT)  # whoever may still listen is let in again
            return
        if changed and self.mission_id:
            changed = {mission: kinds for mission, kinds in changed.items() if self._concerns(mission, kinds)}
            if not changed:
                return
            payload = {"changed": changed}
        await self.send_json(payload)

    def _concerns(self, mission_id: str, kinds: list[str]) -> bool:
        return mission_id == self.mission_id or any(kind.startswith(EVERY_PAGE_FOLLOWS) for kind in kinds)


async def refuse(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "websocket.close"})


async def _actor(scope: Any) -> Actor | None:
    """In the tenant that the page names, which need not be the one that its user has switched to since."""
    named = parse_qs(scope["query_string"].decode(errors="replace")).get(FORM_FIELD, [""])[0]
    wanted = int(named) if re.fullmatch(r"[0-9]{1,18}", named) else None
    find = database_sync_to_async(lambda: actor_for_user(scope["user"], wanted or scope["session"].get(SESSION_TENANT)))
    actor: Actor | None = await find()
    return actor if actor and wanted in (None, actor.tenant.pk) else None


def _from_own_page(scope: Any) -> bool:
    """Browsers send cookies with a socket that any site opens, so its origin must be this one, port included."""
    headers = {name: value.decode("latin1").lower() for name, value in scope["headers"]}
    origin, host, public = headers.get(b"origin"), headers.get(b"host", ""), urlsplit(settings.PUBLIC_URL.lower())
    if public.netloc and origin == f"{public.scheme}://{public.netloc}":
        return True
    return origin in (f"http://{host}", f"https://{host}") and validate_host(
        split_domain_port(host)[0], settings.ALLOWED_HOSTS
    )
