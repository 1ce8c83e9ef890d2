"""Heartbeats of the long-running processes, and the downtime that shows as a gap between them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.db import Error as DatabaseFailure
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from foundation.db import return_connection, write
from foundation.event_kinds import EventKind
from foundation.filters import duration
from journal.record import record
from nightshift.health.models import Heartbeat, Uptime
from nightshift.schedules.timing import span_in_words
from tenants.db import new_id
from tenants.models import Tenant
from tenants.scoping import in_tenant

log = logging.getLogger(__name__)
Job = Heartbeat.Job

BEAT_EVERY = timedelta(seconds=20)
SILENT_AFTER = timedelta(seconds=90)
DOWN_AFTER = timedelta(minutes=5)  # a restart is no news


class Heart:
    """This process's. It beats only while a command has given it jobs."""

    def __init__(self) -> None:
        self.jobs: tuple[Job, ...] = ()
        self.awake = ""
        self._process = new_id()
        self._last: datetime | None = None
        self._lock = threading.Lock()

    def beat_if_due(self) -> None:
        """By the wall clock, which unlike the monotonic one goes on while a laptop sleeps."""
        with self._lock:
            now = timezone.now()
            if not self.jobs or (self._last and abs(now - self._last) < BEAT_EVERY):
                return
            with write():
                rows = [Heartbeat(process=self._process, job=job, at=now, awake=self.awake) for job in self.jobs]
                Heartbeat.objects.bulk_create(
                    rows, update_conflicts=True, unique_fields=["process", "job"], update_fields=["at", "awake"]
                )
                # It stands in for those that died. Skipping locked rows, two that wake together can't deadlock.
                dead = Heartbeat.objects.filter(job__in=self.jobs, at__lt=now - SILENT_AFTER)
                Heartbeat.objects.filter(
                    pk__in=list(dead.select_for_update(skip_locked=True).values_list("pk", flat=True))
                ).delete()
                if Job.WORKER in self.jobs:
                    _note_uptime(now)
            self._last = now

    @contextmanager
    def beating(self, *jobs: Job, with_the_sweep: bool = False) -> Iterator[None]:
        """`with_the_sweep` leaves the beats to the sweep's chore, so that they stop if the sweep does."""
        self.jobs, self._last, started_at = jobs, None, timezone.now()
        self.beat_if_due()
        return_connection()
        try:
            with repeating(5, *[] if with_the_sweep else [self.beat_if_due]):
                yield
        finally:
            with self._lock, suppress(DatabaseFailure), write():
                self.jobs = ()
                Heartbeat.objects.filter(Q(process=self._process) | Q(job__in=jobs, at__lt=started_at)).delete()


heart = Heart()


def _note_uptime(now: datetime) -> None:
    """The row's lock lets only one of several workers that start together tell of the gap."""
    uptime = Uptime.objects.select_for_update().get_or_create(pk=1, defaults={"seen_at": now})[0]
    if now - uptime.seen_at > DOWN_AFTER:
        since = uptime.seen_at
        lasted = duration((now - since.replace(second=0, microsecond=0)).total_seconds())  # as the two times read
        for tenant in Tenant.objects.filter(deleted_at=None, created_at__lt=now - DOWN_AFTER):
            with in_tenant(tenant):
                text = f"Nothing could run for {lasted}, {span_in_words(since, now, tenant.timezone)}"
                record(EventKind.MACHINE_DOWN, text, since=since.isoformat(), until=now.isoformat())
    uptime.seen_at = now
    uptime.save()


@contextmanager
def repeating(
    every_sec: float, *jobs: Callable[[], object], at_end: Callable[[], object] = lambda: 0
) -> Iterator[None]:
    """Do the jobs on a thread, at once and then now and again, for as long as the block lasts."""
    ended = threading.Event()

    def repeat() -> None:
        while jobs and not ended.is_set():
            for job in jobs:
                try:
                    job()
                except Exception as error:
                    log.warning("A health job failed, and will be tried again: %s", error)
                    connection.close()
            return_connection()
            ended.wait(every_sec)
        at_end()
        connection.close()

    thread = threading.Thread(target=repeat, name="health", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(timeout=2)
