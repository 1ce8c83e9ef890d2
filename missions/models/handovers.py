"""What a mission leaves for its owner: frozen when it ends, and shown alike wherever its result is shown."""

from dataclasses import dataclass, field

from django.db import models

from foundation.typed_json import typed_json
from foundation.values import cut
from missions.models.missions import Mission
from missions.models.values import News, Undone
from tenants.models import PublicRow

ENDINGS: dict[str, str] = {
    Mission.Reason.BUDGET: "Out of budget",
    Mission.Reason.MAX_STEPS: "Out of steps",
    Mission.Reason.DEADLINE: "Out of time",
    Mission.Reason.FAILED: "Failed",
    Mission.Reason.GUARDRAIL: "Blocked",
    Mission.Reason.STOPPED: "Stopped",
}


@dataclass(frozen=True)
class Deliverable:
    path: str
    size: int


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: str
    added: int
    removed: int
    patch: str = ""


@dataclass(frozen=True)
class NetChange:
    files: list[ChangedFile] = field(default_factory=list)  # the first few
    count: int = 0
    added: int = 0
    removed: int = 0
    tests_changed: list[str] = field(default_factory=list)  # that were there before, and lost lines
    rebuilt: list[str] = field(default_factory=list)  # folders of installed or cached files, which are only named


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    command: str = ""


@dataclass(frozen=True)
class RanCommand:
    command: str
    failed: bool
    exit_code: int | None
    output: str  # its start and its end


@dataclass(frozen=True)
class Evidence:
    checks: list[CheckResult] = field(default_factory=list)
    commands: list[RanCommand] = field(default_factory=list)  # the last few
    reviewed: bool = False  # by a model, whose doubts are among the caveats


class Handover(PublicRow):
    class Cleared(models.TextChoices):
        NOT = ""
        ACCEPTED = "accepted"
        REOPENED = "reopened"  # its mission went on, and will make another
        OLD = "old"  # it was made for a mission that had ended days before

    class State(models.TextChoices):
        """For a mission that was not completed, the reason takes its place."""

        VERIFIED = "verified"
        REVIEWED = "reviewed"
        UNREVIEWED = "unreviewed"
        UNDONE = "undone"

    mission = models.OneToOneField(Mission, models.CASCADE, related_name="handover")
    schedule_id = models.CharField(max_length=23, default="")
    at = models.DateTimeField()
    outcome = models.CharField(max_length=12)  # a State, or its mission's Reason
    headline = models.TextField(default="")
    summary = models.TextField(default="")
    news = models.CharField(max_length=10, choices=News, default=News.NORMAL)
    deliverables = typed_json(list[Deliverable], default=list)
    excerpt = models.TextField(default="")  # how the main one starts
    change = typed_json(NetChange, default=NetChange)
    evidence = typed_json(Evidence, default=Evidence)
    caveats = models.JSONField(default=list)
    cost = models.BigIntegerField(default=0)
    outside = models.TextField(default="")  # what its words may have come from
    is_trouble = models.BooleanField(default=False)  # it failed, met a cap or has a caveat
    cleared = models.CharField(max_length=10, choices=Cleared, default="")
    accepted_by = models.CharField(max_length=200, default="")

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "at"], name="handover_by_time"),
            models.Index(fields=["tenant", "cleared", "at"], name="handover_by_clearing"),
            models.Index(fields=["schedule_id", "at"], name="handover_by_schedule"),
        ]

    @property
    def state(self) -> str:
        return self.State.UNDONE if self.mission.undone else self.outcome

    @property
    def is_completed(self) -> bool:
        return self.outcome in self.State.values

    @property
    def worth(self) -> str:
        """How it ended, and what stands behind the agent's word."""
        if self.mission.undone:
            return Undone(self.mission.undone).words
        if not self.is_completed:
            return ENDINGS[self.outcome]
        if self.outcome != self.State.VERIFIED:
            return "Reviewed by a model" if self.outcome == self.State.REVIEWED else "Unreviewed"
        checks = self.evidence.checks
        if len(checks) == 1 and 0 < len(checks[0].command) <= 30:
            return f"Verified by {checks[0].command}"
        return f"Verified by {len(checks)} checks" if len(checks) > 1 else "Verified by its check"

    @property
    def lead(self) -> str:
        """Its headline, or else how its summary starts."""
        first = next((line.strip("#*> \t") for line in self.summary.splitlines() if line.strip("#*>-= \t")), "")
        return self.headline or cut(first, 200) or self.mission.title


def kept_name(mission_id: str) -> str:
    """Under which its workspace's history keeps the files that a mission handed over."""
    return f"{mission_id}.handover"
