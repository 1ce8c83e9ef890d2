from django.db import models

from missions.models.tracking import TrackedRow
from tenants.models import PublicRow


class Approval(TrackedRow):
    """A card in the inbox: something that only a person can settle."""

    class Kind(models.TextChoices):
        ACTION = "action"
        QUESTION = "question"
        OUTCOME_UNKNOWN = "outcome_unknown"
        DOOM_LOOP = "doom_loop"
        BUDGET = "budget"
        BRAIN_ERROR = "brain_error"

    class Status(models.TextChoices):
        PENDING = "pending"
        DECIDED = "decided"
        WITHDRAWN = "withdrawn"
        EXPIRED = "expired"

    mission = models.ForeignKey("missions.Mission", models.CASCADE, related_name="+")
    action = models.ForeignKey("missions.Action", models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind)
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    version = models.PositiveIntegerField(default=1)
    title = models.TextField()
    gist = models.TextField(default="")  # the start of what it sends, to tell cards with one title apart
    tool = models.CharField(max_length=200, default="")
    arguments = models.JSONField(default=dict)
    agent_says = models.TextField(default="")
    why_it_asks = models.TextField(default="")
    preview = models.JSONField(default=dict)
    expires_at = models.DateTimeField(null=True)
    decision = models.CharField(max_length=10, default="")
    note = models.TextField(default="")
    decided_by = models.CharField(max_length=200, default="")
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "id"], name="approval_by_time"),
            models.Index(fields=["tenant", "closed_at", "id"], name="approval_by_decision"),
            models.Index(fields=["tenant", "status", "id"], name="approval_by_status"),
            models.Index(fields=["tenant", "status", "mission", "id"], name="approval_by_mission"),
        ]

    @property
    def what_ran(self) -> str:
        """Its title, unless an edit has changed what that says."""
        return self.action.title if self.action and self.action.edited and self.closed_at else self.title


class Rule(PublicRow):
    """A standing yes or no to a tool with a target, for one mission, one schedule or the whole tenant."""

    allows = models.BooleanField(default=True)
    tool = models.CharField(max_length=200)
    target = models.TextField(default="")  # empty: any
    mission = models.ForeignKey("missions.Mission", models.CASCADE, null=True, related_name="+")
    schedule_id = models.CharField(max_length=23, default="")
    after_outside_content = models.BooleanField(default=False)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    created_by = models.CharField(max_length=200)
    uses = models.PositiveIntegerField(default=0)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "mission"], name="rule_by_scope")]

    @property
    def scope(self) -> str:
        return "mission" if self.mission_id else "schedule" if self.schedule_id else "tenant"
