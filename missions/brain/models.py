from django.db import models
from django.utils import timezone

from tenants.models import PublicRow, TenantRow


class OwnBrain(TenantRow):
    """The model that a tenant chose for itself. Its key is in the vault."""

    provider = models.JSONField()
    # A private `host:port` that the administrator allowed for this brain alone.
    allowed_host = models.CharField(max_length=300, default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_brain")]


class KnownModel(TenantRow):
    """What a tenant's calls and tests have shown about one model on one server."""

    api_url = models.TextField()
    model = models.TextField()
    traits = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "api_url", "model"], name="one_known_model")]


class BrainTest(PublicRow):
    """A connection test that a page is watching."""

    started_by = models.CharField(max_length=200)
    step = models.TextField()
    alive_at = models.DateTimeField(default=timezone.now)
    cancelled = models.BooleanField(default=False)
    found = models.JSONField(null=True)

    @property
    def seconds(self) -> int:
        return int((timezone.now() - self.created_at).total_seconds())
