"""A mission's changes of status. Each is made under the lock on its row."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.utils import dateformat, timezone

from foundation.db import after_commit, write
from foundation.event_kinds import EventKind
from foundation.money import usd_text
from foundation.paging import get_or_404
from missions.lifecycle import cards, dispatch
from missions.lifecycle.change import Change
from missions.lifecycle.outcomes import end_goal, skip_unreached
from missions.models import Action, Approval, Goal, Handover, Mission
from missions.models.queries import open_goals_of
from missions.models.values import HandoverDue
from missions.tools.registry import Preview
from tenants import halting
from tenants.scoping import current_tenant

Status = Mission.Status
Reason = Mission.Reason

_NOT_RUN = (Action.Status.PROPOSED, Action.Status.WAITING, Action.Status.APPROVED)
_CARD_TITLES = {
    Reason.BUDGET: "Out of budget",
    Reason.DOOM_LOOP: "Stuck, and needs advice",
    Reason.BRAIN_ERROR: "Can’t go on",
}


@contextmanager
def changing(mission_id: str, *, or_errand: bool = False) -> Iterator[Change]:
    """A change from outside the worker. The wake-up commits with it, so it can't be lost."""
    with write():
        among = Mission.objects if or_errand else Mission.listed
        change = Change(get_or_404(among.select_for_update(no_key=True), pk=mission_id))
        yield change
        change.mission.revision += 1
        if not change.mission.leased:  # else the worker sees the new revision, and reschedules as it lets go
            reschedule(change)
        change.flush()


def set_status(mission: Mission, status: Status, reason: str = "", detail: str = "") -> None:
    """Its clock runs only while it is queued or running."""
    mission.status, mission.reason, mission.detail, mission.caveat = status, reason, detail, ""
    now = timezone.now()
    if mission.is_active:
        mission.active_since = mission.active_since or now
    elif mission.active_since:
        mission.active_sec += (now - mission.active_since).total_seconds()
        mission.active_since = None


def pause(
    change: Change, reason: Reason, detail: str, *, evidence: Sequence[str] = (), until: datetime | None = None
) -> None:
    """Unless a person paused it, a card says why and offers the remedy."""
    set_status(change.mission, Status.PAUSED, reason, detail)
    change.mission.not_before = until
    change.record(EventKind.MISSION_PAUSED, detail, reason=reason)
    if reason == Reason.BUDGET:
        _note_handover_due(change.mission)
    if reason != Reason.PERSON:
        preview = Preview("text", "\n".join(evidence)) if evidence else None
        if until:
            day = dateformat.format(until.astimezone(current_tenant().zone), "j F")
            detail += f" It tries again by itself when that renews, on {day}."
        cards.open_card(change, Approval.Kind(reason.value), _CARD_TITLES[reason], detail, preview)


def resume(change: Change, text: str, **data: Any) -> None:
    """Go on in place, from a pause or from a cap that has been raised."""
    mission = change.mission
    if mission.status == Status.FINISHED:
        halting.refuse_if_halted()
        _wind_up(change)  # its worker may not have let go yet, and its cards are withdrawn already
    if mission.reason == Reason.DOOM_LOOP:
        mission.trouble = {}
        for goal in open_goals_of(mission.id):  # the loop may have used the calls that the advice needs
            goal.iterations_forgiven = goal.iterations
            change.stage(goal)
    if mission.reason == Reason.BRAIN_ERROR:
        mission.plan_errors, mission.context_tokens, mission.reply_tokens = [], None, None
    set_status(mission, Status.RUNNING if mission.leased else Status.QUEUED)
    mission.not_before = mission.finished_at = None
    mission.handover_due = HandoverDue.NO
    if mission.has_handed_over:
        Handover.objects.filter(mission=mission).update(cleared=Handover.Cleared.REOPENED)
    mission.crashes = mission.brain_failures = mission.lost_calls = 0
    cards.withdraw(change, cards.PAUSE_KINDS)
    change.record(EventKind.MISSION_RESUMED, text, **data)


