"""The four ways in which a step can end early. Any part of a step may raise one, and `advance.py` carries it out."""

from dataclasses import dataclass, field
from typing import Any

from missions.models import Mission


class StepEnded(BaseException):
    """Not an `Exception`, so that neither a tool nor a script's callable can swallow it."""


class StartAgain(StepEnded):
    """What the step began from has changed, so it is taken again from the rows."""


@dataclass
class Wait(StepEnded):
    """The worker lets go. With no `seconds`, the rows say when the mission is due again."""

    seconds: float | None = None


@dataclass
class Pause(StepEnded):
    """Only a person can help, so a card asks them."""

    reason: Mission.Reason
    detail: str
    evidence: list[str] = field(default_factory=list)


@dataclass
class Finish(StepEnded):
    reason: Mission.Reason
    detail: str
    caveat: str = ""
    event_data: dict[str, Any] = field(default_factory=dict)
