from django.db import models
from django.utils import timezone

from tenants.models import Member, TenantRow

DEFAULT_HOUR = 7


class Narration(TenantRow):
    """The model's story of one set of facts. Whoever makes the row makes the call."""

    class State(models.TextChoices):
        WRITING = "writing"
        ANSWERED = "answered"  # final, even if no sentence passed the check
        FAILED = "failed"

    digest = models.CharField(max_length=64)
    state = models.CharField(max_length=10, choices=State, default=State.WRITING)
    started_at = models.DateTimeField(default=timezone.now)
    leased_until = models.DateTimeField(null=True)  # from when another may take it over
    model = models.CharField(max_length=200, default="")
    sentences = models.JSONField(default=list)
    dropped = models.JSONField(default=list)  # why, for each sentence
    was_read = models.BooleanField(default=False)  # a second time, by the model
    problem = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "digest"], name="one_narration_of_facts")]
        indexes = [models.Index(fields=["tenant", "started_at"], name="narration_by_time")]


class Morning(TenantRow):
    """One day's report, kept as it was written."""

    day = models.DateField()
    since = models.DateTimeField()
    until = models.DateTimeField()
    leased_until = models.DateTimeField(null=True)  # None once it is written
    title = models.TextField(default="")
    report = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "day"], name="one_morning_a_day")]


class ReportHour(TenantRow):
    hour = models.PositiveSmallIntegerField(default=DEFAULT_HOUR)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_report_hour")]


class Settled(TenantRow):
    """Trouble of one kind, up to a time, that has been dealt with or dismissed. A star stands for any."""

    about = models.CharField(max_length=23)  # a mission's or a schedule's id, or nothing for the tenant's own
    kind = models.CharField(max_length=40)
    until = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["tenant", "about", "until"], name="settled_by_subject")]


class Visit(TenantRow):
    """A person's latest visit to Today."""

    member = models.OneToOneField(Member, models.CASCADE, related_name="+")
    since = models.DateTimeField()  # what it covered
    last_look = models.DateTimeField()
