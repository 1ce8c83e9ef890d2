"""One tick at a time for each tenant, across processes."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import DatabaseError, connection

from foundation.db import return_connection, write
from foundation.event_kinds import EventKind
from journal import record as journal
from missions.brain.connection import Patience
from missions.brain.metered import TenantPayer
from missions.brain.prices import Bill
from missions.loop.worker.lease import LeaseLost, lease_end, this_process
from nightshift.ticks import state
from nightshift.ticks.models import Autopilot
from tenants.models import Charge
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

PURPOSE = "actions"
WATCH_EVERY_SEC = 0.5


class TickLease(TenantPayer):
    """It also pays for the tick's model call, which it cuts off once the tick may no longer act."""

    def __init__(self, pilot: Autopilot) -> None:
        """The caller has the row locked, and has seen that no tick is running."""
        self._taken_over = pilot.leased_until is not None
        if self._taken_over:
            journal.record(EventKind.TICK_INTERRUPTED, "The last tick's process died or stopped answering")
        pilot.fence, pilot.leased_until, pilot.called_off = pilot.fence + 1, lease_end(), False
        self._pk, self._fence = pilot.pk, pilot.fence
        self._renewed_at = time.monotonic()
        self._called_off = False
        self._over = threading.Event()

    def cancelled(self) -> bool:
        return self._called_off or this_process.draining or time.monotonic() > self._renewed_at + settings.LEASE_SEC

    def patience(self) -> Patience:
        return Patience(cancelled=self.cancelled)

    @contextmanager
    def held(self) -> Iterator[None]:
        renewer = threading.Thread(target=self._keep, name="tick-lease", daemon=True)
        renewer.start()
        try:
            if self._taken_over:
                for charge in Charge.objects.filter(state=Charge.State.OPEN, mission_id="", purpose=PURPOSE):
                    self.settle(charge, Bill(None), answered=False)
            yield
        finally:
            self._over.set()
            return_connection()
            renewer.join()
            with write():
                Autopilot.objects.filter(pk=self._pk, fence=self._fence).update(leased_until=None)

    @contextmanager
    def commit(self) -> Iterator[Autopilot]:
        with state.locked() as pilot:
            if pilot.fence != self._fence:
                raise LeaseLost
            yield pilot

    def _keep(self) -> None:
        while not self._over.wait(min(WATCH_EVERY_SEC, settings.LEASE_SEC / 6)):
            try:
                with across_tenants():
                    self._renew()
            except DatabaseError as error:
                log.warning("A tick's lease could not be renewed: %s", error)
                connection.close()
            return_connection()
        connection.close()

    def _renew(self) -> None:
        ours, started = Autopilot.objects.filter(pk=self._pk, fence=self._fence), time.monotonic()
        self._called_off = not ours.filter(called_off=False).exists()
        if started > self._renewed_at + settings.LEASE_SEC / 3:
            with write():
                if ours.update(leased_until=lease_end()):
                    self._renewed_at = started
