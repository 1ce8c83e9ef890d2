"""Sockets go to Channels. HTTP goes to Django on a pool of threads, where bodies stream both ways."""

import asyncio
import json
from functools import lru_cache
from typing import Any, cast

from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.utils.module_loading import import_string

MAX_REQUEST_BYTES = 256 * 2**20
HTTP_THREADS = 64
REFRESH_AFTER_SEC, REFRESH_TURN_SEC = 0.03, 0.05

_django = WSGIMiddleware(cast(Any, get_wsgi_application()), workers=HTTP_THREADS)


async def _http(scope: Any, receive: Any, send: Any) -> None:
    headers = dict(scope["headers"])
    if b"transfer-encoding" in headers:  # Django would take such a body to be empty
        await _refuse(send, 411, "Send the body with a Content-Length.")
    elif int(headers.get(b"content-length", 0)) > MAX_REQUEST_BYTES:
        await _refuse(send, 413, f"A request can be at most {MAX_REQUEST_BYTES >> 20} MB.")
    else:
        if settings.SECURE_SSL_REDIRECT:
            # Only a proxy's word that the client used HTTP leads to a redirect. If silence did too, a proxy that
            # sends no such header would loop, and scripts on this machine could not use the bound address.
            scope["scheme"] = "http" if headers.get(b"x-forwarded-proto") == b"http" else "https"
        await (_in_turn if b"x-refresh" in headers else _django)(scope, receive, send)


async def _in_turn(scope: Any, receive: Any, send: Any) -> None:
    """One event can make every open page refresh. All at once, they would crowd out missions and people's clicks."""
    await asyncio.sleep(REFRESH_AFTER_SEC)  # what caused it, such as an approval, has its next step to take first
    async with _turns(asyncio.get_running_loop()):
        answering = asyncio.ensure_future(_django(scope, receive, send))
        await asyncio.wait([answering], timeout=REFRESH_TURN_SEC)  # a slow one goes on beside the next
    await answering


@lru_cache(maxsize=1)
def _turns(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()


async def _refuse(send: Any, status: int, detail: str) -> None:
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": json.dumps({"detail": detail}).encode()})


# The sockets need the models, which can't be imported until Django is set up, above.
application = ProtocolTypeRouter({"http": _http, "websocket": import_string("autonomy_site.sockets.router")})
