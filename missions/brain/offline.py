"""A brain that needs no model. It follows a fixed recipe through the real loop, and says so in all that it makes."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from django.utils.text import slugify

from missions.brain.messages import Answer, RawCall, Reply
from missions.brain.parts import CallResult, ChatMessage, Text
from missions.brain.replies import read_reply

LABEL = "[offline]"
_STAGES = {
    "Outline": ["What is the aim, and who is it for?", "What is known already?", "What is out of scope?"],
    "List the open questions": ["Which facts have to be looked up?", "Who could answer them?", "What could go wrong?"],
    "Plan the next steps": ["What is the smallest useful step?", "What does it need?", "How will it be checked?"],
}


class Recipe(Protocol):
    """What answers in a model's place: this module, or the sample night's script."""

    def plan(self, mission_text: str, titles_started: Sequence[str]) -> Reply: ...

    def work(self, mission_text: str, goal_title: str, messages: Sequence[ChatMessage]) -> Reply: ...


def goal_titles(mission_text: str) -> list[str]:
    topic = " ".join(mission_text.split())[:80]
    return [f"{LABEL} {stage}: {topic}" for stage in _STAGES]


def plan(mission_text: str, titles_started: Sequence[str]) -> Reply:
    return plan_of(goal_titles(mission_text), titles_started)


def work(mission_text: str, goal_title: str, messages: Sequence[ChatMessage]) -> Reply:
    """Write the goal's worksheet, then report what really became of that write."""
    stage = next((stage for stage in _STAGES if goal_title.startswith(f"{LABEL} {stage}")), "Outline")
    path = f"offline-{slugify(stage)}.md"
    results = results_in(messages)
    if not results:
        questions = "".join(f"- [ ] {question}\n" for question in _STAGES[stage])
        content = (
            f"# {stage}\n\n> Made by the offline brain from a fixed template. No model read this mission.\n\n"
            f"**Mission:** {mission_text}\n\n{questions}"
        )
        return tool_call(
            f"{LABEL} I'll put a worksheet for this goal in {path}.", "write_file", path=path, content=content
        )
    if not results[0].done:
        summary = f"{LABEL} No worksheet was made. {results[0].text}"
        return tool_call("", "finish_goal", status="failed", summary=summary)
    path = results[0].target  # the owner may have edited it
    summary = f"{LABEL} Wrote {path}, a worksheet from a template. Connect a model for real work."
    return tool_call("", "finish_goal", status="done", summary=summary, files=[path])


def plan_of(titles: Iterable[str], titles_started: Sequence[str]) -> Reply:
    left = [title for title in titles if title not in titles_started]
    return Reply(text=json.dumps({"complete": not left, "goals": [{"title": title} for title in left]}))


def results_in(messages: Sequence[ChatMessage]) -> list[CallResult]:
    return [result for message in messages for result in message.results]


def tool_call(text: str, name: str, **arguments: Any) -> Reply:
    return read_reply(Answer([Text(text), RawCall("", name, arguments)]), lambda value, tool="": value)
