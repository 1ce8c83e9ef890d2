"""Saving, pausing and deleting schedules."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

from django.db import IntegrityError
from django.db.models import F
from django.utils import timezone
from django.utils.text import slugify
from pydantic import Field

from foundation.db import write
from foundation.errors import Conflict, Invalid
from foundation.event_kinds import EventKind
from foundation.guardrails import mask_data
from foundation.paging import get_or_404
from foundation.values import Choice, Storable, parse
from missions.config import AutonomyConfig, Text
from missions.gate import rules
from missions.models import Mission, Rule
from missions.services.launch import Attachment, NewMission, rehearse, screened
from nightshift.schedules.models import Schedule
from nightshift.schedules.timing import FIELDS, Timing
from tenants import halting, vault
from tenants.access import Actor
from tenants.models import Role
from tenants.scoping import current_tenant
from tenants.signals import announce

MAX_SCHEDULES = 500
_OF_THE_MISSION = {"text", "offline", *AutonomyConfig.model_fields}


class ScheduleChange(Timing, AutonomyConfig):
    """A mission's settings, and when it starts. A field that is left out stays as it is."""

    text: Text | None = None
    name: Annotated[str, Field(max_length=100), Storable] = Field("", description="Default: the text's first line.")
    offline: bool = Field(False, description="Use the offline brain, even if a model is connected.")
    paused: bool = False
    if_waiting: Annotated[Literal["replace", "skip"], Choice] = Field(
        "replace", description="What a new run does if the last one still waits for a person."
    )


class NewSchedule(ScheduleChange):
    """A mission's settings, and when it starts."""

    text: Text
    economy: bool = Field(True, description=AutonomyConfig.model_fields["economy"].description)


def get_schedule(schedule_id: str, *, lock: bool = False) -> Schedule:
    rows = Schedule.objects.select_for_update(no_key=True) if lock else Schedule.objects.all()
    return get_or_404(rows, pk=schedule_id)


def names() -> dict[str, str]:
    return dict(Schedule.objects.order_by("name").values_list("pk", "name"))


def names_by_channel() -> dict[str, list[str]]:
    found = defaultdict(list)
    for name, channel in Schedule.objects.order_by("name").values_list("name", "mission__deliver_to"):
        found[channel].append(name)
    return found


def working_in(workspace: str) -> list[str]:
    return [
        each.name for each in Schedule.objects.all() if (each.mission["workspace"] or each.own_workspace) == workspace
    ]


def timing_of(schedule: Schedule) -> Timing:
    return Timing.model_validate(schedule.timing)


def mission_of(schedule: Schedule) -> NewMission:
    workspace = schedule.mission["workspace"] or schedule.own_workspace
    return parse(NewMission, schedule.mission | {"workspace": workspace})


def values_of(schedule: Schedule) -> dict[str, Any]:
    own = {"name": schedule.name, "paused": not schedule.enabled, "if_waiting": schedule.if_waiting}
    return {**schedule.mission, **schedule.timing, **own}


def next_runs(schedule: Schedule, most: int = 3) -> list[datetime]:
    if schedule.next_at is None:
        return []
    later = timing_of(schedule).after(max(schedule.next_at, timezone.now()), schedule.zone)
    return [schedule.next_at, *islice(later, most - 1)]


def create(actor: Actor, new: NewSchedule, attachments: Sequence[Attachment] = (), key: str | None = None) -> Schedule:
    """With a `key`, the same request sent twice makes one schedule."""
    actor.require(Role.OPERATOR)
    if key and (earlier := Schedule.objects.filter(request_key=key).first()):
        return earlier
    if Schedule.objects.count() >= MAX_SCHEDULES:
        raise Conflict(f"There are {MAX_SCHEDULES} schedules already. Delete some first.")
    schedule = Schedule(request_key=key)
    _fill(schedule, new)
    words = slugify(" ".join(word for word in schedule.name.split()[:4] if "/" not in word))
    schedule.own_workspace = f"{words[:30].strip('-_') or 'schedule'}-{schedule.id[-6:]}"
    rehearse(actor, mission_of(schedule), attachments)
    try:
        with write():
            schedule.save(force_insert=True)
            _announce(actor, schedule, "created", f"Scheduled “{schedule.name}”: {timing_of(schedule).in_words()}")
    except IntegrityError:
        if not key:
            raise
        return Schedule.objects.get(request_key=key)
    return schedule


def replace(actor: Actor, schedule_id: str, new: NewSchedule, attachments: Sequence[Attachment] = ()) -> Schedule:
    """A run that is under way keeps the settings that it started with."""
    actor.require(Role.OPERATOR)
    draft = get_schedule(schedule_id)
    was_enabled = draft.enabled
    _fill(draft, new)
    rehearse(actor, mission_of(draft), attachments)
    with write():
        schedule = get_schedule(schedule_id, lock=True)
        if schedule.enabled != was_enabled:
            raise Conflict("This schedule was paused or resumed just now. Look at it again.")
        _fill(schedule, new)
        _save(schedule)
        _announce(actor, schedule, "changed", f"Changed “{schedule.name}”: {timing_of(schedule).in_words()}")
    return schedule


