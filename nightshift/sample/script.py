"""Answers for the model in the sample night. The loop, the gate and the tools that act on it are the real ones."""

from collections.abc import Sequence
from copy import deepcopy

from missions.brain.messages import Reply
from missions.brain.offline import plan_of, results_in, tool_call
from missions.brain.parts import ChatMessage
from nightshift.sample.story import SCENES

_GOALS = {scene.text: scene.goals for scene in SCENES}


def plan(mission_text: str, titles_started: Sequence[str]) -> Reply:
    return plan_of(_GOALS.get(mission_text, {}), titles_started)


def work(mission_text: str, goal_title: str, messages: Sequence[ChatMessage]) -> Reply:
    replies = _GOALS.get(mission_text, {}).get(goal_title, [])
    results = results_in(messages)
    if len(results) >= len(replies):
        return _gives_up("The script has no more to say.")
    if results and results[-1].name in ("write_file", "edit_file") and not results[-1].done:
        return _gives_up("The change was not made, so the goal ends here.")
    return deepcopy(replies[len(results)])


def _gives_up(why: str) -> Reply:
    return tool_call("", "finish_goal", status="failed", summary=f"[scripted] {why}")
