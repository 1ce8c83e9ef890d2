"""Transactions that behave alike on SQLite and PostgreSQL."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from unicodedata import normalize

from django.db import connection, transaction
from django.db.models import Q

# SQLite has one writer. Threads that queue here are woken in turn; threads left to its busy timeout can starve.
_sqlite_writer = threading.Lock()
# Missions queue here first, so that a person's Stop or a lease's renewal waits for one of them and not for hundreds.
_background_writer = threading.Lock()
_in_background = ContextVar("in_background", default=False)
_after_commit: ContextVar[list[Callable[[], object]]] = ContextVar("after_commit")


@contextmanager
def write() -> Iterator[None]:
    """A write transaction, or a part of the one already open. Never call a model or a tool inside it."""
    if _after_commit.get(None) is not None:
        yield
        return
    callbacks: list[Callable[[], object]] = []
    token = _after_commit.set(callbacks)
    try:
        if connection.vendor == "sqlite":
            with _background_writer if _in_background.get() else nullcontext(), _sqlite_writer, transaction.atomic():
                yield
        else:
            with transaction.atomic():
                yield
    finally:
        _after_commit.reset(token)
    for callback in callbacks:
        callback()


@contextmanager
def giving_way() -> Iterator[None]:
    """The block's writes let others go first."""
    token = _in_background.set(True)
    try:
        yield
    finally:
        _in_background.reset(token)


def after_commit(callback: Callable[[], object]) -> None:
    """Like Django's on_commit, but the next writer does not have to wait for the callback."""
    _after_commit.get().append(callback)


def return_connection() -> None:
    """Give a pooled connection back before a long wait."""
    if connection.vendor != "sqlite":
        connection.close()


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and no encoder takes half a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def holding(field: str, words: str) -> Q:
    """In either letter case. SQLite's own comparison, and PostgreSQL's in some locales, knows only that of ASCII."""
    if words.isascii():
        return Q(**{f"{field}__icontains": words})
    cases = (
        {each for each in (char, char.lower(), char.upper()) if len(each) == 1} for char in normalize("NFC", words)
    )
    pattern = "".join(f"[{''.join(both)}]" if len(both) > 1 else re.escape(*both) for both in cases)
    return Q(**{f"{field}__regex": pattern})