def finish(
    change: Change,
    reason: Reason,
    detail: str,
    its_cards: Sequence[Approval] | None = None,
    *,
    caveat: str = "",
    **data: Any,
) -> None:
    """`data` goes on its event."""
    mission = change.mission
    set_status(mission, Status.FINISHED, reason, detail)
    mission.caveat = caveat
    mission.finished_at, mission.pinned_until = timezone.now(), None
    # An unknown outcome stays in the inbox: it still may have happened.
    cards.withdraw(change, (*cards.PAUSE_KINDS, Approval.Kind.ACTION, Approval.Kind.QUESTION), its_cards)
    change.record(
        EventKind.MISSION_FINISHED,
        detail,
        reason=reason,
        steps=mission.steps,
        spent_usd=usd_text(mission.spent),
        **data,
    )
    _note_handover_due(mission)


def _note_handover_due(mission: Mission) -> None:
    if not mission.errand:
        mission.handover_due = HandoverDue.NOW


def ready_goal(mission: Mission, goals: Sequence[Goal], now: datetime) -> Goal | None:
    """Of the open goals, the one to work on: the earliest under way that can go on, else the first that can start."""
    for goal in goals:
        if goal.status == Goal.Status.RUNNING or (goal.wake_at and goal.wake_at <= now):
            return goal
    if mission.steps >= mission.config.max_steps:
        return None
    unfinished = {goal.number for goal in goals}
    return next((g for g in goals if g.status == Goal.Status.QUEUED and unfinished.isdisjoint(g.after)), None)


def reschedule(change: Change) -> None:
    """Work out the status and `due_at` of a mission that no worker holds, afresh from its rows."""
    mission, now = change.mission, timezone.now()
    change.save_rows()
    mission.due_at = None
    if mission.status == Status.FINISHED:
        _wind_up(change)
    elif mission.status == Status.PAUSED:
        mission.due_at = mission.not_before if mission.reason == Reason.BUDGET else None
    elif mission.status != Status.BACKLOG:
        _schedule_work(change, now)
    if mission.needs_recovery:
        mission.due_at = now + timedelta(seconds=max(mission.crashes, 1))
    if mission.due_at and mission.due_at <= now + timedelta(seconds=1):
        after_commit(dispatch.hint)


def _schedule_work(change: Change, now: datetime) -> None:
    mission = change.mission
    goals = open_goals_of(mission.id)
    waiting = [goal for goal in goals if goal.status == Goal.Status.WAITING]
    ready = not waiting or ready_goal(mission, goals, now)
    wake_at = now if ready else min((goal.wake_at for goal in waiting if goal.wake_at), default=None)
    if not ready and all(goal.needs_person for goal in waiting):
        if mission.status != Status.WAITING:
            set_status(mission, Status.WAITING)
            change.record(EventKind.MISSION_WAITING, "Waiting for you")
        mission.due_at = wake_at
        return
    set_status(mission, Status.QUEUED, detail=mission.detail if mission.not_before else "")
    wake_at = max(wake_at or now, mission.not_before or now)
    mission.due_at = min(wake_at, mission.deadline or wake_at)


def _wind_up(change: Change) -> None:
    """Leave nothing of a finished mission looking as if it still ran."""
    mission = change.mission
    goals = open_goals_of(mission.id)
    may_go_on = mission.reason in (Reason.MAX_STEPS, Reason.DEADLINE)  # from here, once the cap is raised
    for goal in goals:
        started = goal.status != Goal.Status.QUEUED
        if started:
            for action in Action.objects.filter(goal=goal, status__in=_NOT_RUN).order_by("number"):
                if not (may_go_on and _shares_one_that_ran(action)):
                    skip_unreached(change, action, "the mission ended first")
        if may_go_on:
            if started:
                goal.status, goal.wake_at, goal.needs_person = Goal.Status.WAITING, timezone.now(), False
                change.stage(goal)
        else:
            cut_short = Goal.Status.STOPPED if mission.reason == Reason.STOPPED else Goal.Status.FAILED
            status = cut_short if started else Goal.Status.SKIPPED
            end_goal(change, goal, status, f"The mission ended first. {mission.detail}")


def _shares_one_that_ran(action: Action) -> bool:
    """Told that it did not run, the model would send it a second time."""
    return bool(action.same_as) and Action.objects.filter(pk=action.same_as).exclude(status__in=_NOT_RUN).exists()
