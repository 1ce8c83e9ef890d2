"""What every page shows: how many cards wait, and whether missions are being taken."""

from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.db.models import Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from missions.lifecycle import cards
from missions.models import Mission

STALLED_AFTER = timedelta(seconds=60)


class Pulse:
    @cached_property
    def waiting(self) -> int:
        return cards.pending().count()

    @cached_property
    def stalled_since(self) -> datetime | None:
        now = timezone.now()
        late = Mission.objects.filter(Q(pinned_until=None) | Q(pinned_until__lt=now), due_at__lt=now - STALLED_AFTER)
        since: datetime | None = late.aggregate(since=Min("due_at"))["since"]
        return since

    @property
    def has_workers(self) -> bool:
        return bool(settings.REDIS_URL)


def context(request: HttpRequest) -> dict[str, Pulse]:
    return {"pulse": Pulse()} if hasattr(request, "actor") else {}


def pulse(request: HttpRequest) -> HttpResponse:
    return render(request, "pulse.html")
