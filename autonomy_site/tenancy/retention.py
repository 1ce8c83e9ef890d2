"""Removes the conversations and tool results of missions that finished long ago, if the administrator says so."""

import time
from datetime import timedelta

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from journal.record import record
from missions.approvals import cards
from missions.models import Action, Goal, Message, Mission
from tenants.db import write
from tenants.models import Tenant
from tenants.scoping import across_tenants, in_tenant

BATCH = 20
ROUND_SEC = 1
REMOVED = "[This output was removed, because it was older than the administrator keeps it.]"


def remove_old_output() -> None:
    if not settings.KEEP_OUTPUT_DAYS:
        return
    ends_at = time.monotonic() + ROUND_SEC
    with across_tenants():
        tenants = list(Tenant.objects.filter(pk__in=_expired().values("tenant"), deleted_at=None))
    for tenant in tenants:
        with in_tenant(tenant):
            while _remove_batch():
                if time.monotonic() > ends_at:
                    return


def _expired() -> QuerySet[Mission]:
    """One with an unknown outcome in the inbox keeps its output: a person needs it to decide."""
    old = Mission.objects.filter(
        Q(output_removed_at=None) | Q(output_removed_at__lt=F("finished_at")),  # it may have been followed up since
        status=Mission.Status.FINISHED,
        finished_at__lt=timezone.now() - timedelta(days=settings.KEEP_OUTPUT_DAYS or 0),
        due_at=None,
    )
    return old.exclude(pk__in=cards.pending().values("mission"))


def _remove_batch() -> bool:
    with write():
        free = _expired().select_for_update(no_key=True, skip_locked=True)
        ids = list(free.values_list("pk", flat=True)[:BATCH])
        if not ids:
            return False
        goals = Goal.objects.filter(mission__in=ids)
        Message.objects.filter(goal__in=goals).delete()
        # A goal that a raised cap sets going again starts from a new brief.
        goals.update(brief="", prefix=None, first_message=F("last_message") + 1)
        Action.objects.filter(mission__in=ids).exclude(result="").update(result=REMOVED)
        Mission.objects.filter(pk__in=ids).update(output_removed_at=timezone.now())
        record("output.removed", f"Removed output older than {settings.KEEP_OUTPUT_DAYS} days", missions=ids)
    return True
