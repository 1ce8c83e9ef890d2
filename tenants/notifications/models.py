from dataclasses import dataclass

from django.db import models

from foundation.typed_json import typed_json
from tenants.models import PublicRow, TenantRow


class Channel(PublicRow):
    """A place that messages go to. Whatever lets one post there is in the vault."""

    class Kind(models.TextChoices):
        SLACK = "slack", "Slack"
        TELEGRAM = "telegram", "Telegram"
        DISCORD = "discord", "Discord"
        NTFY = "ntfy", "ntfy.sh"
        EMAIL = "email", "E-mail"
        APPRISE = "apprise", "Apprise URL"

    name = models.CharField(max_length=50)
    kind = models.CharField(max_length=10, choices=Kind)
    address = models.CharField(max_length=254, default="")  # the part that is no secret: a chat, or an e-mail address
    alerts = models.BooleanField(default=True)
    morning_report = models.BooleanField(default=True)
    attach_deliverable = models.BooleanField(default=False)
    error = models.TextField(default="")  # why the last send failed, until one succeeds
    leased_until = models.DateTimeField(null=True)  # a process is sending to it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_channel_name")]

    @property
    def secret_name(self) -> str:
        return f"channel:{self.id}"


@dataclass(frozen=True)
class MainFile:
    """A mission's main deliverable, as it was when a message was written."""

    mission_id: str
    mission_title: str
    handover_id: str
    path: str
    size: int


class Notice(PublicRow):
    """One row of the outbox: something that one channel is to be told."""

    class Status(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        MERGED = "merged"  # it went out in another's message
        DROPPED = "dropped"  # there was nothing left to say
        FAILED = "failed"

    # No constraint: removing a channel must not fail the commit of a mission that queues something at that moment.
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+", db_constraint=False)
    topic = models.CharField(max_length=20)
    about = models.CharField(max_length=23, default="")  # the id of its card or mission
    title = models.TextField()
    body = models.TextField(default="")
    path = models.TextField(default="")
    files = typed_json(list[MainFile], default=list)
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    due_at = models.DateTimeField(null=True)  # only while it is pending
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(default="")
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], name="notice_due"),
            models.Index(fields=["tenant", "id"], name="notice_by_time"),
        ]


class QuietHours(TenantRow):
    """Times of day in the tenant's zone. They may span midnight."""

    start = models.TimeField()
    end = models.TimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_quiet_hours")]
