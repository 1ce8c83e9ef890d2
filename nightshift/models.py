from django.db import models

from missions.config import Level
from nightshift.report.models import Morning, Narration, ReportHour
from tenants.models import TenantRow

__all__ = ["Autopilot", "Morning", "Narration", "ReportHour"]


class Autopilot(TenantRow):
    """How a tenant's ticks run."""

    enabled = models.BooleanField(default=False)
    interval_sec = models.PositiveIntegerField(default=30)
    level = models.CharField(max_length=10, default=Level.SUGGEST.value)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_autopilot")]
