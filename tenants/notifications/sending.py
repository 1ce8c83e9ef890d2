"""Emptying the outbox. Each channel has its own thread, so a dead one holds up nothing else."""

import threading
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from django.db.models import F
from django.utils import dateformat, timezone

from foundation import leases
from foundation.db import write
from foundation.event_kinds import EventKind
from tenants.background import Job, JobThreads
from tenants.notifications import attachments, quiet, wire
from tenants.notifications.models import Channel, Notice
from tenants.notifications.outbox import Message, composers
from tenants.scoping import across_tenants, current_tenant
from tenants.signals import announce

Status = Notice.Status
LOOK_EVERY_SEC = 2
LEASE_FOR = timedelta(seconds=5 * wire.TIMEOUT_SEC)
RETRY_AFTER = [timedelta(minutes=minutes) for minutes in (0.5, 2, 10, 30, 60, 120, 240, 480)]
LATE_AFTER = timedelta(hours=1)
KEEP = timedelta(days=30)

_threads = JobThreads("notification", most=16)


def send_due() -> list[threading.Thread]:
    """The sweep's chore: one query, and a thread for each channel that has something due."""
    now = timezone.now()
    with across_tenants():
        has_due = Notice.objects.filter(due_at__lte=now).values("channel")
        due = Channel.objects.filter(leases.is_over(or_unset=True), pk__in=has_due)
        channels = list(due.select_related("tenant"))
    return _threads.start(Job(channel.id, channel.tenant, partial(send_all, channel)) for channel in channels)


def forget_old() -> None:
    with across_tenants(), write():
        Notice.objects.filter(ended_at__lt=timezone.now() - KEEP).delete()


def send_all(channel: Channel) -> None:
    while send_next(channel):
        pass


def send_next(channel: Channel) -> bool:
    """Send the channel's oldest message that is due, unless another process is at it. Says whether to go on."""
    with write():
        if not leases.take(channel, LEASE_FOR, or_unset=True):
            return False
    notices = _next_notices(channel, timezone.now())
    message = _compose(notices) if notices else None
    error = wire.send(channel, message, attachments.pack(channel, notices[0].files)) if message else ""
    with write():
        if leases.give_back(channel) and notices:
            record_attempt(channel, notices, message, error)
    return bool(notices) and not error


def _next_notices(channel: Channel, now: datetime) -> list[Notice]:
    pending = Notice.objects.filter(channel=channel, due_at__isnull=False).order_by("pk")
    if morning := quiet.until(now):
        with write():
            pending.filter(due_at__lte=now).update(due_at=morning)
        return []
    first = pending.filter(due_at__lte=now).first()
    if first is None:
        return []
    return list(pending.filter(topic=first.topic)) if first.topic in composers else [first]


def _compose(notices: Sequence[Notice]) -> Message | None:
    first = notices[0]
    if first.topic in composers:
        return composers[first.topic](notices)
    if timezone.now() - first.created_at < LATE_AFTER:
        return Message(first.title, first.body, first.path)
    # Quiet hours or a dead channel held it, and a budget may have renewed since.
    written = dateformat.format(first.created_at.astimezone(current_tenant().zone), r"H:i \o\n j M")
    return Message(first.title, f"As of {written}:\n{first.body}", first.path)


def record_attempt(channel: Channel, notices: Sequence[Notice], message: Message | None, error: str) -> None:
    now, rows = timezone.now(), Notice.objects.filter(pk__in=[notice.pk for notice in notices])
    if message is None:
        rows.update(status=Status.DROPPED, due_at=None, ended_at=now)
        return
    title = message.masked().title
    Channel.objects.filter(pk=channel.pk).update(error=error)
    rows.update(attempts=F("attempts") + 1, error=error)
    # The newest counts, so that a card that has only just opened gets all its tries.
    attempts = min(notice.attempts for notice in notices)
    if error and notices[0].due_at and attempts < len(RETRY_AFTER):
        rows.update(due_at=now + RETRY_AFTER[attempts])
        return
    rows.update(status=Status.DROPPED if error else Status.MERGED, due_at=None, ended_at=now)
    rows.filter(pk=notices[0].pk).update(status=Status.FAILED if error else Status.SENT, title=title)
    if error and notices[0].due_at:
        announce(EventKind.NOTIFICATION_FAILED, f"Gave up sending “{title}” to {channel.name}. {error}", "the outbox")
