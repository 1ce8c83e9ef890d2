from django.db import models
from django.utils import timezone

from tenants.models import TenantRow


class Heartbeat(models.Model):
    """A process's word that it still does one job. It takes the row away when it is stopped."""

    class Job(models.TextChoices):
        WEB = "web"
        WORKER = "worker"
        SCHEDULER = "scheduler"

    process = models.CharField(max_length=23)
    job = models.CharField(max_length=10, choices=Job)
    at = models.DateTimeField()
    awake = models.CharField(max_length=10, default="")  # how keeping the machine awake last went

    class Meta:
        constraints = [models.UniqueConstraint(fields=["process", "job"], name="one_heartbeat_per_job")]


class Uptime(models.Model):
    """One row: when any worker was last known to run."""

    seen_at = models.DateTimeField()


class Probe(TenantRow):
    """How the last check that needs the network went, so that a page can show it without waiting."""

    subject = models.CharField(max_length=23)  # "brain", or a connector's id
    at = models.DateTimeField(default=timezone.now)
    reachable = models.BooleanField()
    found = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "subject"], name="one_probe_per_subject")]
