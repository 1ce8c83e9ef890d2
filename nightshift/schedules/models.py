from django.db import models

from tenants.models import PublicRow


class Schedule(PublicRow):
    """A mission that starts by itself, once or again and again."""

    name = models.CharField(max_length=100)
    mission = models.JSONField()  # its text and settings
    timing = models.JSONField()
    own_workspace = models.CharField(max_length=50)  # used unless the settings name another
    if_waiting = models.CharField(max_length=10, default="replace")
    enabled = models.BooleanField(default=True)
    held_by_halt = models.BooleanField(default=False)  # it is resumed when the halt is lifted
    next_at = models.DateTimeField(null=True)  # None: paused, or no slot is left
    zone = models.CharField(max_length=64)  # the one that `next_at` was worked out in
    last_mission_id = models.CharField(max_length=23, default="")
    version = models.PositiveIntegerField(default=0)  # raised by each change and each slot taken
    request_key = models.CharField(max_length=200, null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "request_key"], name="one_schedule_per_key")]
        indexes = [
            models.Index(fields=["next_at"], name="schedule_due"),
            models.Index(fields=["tenant", "id"], name="schedule_by_time"),
        ]


class Slot(PublicRow):
    """What became of one time at which a schedule was due."""

    class Fate(models.TextChoices):
        RAN = "ran"
        REPLACED = "replaced"  # it ran, in place of a run that waited
        SKIPPED = "skipped"
        MISSED = "missed"
        NO_BUDGET = "no_budget"
        FAILED = "failed"  # its mission could not be launched

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="+", db_index=False)
    number = models.PositiveIntegerField()
    due_at = models.DateTimeField()
    fate = models.CharField(max_length=10, choices=Fate)
    detail = models.TextField(default="")
    count = models.PositiveIntegerField(default=1)  # the oldest slots of a long downtime share one row
    mission_id = models.CharField(max_length=23, default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "number"], name="one_slot_per_number")]
