"""What a person can do to a mission once it exists."""

from typing import Annotated

from pydantic import Field

from foundation.db import write
from foundation.errors import Conflict
from foundation.event_kinds import EventKind
from foundation.money import dollars
from foundation.paging import get_or_404
from foundation.values import Input, Storable, Usd
from missions.config import Hours, Line, Steps
from missions.lifecycle import state
from missions.lifecycle.change import Change
from missions.lifecycle.outcomes import end_goal
from missions.models import Goal, Mission
from missions.models.queries import open_goals_of
from missions.services import handovers
from missions.services.launch import begin, check_brain, note_hits, screened
from tenants import halting
from tenants.access import Actor
from tenants.models import Role

Status = Mission.Status
Reason = Mission.Reason
MAX_NOTES = 100


class Caps(Input):
    max_steps: Steps | None = None
    budget_usd: Usd | None = None
    max_hours: Hours | None = None


class Note(Input):
    text: Annotated[str, Field(min_length=1, max_length=4000), Storable]


class FollowUp(Note):
    steps: Steps = Field(3, description="How many more goals it may start, at least.")


class GoalEdit(Input):
    title: Line


def start(actor: Actor, mission_id: str) -> Mission:
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        _require(change.mission, "started", Status.BACKLOG)
        halting.refuse_if_halted()
        check_brain(change.mission)
        begin(change)
    return change.mission


def pause(actor: Actor, mission_id: str) -> Mission:
    """A model call or tool that is under way ends first, and its result is kept."""
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        _require(change.mission, "paused", Status.QUEUED, Status.RUNNING, Status.WAITING)
        state.pause(change, Reason.PERSON, f"Paused by {actor.name}")
    return change.mission


def resume(actor: Actor, mission_id: str) -> Mission:
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        _require(change.mission, "resumed", Status.PAUSED)
        state.resume(change, f"Resumed by {actor.name}")
    return change.mission


def stop(actor: Actor, mission_id: str) -> Mission:
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        if change.mission.status == Status.FINISHED:
            raise Conflict("This mission has already finished.")
        state.finish(change, Reason.STOPPED, f"Stopped by {actor.name}")
        _stop_errands(change.mission)
    if not change.mission.leased:  # else its worker does, once it has stopped
        handovers.make(mission_id)
    return change.mission


def _stop_errands(mission: Mission) -> None:
    """Their cards are shown as the mission's own, so they end with it."""
    errands = Mission.objects.filter(errand_for=mission).exclude(status=Status.FINISHED)
    for errand_id in list(errands.order_by("pk").values_list("pk", flat=True)):
        with state.changing(errand_id, or_errand=True) as change:
            if change.mission.status != Status.FINISHED:
                state.finish(change, Reason.STOPPED, mission.detail)


def change_caps(actor: Actor, mission_id: str, caps: Caps) -> Mission:
    """Also resumes a mission that the old cap held."""
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        mission, before = change.mission, change.mission.config
        _set_caps(change, actor, caps)
        config = mission.config
        freed = {
            Reason.BUDGET: config.budget_usd > before.budget_usd,
            Reason.MAX_STEPS: config.max_steps > mission.steps,
            Reason.DEADLINE: config.max_hours * 3600 > mission.sec_used,
        }
        if mission.reason and freed.get(Reason(mission.reason)):
            state.resume(change, "Resumed with a higher cap")
    return change.mission


def _set_caps(change: Change, actor: Actor, caps: Caps) -> None:
    mission = change.mission
    if given := caps.model_dump(mode="json", exclude_none=True):
        mission.settings = mission.settings | given
        config = mission.config
        text = f"Set the caps to {config.max_steps} steps, {dollars(mission.budget)} and {config.max_hours:g} hours"
        change.record(EventKind.MISSION_CAPS_CHANGED, text, by=actor.name, **given)


def send_message(actor: Actor, mission_id: str, note: Note) -> Mission:
    """Steers the mission's next turn, and all that follow."""
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        if change.mission.status == Status.FINISHED:
            raise Conflict("This mission has finished. Follow up on it instead.")
        add_note(change, actor, note.text)
    return change.mission


