"""Model calls that no page and no sweep may wait for. Their claims are rows, so a thread may die with its process."""

import logging
import threading
from collections.abc import Callable

from django.db import connection

from tenants.models import Tenant
from tenants.scoping import in_tenant

log = logging.getLogger(__name__)


def start(tenant: Tenant, job: Callable[[], object]) -> threading.Thread:
    def run() -> None:
        try:
            with in_tenant(tenant):
                job()
        except Exception:
            log.exception("A report could not be written")
        finally:
            connection.close()

    thread = threading.Thread(target=run, name="report", daemon=True)
    thread.start()
    return thread
