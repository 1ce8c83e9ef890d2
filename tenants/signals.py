"""The one way in which changes to a tenant's settings become known to the apps above."""

from typing import Any

from django.db.models import F
from django.dispatch import Signal

from foundation.event_kinds import EventKind
from tenants.models import Tenant
from tenants.scoping import current_tenant

changed = Signal()


def announce(kind: EventKind, text: str, by: str, **data: Any) -> None:
    """Call inside the transaction that makes the change: receivers commit with it."""
    changed.send(Tenant, kind=kind, text=text, data={"by": by, **data})
    Tenant.objects.filter(pk=current_tenant().pk).update(version=F("version") + 1)
