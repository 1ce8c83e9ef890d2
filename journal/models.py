from typing import Any, ClassVar, NoReturn, Self

from django.db import models
from django.utils import timezone
from django_scopes import ScopedManager

from tenants.models import TenantRow


class AppendOnly(Exception):
    def __init__(self) -> None:
        super().__init__("Events are never changed or removed.")


class EventQuerySet(models.QuerySet["Event"]):
    def update(self, **kwargs: Any) -> NoReturn:
        raise AppendOnly

    def delete(self) -> NoReturn:
        raise AppendOnly


class Event(TenantRow):
    """One thing that happened. A mission's events are numbered from 1 with no gaps; the tenant's own have no number."""

    at = models.DateTimeField(default=timezone.now)
    mission_id = models.CharField(max_length=23, default="")
    seq = models.PositiveIntegerField(null=True)
    goal_id = models.CharField(max_length=23, default="")
    kind = models.CharField(max_length=40)
    text = models.TextField()
    data = models.JSONField(default=dict)
    tainted = models.BooleanField(default=False)

    objects: ClassVar[models.Manager[Self]] = ScopedManager(
        tenant="tenant", _manager_class=models.Manager.from_queryset(EventQuerySet)
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["mission_id", "seq"], name="one_event_per_number")]
        indexes = [
            # With the mission, so that a report can tell who was busy when without reading a row.
            models.Index(fields=["tenant", "at", "mission_id"], name="event_by_time"),
            models.Index(fields=["tenant", "kind", "at"], name="event_by_kind"),
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise AppendOnly
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AppendOnly


class Title(TenantRow):
    """What a mission is called. Like its events, it outlasts the mission."""

    mission_id = models.CharField(max_length=23, unique=True)
    at = models.DateTimeField()  # of its launch
    text = models.TextField()
    heading = models.TextField()  # folded: the title that it was launched under, and the one from its first plan

    class Meta:
        indexes = [models.Index(fields=["tenant", "mission_id"], name="title_by_time")]


class Entry(TenantRow):
    """More words by which an event is found: a result or a deliverable, together with its mission's heading."""

    event = models.ForeignKey(Event, models.DO_NOTHING, null=True, db_constraint=False, related_name="+")
    mission_id = models.CharField(max_length=23, db_index=True)
    is_due = models.BooleanField(default=False)  # its file has yet to be read
    path = models.TextField(default="")  # of a deliverable
    heading = models.TextField()
    text = models.TextField(default="")

    class Meta:
        indexes = [models.Index(fields=["tenant"], condition=models.Q(is_due=True), name="entry_due")]
