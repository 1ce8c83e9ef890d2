from django.db import models

from tenants.models import PublicRow


class Payment(PublicRow):
    """An approved payment, from just before it is sent. Its id is its action's, and so its idempotency key."""

    class Status(models.TextChoices):
        PENDING = "pending"
        UNKNOWN = "unknown"
        SETTLED = "settled"
        FAILED = "failed"

    OPEN = (Status.PENDING, Status.UNKNOWN)

    payee = models.CharField(max_length=50)
    amount = models.BigIntegerField()
    memo = models.TextField()
    mission_id = models.CharField(max_length=23, default="")
    approved_by = models.TextField()
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    detail = models.TextField(default="")
    attempts = models.PositiveIntegerField(default=0)
    accepted = models.BooleanField(default=False)  # the payee has answered that it will pay later
    sent_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "id"], name="payment_by_time"),
            models.Index(fields=["tenant", "status", "sent_at"], name="payment_by_status"),
        ]
