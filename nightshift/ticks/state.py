"""Where a tenant's ticks stand: when they come, and when they pause and resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from django.urls import reverse
from django.utils import timezone
from pydantic import BaseModel

from foundation.db import storable, write
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from journal import record as journal
from missions.models import Action
from nightshift.ticks.hours import WorkingHours
from nightshift.ticks.models import Autopilot, Considered
from tenants import vault
from tenants.notifications import outbox
from tenants.scoping import current_tenant

LONGEST_BACK_OFF_SEC = 300
LONGEST_COSTLY_BACK_OFF_SEC = 3600


class TickStatus(BaseModel):
    state: Literal["off", "running", "paused", "outside_hours", "waiting"]
    last_tick_at: datetime | None
    last_tick: str
    next_tick_at: datetime | None
    paused_because: str | None
    paused_since: datetime | None


def tick_status() -> TickStatus:
    """The last tick, the next, and why they are paused, for the tenant in scope."""
    pilot, now = read(), timezone.now()
    next_at = next_tick_at(pilot, current_tenant().timezone, now) if pilot.enabled else None
    state: Literal["off", "running", "paused", "outside_hours", "waiting"] = "waiting"
    if is_running(pilot):
        state = "running"
    elif not pilot.enabled:
        state = "off"
    elif pilot.paused_since:
        state = "paused"
    elif next_at != max(now, pilot.due_at):
        state = "outside_hours"
    return TickStatus(
        state=state,
        last_tick_at=pilot.last_ended_at,
        last_tick=pilot.last_summary,
        next_tick_at=next_at,
        paused_because=pilot.paused_because or None,
        paused_since=pilot.paused_since,
    )


def read() -> Autopilot:
    return Autopilot.objects.first() or Autopilot()


@contextmanager
def locked() -> Iterator[Autopilot]:
    """The row, saved as the block leaves it. It is locked after missions and budgets, and before the tenant."""
    with write():
        pilot = Autopilot.objects.select_for_update().get_or_create()[0]
        yield pilot
        pilot.save()


def is_running(pilot: Autopilot) -> bool:
    return pilot.leased_until is not None and pilot.leased_until > timezone.now()


def next_tick_at(pilot: Autopilot, zone: str, now: datetime) -> datetime:
    soonest = max(now, pilot.due_at)
    if pilot.working_hours is None:
        return soonest
    return WorkingHours.model_validate(pilot.working_hours).first_from(soonest, ZoneInfo(zone))


def is_due(pilot: Autopilot, zone: str) -> bool:
    now = timezone.now()
    return pilot.enabled and not is_running(pilot) and next_tick_at(pilot, zone, now) == now


def reschedule(pilot: Autopilot) -> None:
    """One interval after the last tick ended, with no back-off."""
    last = pilot.last_ended_at
    pilot.due_at = last + timedelta(seconds=pilot.interval_sec) if last else timezone.now()


def end(pilot: Autopilot, summary: str) -> None:
    pilot.last_ended_at, pilot.last_summary = timezone.now(), summary
    reschedule(pilot)


def pause(pilot: Autopilot, why: str, *, costly: bool, at_least_sec: float = 0) -> None:
    """Only the first failure in a row is journalled, so an outage raises one alert."""
    why = mask(storable(why), vault.policy())[0][:1000]
    end(pilot, f"Failed. {why}")
    if not pilot.enabled:
        return
    if pilot.paused_since is None:
        pilot.paused_since = timezone.now()
        journal.record(EventKind.TICK_PAUSED, why)
        text = f"{why}\nThey go on once that is over."
        outbox.alert("ticks", outbox.Message("Ticks are paused", text, reverse("autonomy")))
    longest = LONGEST_COSTLY_BACK_OFF_SEC if costly else LONGEST_BACK_OFF_SEC
    delay = max(min(pilot.interval_sec * 2 ** min(pilot.failures, 20), longest), at_least_sec, pilot.interval_sec)
    pilot.failures, pilot.paused_because = pilot.failures + 1, why
    pilot.due_at = timezone.now() + timedelta(seconds=delay)


def clear_pause(pilot: Autopilot) -> None:
    if pilot.paused_since:
        outbox.take_back("ticks")
    pilot.failures, pilot.paused_since, pilot.paused_because = 0, None, ""


def switch_off(pilot: Autopilot) -> None:
    pilot.enabled, pilot.called_off = False, True
    clear_pause(pilot)


def follow_settings(kind: EventKind, **_: object) -> None:
    if kind == EventKind.TENANT_HALTED:
        with locked() as pilot:
            pilot.held_by_halt |= pilot.enabled
            switch_off(pilot)
            # These claims are withdrawn with nobody's answer, so their missions are new to the next tick.
            Considered.objects.filter(claim__status__in=Action.OPEN).delete()
    elif kind == EventKind.TENANT_HALT_LIFTED:
        with locked() as pilot:
            pilot.enabled, pilot.held_by_halt = pilot.held_by_halt, False
            reschedule(pilot)
    elif kind in (EventKind.BRAIN_CHANGED, EventKind.BUDGET_CHANGED) and read().paused_since:
        with locked() as pilot:  # it may be what they were waiting for
            pilot.failures = 0
            reschedule(pilot)
