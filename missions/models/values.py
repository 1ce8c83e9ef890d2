"""The values that the loop keeps in JSON columns."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from django.db.models import TextChoices


@dataclass(frozen=True)
class Claim:
    """How the model says that a goal ended, while that is being checked."""

    status: Literal["done", "answered", "failed"]
    summary: str
    files: list[str] = field(default_factory=list)
    checks_passed: int = 0
    headline: str = ""
    news: str = "normal"


class News(TextChoices):
    IMPORTANT = "important"
    NORMAL = "normal"
    NONE = "none"


class HandoverDue(TextChoices):
    NO = ""
    NOW = "now"
    FROM_STORED = "stored"  # its mission ended before there were handovers


class Undone(TextChoices):
    """How much of some work's changes a person has taken back."""

    NOT = ""
    PARTLY = "partly"
    WHOLLY = "wholly"

    @property
    def words(self) -> str:
        return "Undone" if self == Undone.WHOLLY else "Partly undone"


Trouble = Literal["loop", "plans", "goal_check", "mission_check"]


class Rung(IntEnum):
    NONE = 0
    NUDGE = 1
    NEW_PLAN = 2
    STRONGER_MODEL = 3
    PERSON = 4


class Escalation(NamedTuple):
    """How far one kind of trouble has taken a mission up the ladder."""

    rung: Rung
    symptom: str
