"""Keeps a server's full garbage collections short. Each one stops every thread."""

import gc
import sys
from importlib import import_module

from django.conf import settings

A_LIBRARY = 50  # modules


def freeze() -> None:
    """Collections skip all that is loaded now, and libraries that are imported later, such as the model's client."""
    import_module(settings.ROOT_URLCONF)  # Django would load the views and the API only at the first request
    gc.freeze()
    frozen = len(sys.modules)

    def after_collection(phase: str, info: dict[str, int]) -> None:
        # Cycles that are in use at this moment are never freed, so it is done only a few times in a process's life.
        nonlocal frozen
        if phase == "stop" and info["generation"] == 2 and len(sys.modules) >= frozen + A_LIBRARY:
            gc.freeze()
            frozen = len(sys.modules)

    gc.callbacks.append(after_collection)
