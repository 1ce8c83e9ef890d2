"""Keeps a server's full garbage collections short. Each one stops every thread."""

import gc
from importlib import import_module

from django.conf import settings


def freeze() -> None:
    """Collections skip all that is loaded now. Django would load the views and the API only at the first request."""
    import_module(settings.ROOT_URLCONF)
    gc.freeze()
