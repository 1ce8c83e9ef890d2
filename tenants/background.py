"""Work that no page and no sweep may wait for. Its claims are rows, so a thread may die with its process."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import connection
from django.utils import timezone

from tenants.models import Tenant
from tenants.scoping import in_tenant

log = logging.getLogger(__name__)


def start(tenant: Tenant, work: Callable[[], object], name: str) -> threading.Thread:
    def run() -> None:
        try:
            with in_tenant(tenant), timezone.override(tenant.timezone):
                work()
        except Exception:
            log.exception("A %s job of the tenant %s failed", name, tenant.slug)
        finally:
            connection.close()

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


class Job(NamedTuple):
    key: Hashable
    tenant: Tenant
    work: Callable[[], object]


@dataclass
class JobThreads:
    """The threads of one of the sweep's chores: one for each key at a time, and none for a deleted tenant."""

    name: str
    most: int
    _threads: dict[Hashable, threading.Thread] = field(default_factory=dict)

    def start(self, jobs: Iterable[Job]) -> list[threading.Thread]:
        """A job that finds no room is still due at the next sweep."""
        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        started = []
        for key, tenant, work in jobs:
            if len(self._threads) >= self.most:
                break
            if key not in self._threads and not tenant.deleted_at:
                self._threads[key] = start(tenant, work, self.name)
                started.append(self._threads[key])
        return started
