"""Runs one mission in this process while a terminal or a script watches."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from foundation.db import return_connection, write
from journal.models import Event
from missions.lifecycle import notices
from missions.loop.advance import advance
from missions.loop.worker.lease import lease_end
from missions.models import Mission
from tenants.prepared import prepared

POLL_SEC = 0.1

# Not the caller's thread, so that Ctrl+C can't land in the middle of a step.
_workers = ThreadPoolExecutor(settings.THREADS, thread_name_prefix="foreground")


def pin() -> datetime:
    """Until when other workers leave the mission alone. It lapses by itself if this process dies."""
    return lease_end()


@prepared
def _read(mission_id: str) -> QuerySet[Mission]:
    return Mission.objects.filter(pk=mission_id)


class Follower:
    def __init__(self, mission_id: str, on_event: Callable[[Event], None] | None = None) -> None:
        self._mission_id = mission_id
        self._on_event = on_event
        self._seen = 0
        self._work: Future[bool] | None = None

    def run(self, give_up: Callable[[], bool] = lambda: False) -> Mission:
        """Work until the mission has finished, is paused, or waits for a person."""
        while True:
            (mission,), now = _read(self._mission_id), timezone.now()
            if self._on_event:
                for event in Event.objects.filter(mission_id=mission.id, seq__gt=self._seen).order_by("seq"):
                    self._seen += 1
                    self._on_event(event)
            if not (mission.is_active or mission.leased) or give_up():
                if mission.pinned_until:
                    self._set_pin(None)
                notices.send_result_now(mission)
                return mission
            if mission.pinned_until is None or mission.pinned_until - now < (pin() - now) / 2:
                self.pin()
            if self._work is None and mission.due_at and mission.due_at <= now:
                self._work = _workers.submit(advance, mission.id)
            return_connection()
            if self._work is None:
                time.sleep(POLL_SEC)
            elif wait([self._work], POLL_SEC).done:
                self._work.result()
                self._work = None

    def pin(self) -> None:
        self._set_pin(pin())

    def _set_pin(self, until: datetime | None) -> None:
        with write():
            Mission.objects.filter(pk=self._mission_id).update(pinned_until=until)
