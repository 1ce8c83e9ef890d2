"""Runs one mission in this process while a terminal or a script watches."""

import threading
import time
from collections.abc import Callable
from datetime import datetime

from django.db import connection
from django.utils import timezone

from journal.models import Event
from missions import notices
from missions.loop.advance import advance
from missions.loop.lease import lease_end
from missions.models import Mission
from tenants.db import return_connection, write

POLL_SEC = 0.1


def pin() -> datetime:
    """Until when other workers leave the mission alone. It lapses by itself if this process dies."""
    return lease_end()


class Follower:
    def __init__(self, mission_id: str, on_event: Callable[[Event], None] = lambda event: None) -> None:
        self._row = Mission.objects.filter(pk=mission_id)
        self._mission_id = mission_id
        self._on_event = on_event
        self._seen = 0
        self._worker: threading.Thread | None = None

    def run(self, give_up: Callable[[], bool] = lambda: False) -> Mission:
        """Work until the mission has finished, is paused, or waits for a person."""
        while True:
            mission, now = self._row.get(), timezone.now()
            for event in Event.objects.filter(mission_id=self._mission_id, seq__gt=self._seen).order_by("seq"):
                self._seen += 1
                self._on_event(event)
            if not (mission.is_active or mission.leased) or give_up():
                self._set_pin(None)
                notices.send_result_now(mission)
                return mission
            if mission.pinned_until is None or mission.pinned_until - now < (pin() - now) / 2:
                self.pin()
            if self._worker is None and mission.due_at and mission.due_at <= now:
                self._worker = threading.Thread(target=self._advance, daemon=True)
                self._worker.start()
            return_connection()
            if self._worker is None:
                time.sleep(POLL_SEC)
            else:
                self._worker.join(POLL_SEC)
                self._worker = self._worker if self._worker.is_alive() else None

    def pin(self) -> None:
        self._set_pin(pin())

    def _advance(self) -> None:
        try:
            advance(self._mission_id)
        finally:
            connection.close()

    def _set_pin(self, until: datetime | None) -> None:
        with write():
            self._row.update(pinned_until=until)
