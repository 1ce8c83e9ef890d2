"""Since when Today has news for a person."""

from datetime import datetime, timedelta

from django.utils import timezone

from foundation.db import write
from nightshift.report.models import Visit
from nightshift.report.schemas import MAX_HOURS
from tenants.access import Actor

# Looks that follow each other within this time are one visit, so that a reload takes nothing away.
ONE_VISIT = timedelta(hours=3)
FIRST_VISIT_COVERS = timedelta(days=7)


def news_since(actor: Actor) -> datetime:
    now = timezone.now()
    visit = Visit.objects.filter(member=actor.member).first() if actor.member else None
    if visit is None:
        return now - FIRST_VISIT_COVERS
    since = visit.since if now - visit.last_look < ONE_VISIT else visit.last_look
    return max(since, now - timedelta(hours=MAX_HOURS - 1))


def note_look(actor: Actor) -> None:
    """Only for a page that a person has opened. One that refreshes itself all night has not been seen."""
    if actor.member:
        with write():
            values = {"since": news_since(actor), "last_look": timezone.now()}
            Visit.objects.update_or_create(member=actor.member, defaults=values)