def change(actor: Actor, schedule_id: str, changes: ScheduleChange) -> Schedule:
    given = changes.model_dump(mode="json", include=changes.model_fields_set)
    if set(given) == {"paused"}:
        return set_paused(actor, schedule_id, changes.paused)
    schedule = get_schedule(schedule_id)
    repeat = changes.repeat or ("cron" if changes.cron else schedule.timing["repeat"])
    kept = set(FIELDS[repeat]) - ({"date"} if changes.at and schedule.enabled and not schedule.next_at else set())
    dropped = dict.fromkeys(set(Timing.model_fields) - kept)
    return replace(actor, schedule_id, parse(NewSchedule, values_of(schedule) | dropped | given | {"repeat": repeat}))


def set_paused(actor: Actor, schedule_id: str, paused: bool) -> Schedule:
    """The slots that pass during a pause are not made up for."""
    actor.require(Role.OPERATOR)
    with write():
        schedule = get_schedule(schedule_id, lock=True)
        if not paused:
            halting.refuse_if_halted()
        if schedule.enabled == paused or schedule.held_by_halt:
            schedule.enabled, schedule.held_by_halt = not paused, False
            _aim(schedule)
            _save(schedule)
            verb = "paused" if paused else "resumed"
            _announce(actor, schedule, verb, f"{verb.capitalize()} “{schedule.name}”")
    return schedule


def delete(actor: Actor, schedule_id: str) -> None:
    """Its missions and its workspace stay. What it was allowed ends, and what it was denied holds for a last run."""
    actor.require(Role.OPERATOR)
    with write():
        schedule = get_schedule(schedule_id, lock=True)
        ending = Rule.objects.filter(schedule_id=schedule.id, revoked_at=None)
        if Mission.objects.filter(pk=schedule.last_mission_id, finished_at=None).exists():
            ending = ending.filter(allows=True)
        ending.update(revoked_at=timezone.now())
        _announce(actor, schedule, "deleted", f"Deleted the schedule “{schedule.name}”")
        schedule.delete()


def follow_settings(kind: EventKind, data: dict[str, Any], **_: object) -> None:
    if kind in (EventKind.TENANT_HALTED, EventKind.BACKUP_RESTORED):
        # The version of each is raised, so that a Run now that is under way starts nothing either.
        Schedule.objects.update(version=F("version") + 1)
        is_halt = kind == EventKind.TENANT_HALTED
        Schedule.objects.exclude(next_at=None).update(enabled=False, next_at=None, held_by_halt=is_halt)
    elif kind == EventKind.TENANT_HALT_LIFTED:
        for schedule in Schedule.objects.filter(held_by_halt=True).select_for_update(no_key=True):
            schedule.enabled, schedule.held_by_halt = True, False
            with suppress(Invalid):  # its only time passed meanwhile
                _aim(schedule)
            _save(schedule)
    elif kind in rules.CONNECTOR_REPLACED:
        for schedule in Schedule.objects.select_for_update(no_key=True):
            _forget_connector(schedule, data["name"])
    elif kind == EventKind.BUDGET_CHANGED:
        for schedule in Schedule.objects.exclude(zone=current_tenant().timezone).select_for_update(no_key=True):
            _move_to_zone(schedule, current_tenant().timezone)


def _forget_connector(schedule: Schedule, name: str) -> None:
    """Each run would be granted these anew."""
    granted = schedule.mission["rules"]
    kept = [g for g in granted if g["kind"] == "deny" or not rules.is_for_connector(name, g["tool"], g["target"])]
    if kept != granted:
        schedule.mission["rules"] = kept
        _save(schedule)


def _move_to_zone(schedule: Schedule, zone: str) -> None:
    now = timezone.now()
    if schedule.next_at and schedule.next_at > now:
        # A single run whose time has already passed on the new clock is due at once.
        schedule.next_at = timing_of(schedule).first_after(now, zone) or now
    schedule.zone = zone
    _save(schedule)


def _fill(schedule: Schedule, new: NewSchedule) -> None:
    before = (schedule.timing, schedule.enabled)
    text = screened(new.text, "text")[0]
    schedule.name = " ".join(screened(new.name, "name")[0].split())[:100] or Mission(text=text).title
    schedule.mission = mask_data(new.model_dump(mode="json", include=_OF_THE_MISSION), vault.policy())[0]
    schedule.timing = new.settled(current_tenant().timezone).model_dump(mode="json")
    schedule.enabled, schedule.if_waiting = not new.paused, new.if_waiting
    if (schedule.timing, schedule.enabled) != before:
        _aim(schedule)
    if schedule.next_at and halting.is_halted():
        schedule.enabled, schedule.next_at, schedule.held_by_halt = False, None, True


def _aim(schedule: Schedule) -> None:
    schedule.zone = current_tenant().timezone
    schedule.next_at = timing_of(schedule).first_after(timezone.now(), schedule.zone) if schedule.enabled else None
    if schedule.enabled and schedule.next_at is None:
        raise Invalid(f"That time has passed in {schedule.zone}. Give a later one, or use Run now.", field="date")


def _save(schedule: Schedule) -> None:
    schedule.version += 1
    schedule.save()


def _announce(actor: Actor, schedule: Schedule, verb: str, text: str) -> None:
    announce(EventKind(f"schedule.{verb}"), text, actor.name, schedule_id=schedule.id)
