"""Tells the model what is left of its money and time, and that a cap is near while it can still save its work."""

from datetime import timedelta

from foundation.event_kinds import EventKind
from foundation.money import dollars
from missions.brain import prompts
from missions.brain.provider import Brain
from missions.loop.agent import means
from missions.loop.agent.context import Conversation
from missions.loop.worker.paying import money_left
from missions.loop.worker.run import Run
from missions.models import Goal

# The last eighth or so of the money can't be spent, because each call has to fit at its worst.
SHARE_OF_MONEY, SHARE_OF_TIME, SHARE_OF_CALLS = 0.25, 0.1, 0.1
MOST_TIME, MOST_CALLS = timedelta(minutes=30), 10


def _tell_at_half(run: Run, brain: Brain, conversation: Conversation) -> bool:
    """The brief says what was left when it was written, and must not change."""
    mission, goal = run.mission, conversation.goal
    if goal.told_at_half:
        return False
    half_the_time = timedelta(hours=mission.config.max_hours / 2)
    if mission.spent <= money_left(run, brain) and means.time_left(mission) >= half_the_time:
        return False
    goal.told_at_half = True
    if conversation.turns:
        conversation.say(prompts.render("left", left=means.left(run, brain)))
    return bool(conversation.turns)


def warn(run: Run, brain: Brain, conversation: Conversation) -> bool:
    """Once for each cap, and once more if it is raised. Says whether it told the model anything."""
    goal = conversation.goal
    near = _near(run, brain, goal)
    if list(near) == goal.warned_of:
        return not near and _tell_at_half(run, brain, conversation)
    is_news = not set(near) <= set(goal.warned_of)
    goal.warned_of = list(near)
    last_cost = dollars(run.mission.last_call_cost) if "money" in near else ""
    conversation.say(prompts.render("near_cap", left=list(near.values()), last_cost=last_cost))
    if is_news:
        run.record(
            EventKind.CAP_NEAR,
            f"Told the agent to save its work: {' and '.join(near.values())} left",
            goal,
            caps=list(near),
        )
    return True


def _near(run: Run, brain: Brain, goal: Goal) -> dict[str, str]:
    """What is left under each cap that is near."""
    mission, near = run.mission, {}
    if mission.last_call_cost:
        left = money_left(run, brain)
        # Once told, it stays so until the cap is raised, even if the calls get cheaper.
        margin = (left + mission.spent) * (2 if "money" in goal.warned_of else 1) * SHARE_OF_MONEY
        if left - mission.last_call_cost < margin:
            near["money"] = dollars(left)
    if (time_left := means.time_left(mission)) < min(
        timedelta(hours=mission.config.max_hours) * SHARE_OF_TIME, MOST_TIME
    ):
        near["time"] = means.in_words(time_left)
    limit = mission.config.max_iterations
    if (calls := limit - goal.calls_used) <= min(limit * SHARE_OF_CALLS, MOST_CALLS):
        near["calls"] = f"{calls} turn{'s' * (calls != 1)}"
    return near
