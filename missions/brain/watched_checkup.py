"""A connection test that runs in the background, so that a page can show its progress and cancel it.

Its state is a row, because the page may be asking any of several web processes.
"""

import time
from dataclasses import asdict
from datetime import timedelta

from django.utils import timezone

from foundation.db import return_connection, write
from foundation.paging import get_or_404
from missions.brain.checkup import Checkup, Finding, check_brain
from missions.brain.models import BrainTest
from missions.brain.provider import Brain
from tenants import background
from tenants.access import Actor
from tenants.models import Role

LOOK_EVERY_SEC = 0.25
DEAD_AFTER, KEPT_FOR = timedelta(seconds=60), timedelta(days=1)


def start(actor: Actor, brain: Brain) -> BrainTest:
    """It replaces the same person's earlier test, so that a second tap does not pay twice."""
    actor.require(Role.OWNER)
    with write():
        BrainTest.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
        BrainTest.objects.filter(started_by=actor.name).update(cancelled=True)
        test = BrainTest.objects.create(started_by=actor.name, step="Starting")
    background.start(actor.tenant, lambda: _run(actor, brain, test), "model test")
    return test


def running(actor: Actor) -> BrainTest | None:
    theirs = BrainTest.objects.filter(started_by=actor.name, cancelled=False, alive_at__gt=timezone.now() - DEAD_AFTER)
    return next((test for test in theirs if not test.found), None)


def cancel(actor: Actor, test_id: str) -> None:
    actor.require(Role.OWNER)
    with write():
        BrainTest.objects.filter(pk=test_id).update(cancelled=True)


def look_at(actor: Actor, test_id: str) -> tuple[BrainTest, Checkup | None]:
    """With no checkup while it runs."""
    actor.require(Role.OWNER)
    test = get_or_404(BrainTest.objects.all(), pk=test_id)
    if test.found:
        return test, Checkup(**test.found | {"findings": [Finding(**each) for each in test.found["findings"]]})
    if timezone.now() - test.alive_at > DEAD_AFTER:
        return test, Checkup([Finding("answers", "warning", "The test was interrupted. Start it again.")])
    return test, None


def _run(actor: Actor, brain: Brain, test: BrainTest) -> None:
    row, looked_at = BrainTest.objects.filter(pk=test.pk), 0.0

    def note(**changes: object) -> None:
        with write():
            row.update(alive_at=timezone.now(), **changes)
        test.cancelled = not row.filter(cancelled=False).exists()
        return_connection()

    def cancelled() -> bool:
        nonlocal looked_at
        if time.monotonic() - looked_at > LOOK_EVERY_SEC:
            note()
            looked_at = time.monotonic()
        return test.cancelled

    note(found=asdict(check_brain(actor, brain, lambda step: note(step=step), cancelled)))
