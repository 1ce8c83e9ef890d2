"""The stored secrets that the encryption key does not open, as after a restore without it."""

from dataclasses import dataclass

from django.urls import reverse

from missions.brain.choice import KEY_NAME
from nightshift.health.findings import Finding
from tenants import vault
from tenants.models import Connector, Tenant
from tenants.notifications.models import Channel
from tenants.scoping import in_tenant


@dataclass(frozen=True)
class LostSecret:
    name: str  # in the vault
    in_words: str
    holder: Connector | Channel | None = None  # None: the model


def lost_secrets() -> list[LostSecret]:
    if not (names := vault.unreadable()):
        return []
    every = [
        LostSecret(KEY_NAME, "the model’s key"),
        *(LostSecret(c.secret_name, f"the connector {c.name}", c) for c in Connector.objects.order_by("name")),
        *(LostSecret(c.secret_name, f"the channel {c.name}", c) for c in Channel.objects.order_by("name")),
    ]
    return [each for each in every if each.name in names]


def findings() -> list[Finding]:
    if not (lost := lost_secrets()):
        return []
    detail = f"The encryption key has changed, so these can't be read: {', '.join(each.in_words for each in lost)}."
    fix = f"Enter them again at {reverse('secrets')} or have the administrator put the old key back and restart."
    return [Finding(name="secrets", state="failed", detail=detail, fix=fix)]


def of_every_tenant() -> list[str]:
    """For the terminal: a line for each tenant that has any."""
    lines = []
    for tenant in Tenant.objects.filter(deleted_at=None).order_by("slug"):
        with in_tenant(tenant):
            lines += [f"The tenant {tenant.slug}: {found.detail} {found.fix}" for found in findings()]
    return lines
