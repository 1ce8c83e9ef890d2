"""A step of an errand. It never asks a model, and ends when its one action has a result."""

from django.utils import timezone

from missions.lifecycle import state
from missions.lifecycle.outcomes import end_goal
from missions.loop.agent import turn
from missions.loop.agent.context import Conversation
from missions.loop.worker.endings import Finish, Wait
from missions.loop.worker.run import Run
from missions.models import Goal, Mission


def step(run: Run) -> None:
    if not run.open_goals:
        raise Finish(Mission.Reason.COMPLETED, "Its action has a result")
    goal = state.ready_goal(run.mission, run.open_goals, timezone.now())
    if goal is None:
        raise Wait
    if Conversation.of(run, goal).open_action():
        turn.work_on(run, goal)
    else:
        end_goal(run, goal, Goal.Status.ANSWERED, "")
