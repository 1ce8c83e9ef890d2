from django.db import models
from django.utils import timezone

from missions.config import Level
from missions.models import Action, Mission
from tenants.models import TenantRow


class Autopilot(TenantRow):
    """How a tenant's ticks run, and where they stand."""

    enabled = models.BooleanField(default=False)
    interval_sec = models.PositiveIntegerField(default=30)
    level = models.CharField(max_length=10, default=Level.SUGGEST.value)
    instructions = models.TextField(default="")
    working_hours = models.JSONField(null=True)

    due_at = models.DateTimeField(default=timezone.now)  # the soonest, before the working hours are applied
    last_ended_at = models.DateTimeField(null=True)
    last_summary = models.TextField(default="")
    looked_at = models.DateTimeField(null=True)  # when the brain was last shown how things stand
    seen_settings = models.CharField(max_length=64, default="")
    failures = models.PositiveIntegerField(default=0)
    paused_since = models.DateTimeField(null=True)
    paused_because = models.TextField(default="")
    held_by_halt = models.BooleanField(default=False)  # it is switched on when the halt is lifted

    leased_until = models.DateTimeField(null=True)
    fence = models.PositiveIntegerField(default=0)
    called_off = models.BooleanField(default=False)  # the tick under way may start nothing

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_autopilot")]
        indexes = [models.Index(fields=["due_at"], condition=models.Q(enabled=True), name="autopilot_due")]


class Considered(TenantRow):
    """A backlog mission that a tick has weighed, so that it is no longer new."""

    mission = models.OneToOneField(Mission, models.CASCADE, related_name="considered")
    settings = models.CharField(max_length=64)  # under other settings it is new again
    claim = models.ForeignKey(Action, models.SET_NULL, null=True, related_name="+")
