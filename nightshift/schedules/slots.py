"""Taking a schedule's slots. One commit moves the schedule on, launches the mission and records the fate."""

import logging
import threading
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice, takewhile

from django.db import InterfaceError, OperationalError
from django.db.models import Max, QuerySet
from django.urls import reverse
from django.utils import timezone

from foundation.db import storable, write
from foundation.errors import Conflict, Refused
from foundation.event_kinds import EventKind
from foundation.filters import duration
from foundation.guardrails import mask
from journal.record import record
from missions.brain.choice import current_brain
from missions.lifecycle import state
from missions.loop.worker.lease import this_process
from missions.models import Mission
from missions.services.launch import launch
from missions.services.remedies import spent_budget
from nightshift.schedules import last_run
from nightshift.schedules.models import Schedule, Slot
from nightshift.schedules.service import get_schedule, mission_of, timing_of
from nightshift.schedules.timing import span_in_words
from tenants import halting, vault
from tenants.access import Actor
from tenants.background import Job, JobThreads
from tenants.models import Role, Tenant
from tenants.notifications import outbox
from tenants.notifications.models import Channel
from tenants.scoping import across_tenants, current_tenant

log = logging.getLogger(__name__)
Fate = Slot.Fate

MISSED_LISTED = 24
MISSED_COUNTED = 10_000
SLOTS_KEPT = 500
LATE_AFTER = timedelta(minutes=5)
_threads = JobThreads("schedule", most=8)


class _Overtaken(Exception):
    """Another scheduler took the slot, or a person changed the schedule."""


class _NoRun(Exception):
    def __init__(self, fate: Fate, why: str) -> None:
        super().__init__(why)
        self.fate = fate


def start_due_runs() -> list[threading.Thread]:
    """The sweep's chore. A launch may wait for a disk or a lock, so each tenant gets a thread."""
    with across_tenants():
        due = [] if this_process.draining else list(dict.fromkeys(_due().values_list("tenant", flat=True)))
    tenants = Tenant.objects.in_bulk(due)
    return _threads.start(Job(pk, tenants[pk], take_due_slots) for pk in due if pk in tenants)


def _due() -> QuerySet[Schedule]:
    return Schedule.objects.filter(next_at__lte=timezone.now()).order_by("next_at")


def take_due_slots() -> None:
    """Safe to call at any time, from any number of processes."""
    for schedule in _due():
        with suppress(_Overtaken):
            _Turn(schedule).take()


def run_now(actor: Actor, schedule_id: str) -> Slot:
    """An extra run, also of a paused schedule. The coming slots stay as they are."""
    actor.require(Role.OPERATOR)
    halting.refuse_if_halted()
    try:
        return _Turn(get_schedule(schedule_id), by=actor.name).run()
    except _Overtaken:
        raise Conflict("This schedule was started or changed just now. Look at it again.") from None
    except _NoRun as refusal:
        raise Conflict(str(refusal)) from None


