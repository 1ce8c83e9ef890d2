"""Finds the missions that are due or abandoned, in an order that is fair to tenants."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from missions.models import Mission
from tenants import ledger
from tenants.models import Charge, Tenant
from tenants.prepared import first, prepared
from tenants.scoping import across_tenants, in_tenant

log = logging.getLogger(__name__)


@dataclass
class Chore:
    do: Callable[[], object]
    every_sec: float
    next_at: float = 0


_chores: list[Chore] = []
_doing_chores = threading.Lock()
_last_served: dict[int, float] = {}


def every(seconds: float, do: Callable[[], object]) -> None:
    """Have the sweep call this, with no tenant in scope. It must be quick, and safe in several processes at once."""
    _chores.append(Chore(do, seconds))


def sweep(limit: int) -> list[str]:
    """Do the chores that are due, and return the missions to advance."""
    if _doing_chores.acquire(blocking=False):
        try:
            _do_chores()
        finally:
            _doing_chores.release()
    return due_missions(limit)


def _do_chores() -> None:
    for chore in _chores:
        if time.monotonic() >= chore.next_at:
            chore.next_at = time.monotonic() + chore.every_sec
            try:
                chore.do()
            except Exception:
                log.exception("A periodic job failed")


def _due(now: datetime) -> QuerySet[Mission]:
    with across_tenants():
        return Mission.objects.filter(Q(pinned_until=None) | Q(pinned_until__lt=now), due_at__lte=now)


@prepared
def _first_due_of_each_tenant(now: datetime, most: int) -> QuerySet[Mission, tuple[str, int, int, Any]]:
    ranked = _due(now).annotate(place=Window(RowNumber(), partition_by="tenant", order_by="due_at"))
    return ranked.filter(place__lte=most).values_list("pk", "tenant", "place", "due_at")


@prepared
def _tenants_of_running(now: datetime) -> QuerySet[Mission, int]:
    with across_tenants():
        return Mission.objects.filter(due_at__gt=now, leased=True).values_list("tenant", flat=True)


@prepared
def _next_due(now: datetime) -> QuerySet[Mission, datetime | None]:
    with across_tenants():
        return Mission.objects.filter(due_at__gt=now).order_by("due_at").values_list("due_at", flat=True)[:1]


def due_missions(limit: int) -> list[str]:
    """The next turn goes to the tenant with the fewest running, then the one served longest ago, then by waiting."""
    now = timezone.now()
    due = _first_due_of_each_tenant(now, limit)
    running = Counter(_tenants_of_running(now) if len({tenant for _, tenant, _, _ in due}) > 1 else ())
    due.sort(key=lambda row: (running[row[1]] + row[2], _last_served.get(row[1], 0), row[3]))
    return [row[0] for row in due[:limit]]


def note_served(tenant_id: int) -> None:
    """With fewer threads than tenants, the oldest backlog would otherwise win every tie."""
    _last_served[tenant_id] = time.monotonic()


def others_are_due(except_tenant: int | None = None) -> bool:
    due = _due(timezone.now())
    return (due.exclude(tenant=except_tenant) if except_tenant else due).exists()


def next_due_at() -> datetime | None:
    return first(_next_due(timezone.now()))


def close_abandoned_charges() -> None:
    """A mission's own are closed as it recovers. This is for calls that belong to none, such as a narrative's."""
    with across_tenants():
        old = Charge.objects.filter(state=Charge.State.OPEN, mission_id="")
        charges = list(old.filter(at__lt=timezone.now() - ledger.ABANDONED_AFTER))
    for charge in charges:
        with in_tenant(Tenant.objects.get(pk=charge.tenant_id)), ledger.transaction() as money:
            money.settle(charge, None)


every(60, close_abandoned_charges)
