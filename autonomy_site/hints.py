"""Sends hints to Celery from a thread of their own, so that a slow or dead broker holds up no request."""

import logging
import queue
import threading
from contextlib import suppress
from functools import cache

log = logging.getLogger(__name__)

# Hints are all alike, so more of them would say nothing new.
MOST_WAITING = 64

_waiting: queue.Queue[None] = queue.Queue(MOST_WAITING)


def send_soon() -> None:
    with suppress(queue.Full):
        _waiting.put_nowait(None)
    with suppress(RuntimeError):  # the process is ending, and the sweep will find the work
        _start_sender()


@cache
def _start_sender() -> None:
    threading.Thread(target=_send, name="hints", daemon=True).start()


def _send() -> None:
    from autonomy_site.celery import advance_next

    while True:
        _waiting.get()
        try:
            advance_next.apply_async()
        except Exception as error:
            log.warning("The broker can't be reached, so the sweep will find this work later: %s", error)
