"""Starts Django for a script, as the first thing that importing the SDK does."""

import os
import time

import django
from django.apps import apps
from django.conf import settings


def _start() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "autonomy_site.settings"
    # A notebook runs an event loop of its own, and these calls are meant to block it.
    os.environ.setdefault("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    # The script keeps its own logging and its own local time, both of which Django would replace.
    zone = os.environ.get("TZ")
    settings.LOGGING_CONFIG = None
    django.setup()
    del os.environ["TZ"]
    if zone is not None:
        os.environ["TZ"] = zone
    time.tzset()


if not apps.ready:
    _start()
