from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from foundation.errors import Conflict
from missions.loop.agent import planning, scripts
from missions.loop.agent.scripts import Entry


@runtime_checkable
class GoalProposer(Protocol):
    def propose(self, mission: str, history: Sequence[Entry]) -> Sequence[str]:
        """The next goals, in order. None at all says that the mission is complete."""


class TemplateGoalProposer:
    """Proposes each of its templates once, with `{mission}` filled in. It needs no model."""

    TEMPLATES = ("Outline: {mission}", "Carry out: {mission}", "Review the result: {mission}")

    def __init__(self, templates: Sequence[str] = TEMPLATES) -> None:
        self.templates = list(templates)

    def propose(self, mission: str, history: Sequence[Entry]) -> list[str]:
        return [template.replace("{mission}", mission) for template in self.templates[len(history) :]]


class LLMGoalProposer:
    """Asks the tenant's model, as the dashboard does. A proposer of your own may call it, to filter what it offers."""

    def propose(self, mission: str, history: Sequence[Entry]) -> list[str]:
        run = scripts.proposing.get()
        if run is None:
            raise Conflict("LLMGoalProposer works only inside run_autonomous, so that a budget holds its calls.")
        return planning.titles_from_model(run)
