"""Keeps a laptop from sleeping while work runs or is due tonight. The screen may still lock and go dark."""

import logging
from contextlib import ExitStack
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from missions.models import Mission
from nightshift.health.heartbeat import heart
from nightshift.schedules.models import Schedule
from nightshift.ticks.models import Autopilot
from nightshift.ticks.state import next_tick_at
from tenants.notifications.models import Notice
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

TONIGHT = timedelta(hours=16)  # from the end of a working day to the start of the next
HELD, WORKS, FAILS = "held", "works", "fails"


def work_is_coming() -> bool:
    now = timezone.now()
    soon = now + TONIGHT
    with across_tenants():
        pilots = Autopilot.objects.filter(enabled=True).select_related("tenant").defer("instructions")
        return (
            Mission.objects.filter(due_at__lte=soon).exclude(status=Mission.Status.WAITING).exists()
            or Schedule.objects.filter(next_at__lte=soon).exists()
            or Notice.objects.filter(status=Notice.Status.PENDING, due_at__lte=soon).exists()
            or any(next_tick_at(pilot, pilot.tenant.timezone, now) <= soon for pilot in pilots)
        )


class Vigil:
    """Use it from one thread only, as wakepy asks."""

    def __init__(self) -> None:
        self._held = ExitStack()
        self._wanted = False

    def follow_work(self) -> None:
        wanted = settings.KEEP_AWAKE and work_is_coming()
        if wanted and not self._wanted:  # a failure is tried again only when work next comes
            heart.awake = HELD if _hold(self._held) else FAILS
        elif self._wanted and not wanted:
            self.release()
        self._wanted = wanted

    def release(self) -> None:
        self._wanted = False
        heart.awake = WORKS if heart.awake == HELD else heart.awake
        self._held.close()


def can_keep_awake() -> bool:
    with ExitStack() as held:
        return _hold(held)


def _hold(stack: ExitStack) -> bool:
    try:
        from wakepy import keep

        return bool(stack.enter_context(keep.running(on_fail="pass")).active)
    except Exception as error:
        log.info("The machine can't be kept awake: %s", error)
        return False
