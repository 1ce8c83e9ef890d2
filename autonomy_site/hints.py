"""Sends hints to Celery from a thread of their own, so that a slow or dead broker holds up no request."""

import logging
from concurrent.futures import ThreadPoolExecutor

log = logging.getLogger(__name__)

_sender = ThreadPoolExecutor(1, thread_name_prefix="hints")


def send_soon() -> None:
    try:
        _sender.submit(_send)
    except RuntimeError:
        log.debug("The process is ending, so the sweep will send this hint")


def _send() -> None:
    from autonomy_site.celery import advance_next

    try:
        advance_next.apply_async()
    except Exception as error:
        log.warning("The broker can't be reached, so the sweep will find this work later: %s", error)
