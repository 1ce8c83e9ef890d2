"""Quiet hours: while they last, the outbox holds its messages."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated

from django.utils import timezone
from pydantic import BeforeValidator

from foundation.db import write
from foundation.errors import Invalid
from foundation.event_kinds import EventKind
from foundation.values import Input, read_time
from tenants.access import Actor
from tenants.models import Role
from tenants.notifications.models import Notice, QuietHours
from tenants.scoping import current_tenant
from tenants.signals import announce

TimeOfDay = Annotated[time | None, BeforeValidator(read_time)]


class Quiet(Input):
    """In the tenant's time zone. With neither time there are no quiet hours."""

    start: TimeOfDay = None
    end: TimeOfDay = None


def read() -> Quiet:
    hours = QuietHours.objects.first()
    return Quiet(start=hours.start, end=hours.end) if hours else Quiet()


def change(actor: Actor, quiet: Quiet) -> None:
    actor.require(Role.OWNER)
    if (quiet.start is None) != (quiet.end is None):
        raise Invalid("Give both times, or neither.", field="start" if quiet.start is None else "end")
    if quiet.start is not None and quiet.start == quiet.end:
        raise Invalid("Quiet hours must end at another time than they start.", field="end")
    with write():
        if quiet.start is None:
            QuietHours.objects.all().delete()
        else:
            QuietHours.objects.update_or_create(defaults=quiet.model_dump())
        # What the old hours held is looked at again.
        Notice.objects.filter(due_at__gt=timezone.now()).update(due_at=timezone.now())
        text = f"Set quiet hours from {quiet.start:%H:%M} to {quiet.end:%H:%M}" if quiet.start else "Ended quiet hours"
        announce(EventKind.NOTIFICATIONS_CHANGED, text, actor.name)


def until(now: datetime) -> datetime | None:
    """When the quiet hours end, if it is quiet now."""
    hours, local = QuietHours.objects.first(), now.astimezone(current_tenant().zone)
    if hours is None:
        return None
    started, not_ended = hours.start <= local.time(), local.time() < hours.end
    if not (started and not_ended if hours.start < hours.end else started or not_ended):
        return None
    day = local.date() + timedelta(days=0 if not_ended else 1)
    return datetime.combine(day, hours.end.replace(fold=local.fold if not_ended else 0), local.tzinfo).astimezone(UTC)
