"""The loop: claim a mission, take steps while there are any to take, and let go."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta

from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone

from foundation.db import giving_way, return_connection, storable, write
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from missions.lifecycle import state
from missions.lifecycle.change import Change
from missions.loop.agent import completion, errand, planning, starting, turn
from missions.loop.worker import paying, recovery
from missions.loop.worker.endings import Finish, Pause, StartAgain, Wait
from missions.loop.worker.lease import Lease, LeaseLost, lease_end, this_process
from missions.loop.worker.run import Run
from missions.loop.worker.spans import span
from missions.loop.worker.sweep import note_served, others_are_due
from missions.models import Goal, Handover, Mission
from missions.services import freezing, halt, handovers
from missions.workspace import service as workspaces
from tenants import vault
from tenants.models import Tenant
from tenants.prepared import first, prepared
from tenants.scoping import across_tenants, current_tenant, in_tenant

log = logging.getLogger(__name__)

Status, Reason = Mission.Status, Mission.Reason
SLICE_SEC = 5
SLICE_WITHIN_TENANT_SEC = 60
SUSPECT_AFTER_CRASHES = 2
PAUSE_AFTER_CRASHES = 5

# A process that dies takes all its missions with it. Suspects run one at a time, so that only the guilty is paused.
_suspect = threading.Lock()


def advance(mission_id: str) -> bool:
    """Work on a mission if it is due, and say whether it was. Safe to call at any time, from anywhere."""
    try:
        tenant = first(_tenant_of(mission_id))
        if tenant is None or this_process.draining:
            return False
        with in_tenant(tenant), giving_way(), ExitStack() as held:
            run = _claim(mission_id, held)
            if run:
                note_served(tenant.pk)
                with this_process.holding(run.lease), suppress(LeaseLost), span(run.mission, "invoke_agent"):
                    _work(run)
            return run is not None
    except (OperationalError, InterfaceError) as error:
        log.warning("The database failed, so mission %s waits for its lease to end: %s", mission_id, error)
        connection.close()
        return False
    finally:
        return_connection()


@prepared
def _tenant_of(mission_id: str) -> QuerySet[Tenant]:
    with across_tenants():
        return Tenant.objects.filter(pk__in=Mission.objects.filter(pk=mission_id).values("tenant"))


def _step(run: Run) -> None:
    mission, tenant = run.mission, current_tenant()
    if tenant.halted_at:  # it was launched just as the halt gathered the others
        raise Finish(Reason.STOPPED, halt.stopped_by(tenant.halted_by))
    if run.out_of_time:
        raise Finish(Reason.DEADLINE, f"Stopped at its limit of {mission.config.max_hours:g} hours")
    if starting.lacks_files(mission):
        starting.fetch_files(run)
    elif mission.errand:
        errand.step(run)
    elif mission.phase == Mission.Phase.STARTING:
        starting.start(run)
    elif goal := state.ready_goal(mission, run.open_goals, timezone.now()):
        turn.work_on(run, goal)
    elif any(goal.status == Goal.Status.WAITING for goal in run.goals):
        raise Wait
    elif mission.phase == Mission.Phase.WORKING or mission.notes_planned < len(mission.notes):
        planning.refill(run)
    else:
        completion.conclude(run)


def _goes_on_after(step: Callable[[Run], None], run: Run) -> bool:
    """Take one step, and carry out its ending if it has one."""
    try:
        step(run)
    except StartAgain:
        return True
    except Wait as wait:
        if wait.seconds is not None:
            run.mission.not_before = timezone.now() + timedelta(seconds=wait.seconds)
        return False
    except Pause as pause:
        with run.commit():
            if run.mission.is_active:
                state.pause(run, pause.reason, pause.detail, evidence=pause.evidence)
        return False
    except Finish as finish:
        handover = _draft_handover(run)
        with run.commit():
            # A cap may just have been raised, or a message sent. Nothing overturns a guardrail.
            if not run.outdated or (finish.reason == Reason.GUARDRAIL and not run.mission.finished_at):
                state.finish(run, finish.reason, finish.detail, caveat=finish.caveat, **finish.event_data)
                if handover:
                    freezing.hand_over(run, handover, run.goals)
                run.let_go()
        return run.mission.leased
    return True


def _draft_handover(run: Run) -> Handover | None:
    """Before the last commit, so that no one finds the mission finished and its work not handed over."""
    if not run.mission.errand:
        run.save()
        with suppress(workspaces.Busy):  # the sweep makes it then
            return freezing.draft(run.mission, run.goals)
    return None


def _take_steps(run: Run, *, only_until_cleared: bool) -> None:
    started = time.monotonic()
    slice_ends = started + SLICE_SEC
    while True:
        run.catch_up()
        if not run.mission.is_active or this_process.draining or (only_until_cleared and not run.mission.crashes):
            return
        if time.monotonic() > slice_ends:
            # Making way costs two commits, and one that does is itself due: without need, all would keep swapping.
            long_enough = time.monotonic() > started + SLICE_WITHIN_TENANT_SEC
            if this_process.is_full and others_are_due(None if long_enough else run.mission.tenant_id):
                return
            slice_ends = time.monotonic() + SLICE_SEC
        if not _goes_on_after(_step, run):
            return


def _work(run: Run) -> None:
    suspect = run.mission.crashes >= SUSPECT_AFTER_CRASHES
    try:
        if not run.mission.needs_recovery or _goes_on_after(recovery.recover, run):
            _take_steps(run, only_until_cleared=suspect)
        _release(run)
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        log.exception("Mission %s crashed its worker", run.mission.id)
        # What was staged may be what broke, so the crash is recorded on a fresh copy.
        fresh = Run(Mission.objects.get(pk=run.mission.pk), run.lease)
        with fresh.commit():
            _count_crash(fresh, mask(storable(f"{type(error).__name__}: {error}"), vault.policy())[0][:500])
        _release(fresh)


@prepared
def _lock_if_due(mission_id: str, now: datetime) -> QuerySet[Mission]:
    free = Mission.objects.select_for_update(no_key=True, skip_locked=True, of=["self"])
    return free.select_related("workspace").filter(pk=mission_id, due_at__lte=now)


def _claim(mission_id: str, held: ExitStack) -> Run | None:
    started = time.monotonic()
    with write():
        mission = first(_lock_if_due(mission_id, timezone.now()))
        if mission is None:
            return None
        run = Run(mission, Lease(mission_id, mission.fence + 1, current_tenant().version, started))
        if mission.leased:
            _count_crash(run, "Its worker died or stopped answering.")
        elif mission.reason == Reason.BUDGET and not mission.needs_recovery:
            state.resume(run, "Resumed, because a new budget period began")
        mission.fence, mission.leased, mission.due_at = run.lease.fence, True, lease_end()
        if mission.crashes >= SUSPECT_AFTER_CRASHES:
            if not _suspect.acquire(blocking=False):
                # It waits its turn without a lease, or the other suspect's next crash would count against it too.
                mission.leased, mission.due_at = False, timezone.now() + timedelta(seconds=1)
                run.flush()
                return None
            held.callback(_suspect.release)
        if mission.status in (Status.QUEUED, Status.RUNNING, Status.WAITING):
            state.set_status(mission, Status.RUNNING)
            mission.not_before = None
        run.flush()
    return run


def _count_crash(change: Change, error: str) -> None:
    mission = change.mission
    mission.crashes += 1
    # If recovery itself is what crashes, it is put off until a person resumes the mission.
    mission.needs_recovery = mission.crashes < 2 * PAUSE_AFTER_CRASHES
    change.record(EventKind.MISSION_INTERRUPTED, error, crashes=mission.crashes)
    if mission.crashes >= PAUSE_AFTER_CRASHES and mission.is_active:
        state.pause(change, Reason.BRAIN_ERROR, f"It crashed its worker {mission.crashes} times in a row. {error}")


def _release(run: Run) -> None:
    if run.mission.leased:
        with run.commit():
            run.let_go()
    if run.mission.handover_due:
        handovers.make(run.mission.id)
    if not run.mission.in_line:
        paying.call_next_in_line()
