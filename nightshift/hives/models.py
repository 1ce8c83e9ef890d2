from django.db import models
from django.utils import timezone

from tenants.models import PublicRow


class Hive(PublicRow):
    """A thread of messages that people, missions and ticks share."""

    name = models.CharField(max_length=50)
    last_post_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_hive_name")]


class Post(PublicRow):
    hive = models.ForeignKey(Hive, models.CASCADE, related_name="+", db_index=False)
    text = models.TextField()
    author = models.CharField(max_length=200)
    by_agent = models.BooleanField(default=False)
    mission_id = models.CharField(max_length=23, default="")
    tainted_by = models.TextField(default="")
    # Flags and not a cursor, since posts need not commit in the order of their ids.
    seen_by_tick = models.BooleanField(default=False)
    wakes_tick = models.BooleanField(default=True)

    class Meta:
        indexes = [
            models.Index(fields=["hive", "id"], name="post_by_hive"),
            models.Index(fields=["tenant", "id"], name="post_by_time"),
            models.Index(fields=["tenant", "wakes_tick"], condition=models.Q(seen_by_tick=False), name="post_unseen"),
        ]