def add_note(change: Change, actor: Actor, text: str) -> None:
    mission = change.mission
    if len(mission.notes) >= MAX_NOTES:
        raise Conflict(f"A mission takes at most {MAX_NOTES} messages. Launch a new one.")
    text, hits = screened(text, "text")
    mission.notes = [*mission.notes, text]
    change.record(EventKind.MESSAGE_SENT, text, by=actor.name)
    note_hits(change, hits, "a message")


def follow_up(actor: Actor, mission_id: str, more: FollowUp) -> Mission:
    """Reopen a finished mission with a new request. It keeps its files, its results and its budget."""
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        mission = change.mission
        _require(mission, "followed up", Status.FINISHED)
        if mission.leased or mission.needs_recovery or mission.due_at:
            raise Conflict("This mission is still winding up. Try again in a moment.")
        _choose_brain_again(mission)
        add_note(change, actor, more.text)
        if (steps := min(mission.steps + more.steps, 1000)) > mission.config.max_steps:
            _set_caps(change, actor, Caps(max_steps=steps))
        if mission.workspace.setup_command and not mission.workspace.set_up:  # it has been changed since
            mission.phase = Mission.Phase.STARTING
        Goal.objects.filter(mission=mission).exclude(status__in=Goal.OPEN).update(handed_over=True)
        mission.reviewed, mission.doubts = False, []
        mission.undone = ""  # its goals go on saying so
        mission.verified, mission.sec_before_follow_up, mission.trouble = False, mission.active_sec, {}
        mission.started_at = mission.started_at or mission.finished_at
        state.resume(change, f"Followed up by {actor.name}", follow_up=True)
    return change.mission


def _choose_brain_again(mission: Mission) -> None:
    """The offline brain can't read a request, so a model that has been connected since takes over."""
    mission.offline = False
    check_brain(mission)
    if mission.offline and mission.config.enabled and mission.reason == Reason.COMPLETED:
        raise Conflict("The offline brain can't read a follow-up. Connect a model first.")


def edit_goal(actor: Actor, mission_id: str, goal_id: str, edit: GoalEdit) -> Mission:
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        goal = _queued_goal(change.mission, goal_id)
        was, goal.title = goal.title, screened(edit.title, "title")[0]
        change.stage(goal)
        change.record(EventKind.GOAL_EDITED, goal.title, goal, was=was, by=actor.name)
    return change.mission


def drop_goal(actor: Actor, mission_id: str, goal_id: str) -> Mission:
    """The goals that had to follow it now follow what it followed."""
    actor.require(Role.OPERATOR)
    with state.changing(mission_id) as change:
        goal = _queued_goal(change.mission, goal_id)
        for later in open_goals_of(change.mission.id):
            if goal.number in later.after:
                later.after = sorted({*later.after, *goal.after} - {goal.number})
                change.stage(later)
        end_goal(change, goal, Goal.Status.SKIPPED, f"Dropped by {actor.name}. Don't propose it again.")
    return change.mission


def _queued_goal(mission: Mission, goal_id: str) -> Goal:
    goal = get_or_404(Goal.objects.filter(mission=mission), pk=goal_id)
    if goal.status != Goal.Status.QUEUED:
        raise Conflict("This goal has already started.")
    return goal


def _require(mission: Mission, verb: str, *statuses: Status) -> None:
    if mission.status not in statuses:
        where = "in the backlog" if mission.status == Status.BACKLOG else mission.status
        raise Conflict(f"This mission is {where}, so it can't be {verb}.")


def resume_after_change(kind: EventKind, **_: object) -> None:
    """A new budget or model may be what paused missions were waiting for."""
    reasons = {
        EventKind.BUDGET_CHANGED: [Reason.BUDGET],
        EventKind.BRAIN_CHANGED: [Reason.BUDGET, Reason.BRAIN_ERROR],
    }.get(kind)
    if not reasons:
        return
    with write():
        paused = Mission.objects.filter(status=Status.PAUSED, reason__in=reasons)
        for mission_id in list(paused.order_by("pk").values_list("pk", flat=True)):
            with state.changing(mission_id, or_errand=True) as change:
                mission = change.mission
                held_by_own_budget = kind == EventKind.BUDGET_CHANGED and mission.held_by == "mission"
                if mission.reason in reasons and not held_by_own_budget:
                    state.resume(change, f"Resumed, because the {kind.removesuffix('.changed')} was changed")
