"""Runs missions on threads of this process, for a machine without Redis."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.utils import timezone

from foundation.db import return_connection
from missions.lifecycle import dispatch
from missions.loop.worker.lease import DRAIN_WITHIN_SEC, this_process
from missions.loop.worker.sweep import next_due_at, sweep

log = logging.getLogger(__name__)

# Only work made by another process has to wait this long.
LOOK_EVERY_SEC = 1.0


class Pool:
    def __init__(self, threads: int, advance: Callable[[str], bool]) -> None:
        self._threads, self._work_on = threads, advance
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix="mission")
        self._busy: set[str] = set()
        self._wake = threading.Event()
        self._stopped = False
        self._scheduler = threading.Thread(target=self._schedule, name="scheduler", daemon=True)

    def start(self) -> None:
        this_process.threads = self._threads
        dispatch.on_hint(self._wake.set)
        self._scheduler.start()

    def stop(self, within_sec: float = DRAIN_WITHIN_SEC) -> None:
        """Let go of every mission within seconds, so that the next start need not wait for their leases."""
        self._stopped = True
        with this_process.drained(within_sec):
            self._wake.set()
            self._scheduler.join()
            self._executor.shutdown(cancel_futures=True)

    def _schedule(self) -> None:
        while not self._stopped:
            self._wake.clear()
            pause = LOOK_EVERY_SEC
            try:
                due = [mission_id for mission_id in sweep(self._threads) if mission_id not in self._busy]
                for mission_id in due[: self._threads - len(self._busy)]:
                    self._busy.add(mission_id)
                    self._executor.submit(self._advance, mission_id)
                if due_at := next_due_at():
                    pause = min(pause, (due_at - timezone.now()).total_seconds())
            except Exception as error:
                log.warning("The sweep failed: %s", error)
                connection.close()
            return_connection()
            self._wake.wait(pause)
        connection.close()

    def _advance(self, mission_id: str) -> None:
        worked = False
        try:
            worked = self._work_on(mission_id)
        except Exception:
            log.exception("Mission %s could not be advanced", mission_id)
        finally:
            self._busy.discard(mission_id)
        if worked:  # else the database may be failing, and looking again at once would only spin
            self._wake.set()
