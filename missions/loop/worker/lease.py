"""The leases that this process holds, and the one thread that renews them and watches for Stop."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from foundation.db import return_connection, write
from missions.models import Mission
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

WATCH_EVERY_SEC = 0.25
DRAIN_WITHIN_SEC = 3
EXIT_WITHIN_SEC = 9


class LeaseLost(Exception):
    """Another worker has the mission now. Nothing more may be written."""


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SEC)


@dataclass(eq=False)
class Lease:
    mission_id: str
    fence: int
    settings_version: int
    renewed_at: float
    ended: bool = False  # stopped, or taken over
    paused: bool = False
    settings_changed: bool = False

    def cancelled(self) -> bool:
        """Whether to drop what is under way. A worker that was frozen past its lease finds that out here, unaided."""
        now = time.monotonic()
        return self.ended or now > self.renewed_at + settings.LEASE_SEC or now > this_process.cut_off_at


class WorkerProcess:
    def __init__(self) -> None:
        self.cut_off_at = math.inf
        self.threads = math.inf  # how many missions this process can run at once
        self._leases: set[Lease] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @property
    def draining(self) -> bool:
        return self.cut_off_at != math.inf

    @property
    def is_full(self) -> bool:
        return len(self._leases) >= self.threads

    def drain(self, within_sec: float = DRAIN_WITHIN_SEC) -> None:
        """Start nothing new, and cut off whatever has not ended in a few seconds."""
        self.cut_off_at = min(self.cut_off_at, time.monotonic() + within_sec)

    def shut_down(self) -> None:
        """Drain, and end the process even if a tool or the database hangs. What is cut off is recovered as a crash."""
        self.drain()
        last_resort = threading.Timer(EXIT_WITHIN_SEC, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()

    @contextmanager
    def drained(self, within_sec: float) -> Iterator[None]:
        self.drain(within_sec)
        try:
            yield
        finally:
            self.cut_off_at = math.inf

    @contextmanager
    def holding(self, lease: Lease) -> Iterator[None]:
        with self._lock:
            self._leases.add(lease)
            if self._thread is None:
                self._thread = threading.Thread(target=self._keep, name="leases", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._leases.discard(lease)

    def _keep(self) -> None:
        while True:
            time.sleep(WATCH_EVERY_SEC)
            with self._lock:
                leases = list(self._leases)
                if not leases:
                    self._thread = None
                    break
            try:
                with across_tenants():
                    _watch(leases)
                    _renew(leases)
            except Exception as error:
                log.warning("Leases could not be renewed: %s", error)
                connection.close()
            return_connection()
        connection.close()


def _watch(leases: list[Lease]) -> None:
    rows = Mission.objects.filter(pk__in=[lease.mission_id for lease in leases])
    found = {pk: rest for pk, *rest in rows.values_list("pk", "fence", "status", "tenant__version")}
    for lease in leases:
        fence, status, version = found.get(lease.mission_id, (None, None, lease.settings_version))
        lease.ended |= fence != lease.fence or status == Mission.Status.FINISHED
        lease.paused = status == Mission.Status.PAUSED
        lease.settings_changed |= version != lease.settings_version


def _renew(leases: list[Lease]) -> None:
    started = time.monotonic()
    if all(started < lease.renewed_at + settings.LEASE_SEC / 3 for lease in leases):
        return
    with write():
        # A row that is locked just now is left for the next round, so that it can't hold up the others.
        rows = Mission.objects.select_for_update(skip_locked=True, no_key=True)
        held = set(rows.filter(pk__in=[lease.mission_id for lease in leases], leased=True).values_list("pk", "fence"))
        ours = [lease for lease in leases if (lease.mission_id, lease.fence) in held]
        Mission.objects.filter(pk__in=[lease.mission_id for lease in ours]).update(due_at=lease_end())
    for lease in ours:
        lease.renewed_at = started


this_process = WorkerProcess()