class _Turn:
    """One attempt to start a run. It commits only if the schedule is still as it was read."""

    slot: Slot

    def __init__(self, schedule: Schedule, by: str = "") -> None:
        self.schedule, self.by, self.now = schedule, by, timezone.now()
        self.next_at, self.due_at = schedule.next_at, self.now
        self.missed: list[datetime] = []
        if schedule.next_at and not by:
            timing = timing_of(schedule)
            passed = takewhile(lambda slot: slot <= self.now, timing.after(schedule.next_at, schedule.zone))
            self.missed = [schedule.next_at, *islice(passed, MISSED_COUNTED)]
            last = self.missed.pop()
            self.due_at = self.now if len(self.missed) == MISSED_COUNTED else last
            self.next_at = timing.first_after(self.now, schedule.zone)

    def take(self) -> None:
        try:
            self.run()
        except (_Overtaken, OperationalError, InterfaceError):
            raise
        except _NoRun as refusal:
            self._pass(refusal.fate, str(refusal))
        except Refused as error:
            self._pass(Fate.FAILED, str(error))
        except Exception:
            log.exception("The schedule %s could not launch its mission", self.schedule.id)
            self._pass(Fate.FAILED, "Its mission could not be launched. The server's log says why.")

    def run(self) -> Slot:
        new = mission_of(self.schedule)
        self._may_replace(Mission.objects.filter(pk=self.schedule.last_mission_id).first())
        # A run whose first call can't fit would only add a paused mission to the inbox.
        if not new.offline and (why := spent_budget(current_brain())):
            raise _NoRun(Fate.NO_BUDGET, why)
        # Whoever saved the schedule had the role that its rules need.
        actor = Actor(current_tenant(), Role.OWNER, f"the schedule {self.schedule.name}")
        launch(actor, new, schedule_id=self.schedule.id, try_hooks=False, admit=self._admit)
        return self.slot

    def _may_replace(self, last: Mission | None) -> bool:
        """Whether the last run has to make way. Raises _NoRun if this one has to."""
        if last is None or last.status == Mission.Status.FINISHED:
            return False
        if last.is_active:
            raise _NoRun(Fate.SKIPPED, "The last run is still working.")
        if last.reason == Mission.Reason.PERSON:
            raise _NoRun(Fate.SKIPPED, "A person has paused the last run. Resume it or stop it.")
        if self.schedule.if_waiting == "skip":
            raise _NoRun(Fate.SKIPPED, "The last run still waits for you.")
        return True

    def _admit(self, mission: Mission) -> None:
        """In the launch's transaction. Missions are locked before schedules."""
        last = Mission.objects.select_for_update(no_key=True).filter(pk=self.schedule.last_mission_id).first()
        self._claim(mission.id)
        late = self.now - self.due_at
        fate, detail = Fate.RAN, f"Started by {self.by}." if self.by else ""
        if late > LATE_AFTER or self.missed:
            detail = f"Started {duration(late.total_seconds())} late, to catch up."
        if last and self._may_replace(last):
            with state.changing(last.id) as change:
                state.finish(change, Mission.Reason.STOPPED, "Replaced by the schedule's next run")
            fate, detail = Fate.REPLACED, f"The last run still waited for you, so this one took its place. {detail}"
        last_run.hand_over(self.schedule, mission)
        self._record(fate, detail.strip(), mission.id)

    def _pass(self, fate: Fate, why: str) -> None:
        schedule, why = self.schedule, mask(storable(why), vault.policy())[0]
        with write():
            self._claim(schedule.last_mission_id)
            before = Slot.objects.filter(schedule=schedule).order_by("-number").values_list("fate", flat=True).first()
            self._record(fate, why)
            if fate not in (before, Fate.SKIPPED):  # once, and not for each slot while it lasts
                name = schedule.mission["deliver_to"]
                told = Channel.objects.filter(name=name) or Channel.objects.filter(alerts=True)
                message = outbox.Message(f"Did not run: {schedule.name}", why, reverse("schedule", args=[schedule.id]))
                outbox.queue(told, "schedule", message, about=schedule.id)

    def _claim(self, mission_id: str) -> None:
        as_read = Schedule.objects.filter(pk=self.schedule.pk, version=self.schedule.version)
        if not as_read.update(version=self.schedule.version + 1, next_at=self.next_at, last_mission_id=mission_id):
            raise _Overtaken

    def _record(self, fate: Fate, detail: str, mission_id: str = "") -> None:
        schedule = self.schedule
        self.slot = Slot(due_at=self.due_at, fate=fate, detail=detail, mission_id=mission_id)
        theirs = Slot.objects.filter(schedule=schedule)
        last_number = theirs.aggregate(last=Max("number", default=0))["last"]
        for number, slot in enumerate([*self._missed_slots(), self.slot], last_number + 1):
            slot.schedule, slot.number = schedule, number
            slot.save(force_insert=True)
        theirs.filter(number__lte=self.slot.number - SLOTS_KEPT).delete()
        if self.missed:
            text = f"“{schedule.name}”, {self._runs(self.missed)}"
            record(EventKind.SCHEDULE_MISSED, text, schedule_id=schedule.id, count=len(self.missed))
        text = f"“{schedule.name}” {span_in_words(self.due_at, self.due_at, schedule.zone)}. {detail}".strip()
        record(EventKind(f"schedule.{fate}"), text, schedule_id=schedule.id, run_id=mission_id or None)

    def _missed_slots(self) -> list[Slot]:
        older, listed = self.missed[:-MISSED_LISTED], self.missed[-MISSED_LISTED:]
        slots = [Slot(due_at=due_at, fate=Fate.MISSED, detail="Autonomy was not running.") for due_at in listed]
        if older:
            detail = f"Autonomy was not running for {self._runs(older)}."
            slots.insert(0, Slot(due_at=older[0], fate=Fate.MISSED, count=len(older), detail=detail))
        return slots

    def _runs(self, slots: list[datetime]) -> str:
        more = ", and any after those" if len(self.missed) == MISSED_COUNTED else ""
        when = span_in_words(slots[0], slots[-1], self.schedule.zone)
        return f"{len(slots):,} run{'s' * (len(slots) != 1)} {when}{more}"
