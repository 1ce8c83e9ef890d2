"""Tells whoever runs missions that one is due. It is only a hint: the sweep finds whatever a lost one leaves."""

from collections.abc import Callable

_listeners: list[Callable[[], None]] = []


def on_hint(listener: Callable[[], None]) -> None:
    _listeners.append(listener)


def hint() -> None:
    for listener in _listeners:
        listener()
