"""How actions and goals end."""

from collections.abc import Iterable

from django.utils import timezone

from foundation.event_kinds import EventKind
from missions.lifecycle.change import Change
from missions.models import Action, Goal

EXCERPT = 600


def close_action(change: Change, action: Action, status: Action.Status, result: str, advice: str = "") -> None:
    """Give an action its one result."""
    action.status, action.result, action.ended_at = status, result, timezone.now()
    change.mission.has_read = True
    change.stage(action)
    change.record(
        EventKind.ACTION_SHARED if action.same_as else EventKind(f"action.{status}"),  # it ran once, so it counts once
        action.title,
        action.goal_id,
        action_id=action.id,
        number=action.number,
        tool=action.tool,
        effect=action.effect,
        target=action.target[:EXCERPT],
        allowed_by=action.allowed_by,
        changed_paths=action.changed_paths[:50],
        result=result[:EXCERPT],
        result_cut=len(result) > EXCERPT,
        **({"advice": advice} if advice else {}),
    )
    if action.awaited:
        for equal in Action.objects.filter(mission=change.mission, same_as=action.id, status=Action.Status.WAITING):
            wake(change, equal)
        change.outdated = True


def skip_unreached(change: Change, action: Action, why: str) -> None:
    action.held_back = Action.HeldBack.NEVER_REACHED
    close_action(change, action, Action.Status.SKIPPED, f"Not run: {why}.")


def wake(change: Change, action: Action) -> None:
    """Let the goal that waits for this action go on."""
    goal = Goal.objects.get(pk=action.goal_id)
    if goal.status == Goal.Status.WAITING:
        goal.wake_at, goal.needs_person = timezone.now(), False
        change.stage(goal)


def end_goal(change: Change, goal: Goal, status: Goal.Status, result: str, open_goals: Iterable[Goal] = ()) -> None:
    """If the goal failed, those of `open_goals` that had to follow it are skipped."""
    goal.status, goal.result = status, result
    goal.claim = goal.wake_at = None
    goal.needs_person, goal.brief, goal.note = False, "", ""
    change.stage(goal)
    evidence = {"verified": goal.verified, "files": goal.files} | ({"caveats": goal.caveats} if goal.caveats else {})
    evidence |= {"headline": goal.headline} if goal.headline else {}
    change.record(EventKind(f"goal.{status}"), goal.title, goal, result=result[: EXCERPT * 4], **evidence)
    if status != Goal.Status.FAILED:
        return
    lost = {goal.number}
    for later in open_goals:
        if later.status == Goal.Status.QUEUED and lost.intersection(later.after):
            lost.add(later.number)
            end_goal(change, later, Goal.Status.SKIPPED, f"It had to follow “{goal.title}”, which failed.")
