"""The report of each morning: written once, at the tenant's hour, and kept."""

import threading
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Annotated

from django.db.models import OuterRef, QuerySet, Subquery
from django.urls import reverse
from django.utils import timezone
from pydantic import BeforeValidator, Field

from foundation import leases
from foundation.db import write
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Input, plain_number, read_time
from journal.models import Event
from journal.record import record
from missions.models.values import News
from nightshift.report.markdown import in_its_words
from nightshift.report.models import DEFAULT_HOUR, Morning, Narration, ReportHour
from nightshift.report.narrative import write_report
from nightshift.report.schemas import MAX_HOURS, Report, Window
from tenants import ledger
from tenants.access import Actor
from tenants.background import Job, JobThreads
from tenants.models import Role, Tenant
from tenants.notifications import outbox
from tenants.notifications.models import Channel
from tenants.scoping import across_tenants
from tenants.signals import announce

LOOK_EVERY_SEC = 30
HEADLINES_FIRST = 4  # so that bad news fits the shortest message too
KEEP_NARRATIONS = timedelta(hours=MAX_HOURS)
# An event is stamped a moment before it commits. Ending this far back, no report closes on one that it can't see yet.
SETTLING = timedelta(seconds=10)
_WAKINGS = (EventKind.MACHINE_DOWN, EventKind.BACKUP_RESTORED)

_threads = JobThreads("report", most=8)


def _whole_hour(value: object) -> object:
    at = read_time(plain_number(value)) if isinstance(value, str) else value
    if isinstance(at, time) and at.minute:
        raise ValueError("Give a whole hour, such as 07:00.")
    return at.hour if isinstance(at, time) else at


class ReportSettings(Input):
    hour: Annotated[int, Field(ge=0, le=23), BeforeValidator(_whole_hour)] = DEFAULT_HOUR


def read_settings() -> ReportSettings:
    return ReportSettings(hour=(ReportHour.objects.first() or ReportHour()).hour)


def change_settings(actor: Actor, given: ReportSettings) -> None:
    actor.require(Role.OWNER)
    with write():
        ReportHour.objects.update_or_create(defaults={"hour": given.hour})
        announce(EventKind.REPORT_CHANGED, f"Set the morning report to {given.hour:02}:00", actor.name)


def mornings() -> QuerySet[Morning]:
    return Morning.objects.filter(leased_until=None).defer("report")


def report_of(day: date) -> Report:
    return Report.model_validate(get_or_404(mornings().defer(None), day=day).report)


def write_due_mornings() -> list[threading.Thread]:
    """The sweep's chore: one query, and a thread for each report that is due."""
    now = timezone.now()
    with across_tenants():
        latest = Morning.objects.filter(tenant=OuterRef("pk")).order_by("-day")[:1]
        tenants = list(
            Tenant.objects.filter(deleted_at=None).annotate(
                hour=Subquery(ReportHour.objects.filter(tenant=OuterRef("pk")).values("hour")),
                last_day=Subquery(latest.values("day")),
                leased_until=Subquery(latest.values("leased_until")),
            )
        )
    due = []
    for tenant in tenants:
        slot = _last_slot(tenant, DEFAULT_HOUR if tenant.hour is None else tenant.hour, now - SETTLING)
        if tenant.leased_until:  # it is being written, or its process died
            day = tenant.last_day if tenant.leased_until <= now else None
        else:
            day = slot.date() if slot > tenant.created_at and slot.date() > (tenant.last_day or date.min) else None
        if day:
            due.append(Job(tenant.pk, tenant, partial(write_morning, day)))
    return _threads.start(job for job in due if not _has_just_woken(job.tenant, now))


def _has_just_woken(tenant: Tenant, now: datetime) -> bool:
    """The downtime, and the runs that it cost, are recorded on waking. The report waits until it can include them."""
    with across_tenants():
        return Event.objects.filter(tenant=tenant, kind__in=_WAKINGS, at__gt=now - SETTLING * 3).exists()


def _last_slot(tenant: Tenant, hour: int, now: datetime) -> datetime:
    zone = tenant.zone
    slot = datetime.combine(now.astimezone(zone).date(), time(hour), zone)
    return slot if slot.astimezone(UTC) <= now else slot - timedelta(days=1)


def write_morning(day: date) -> None:
    """It starts where the last report ended, so that nothing falls between two, even after days of downtime."""
    now = timezone.now()
    until = now - SETTLING
    with write():
        last_end = Morning.objects.order_by("-day").values_list("until", flat=True).first()
        since = max(last_end or until - timedelta(days=1), until - timedelta(hours=MAX_HOURS))
        morning = Morning.objects.get_or_create(
            day=day, defaults={"since": since, "until": until, "leased_until": now}
        )[0]
        if not leases.take(morning, ledger.ABANDONED_AFTER * 2):
            return
    report = write_report(Window(morning.since, morning.until, live=True))
    kept = report.model_dump(mode="json") | {"pending": False}
    with write():
        if leases.give_back(morning, title=report.title, report=kept):
            Narration.objects.filter(started_at__lt=now - KEEP_NARRATIONS).delete()
            publish(day, report)


def publish(day: date, report: Report) -> None:
    """Called once for each morning, in the transaction that stores it: the place to queue whatever is to be sent."""
    record(
        EventKind.REPORT_WRITTEN,
        f"The morning report: {report.title}",
        day=day.isoformat(),
        written_by=report.written_by,
    )
    if not report.quiet:
        outbox.queue(Channel.objects.filter(morning_report=True), "report", _digest(day, report))


def _digest(day: date, report: Report) -> outbox.Message:
    """The title counts what needs attention, so that a message which is cut short never hides that."""
    headlines = [f"• {line.title} ({line.worth}). {in_its_words(line)}".strip() for line in report.handovers]
    attention = [f"• {fact.text}" for fact in report.needs_attention]
    parts = [
        headlines[:HEADLINES_FIRST],
        [f"Needs attention ({len(attention)}):", *attention] if attention else [],
        [*headlines[HEADLINES_FIRST:], *(f"• {line.in_words}" for line in report.schedules)],
        [" ".join(sentence.text for sentence in report.sentences), report.totals_text],
    ]
    with_news = [line.mission_id for line in report.handovers if line.news != News.NONE]
    body = "\n\n".join("\n".join(lines) for lines in parts if lines)
    return outbox.Message(report.title, body, reverse("morning", args=[day]), files_of=with_news)
