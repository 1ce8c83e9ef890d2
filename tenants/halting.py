"""The state that "Stop everything" leaves a tenant in."""

from django.db.models import QuerySet
from django.utils import timezone

from foundation.errors import Conflict
from foundation.event_kinds import EventKind
from tenants.models import Tenant
from tenants.prepared import prepared
from tenants.scoping import current_tenant
from tenants.signals import announce


@prepared
def _if_halted(tenant_id: int) -> QuerySet[Tenant, str]:
    return Tenant.objects.filter(pk=tenant_id, halted_at__isnull=False).values_list("halted_by", flat=True)


def is_halted() -> bool:
    """Read afresh: the tenant in scope may have been loaded long before."""
    return bool(_if_halted(current_tenant().pk))


def refuse_if_halted() -> None:
    if by := _if_halted(current_tenant().pk):
        raise Conflict(f"{by[0]} stopped everything, so nothing can start until an owner lifts the stop.")


def begin(by: str) -> None:
    """Call these inside a transaction. What starts work by itself hears of them, and switches off or on."""
    announce(EventKind.TENANT_HALTED, "Stopped everything", by)
    Tenant.objects.filter(pk=current_tenant().pk, halted_at=None).update(halted_at=timezone.now(), halted_by=by)
    current_tenant().refresh_from_db()


def end(by: str) -> None:
    announce(EventKind.TENANT_HALT_LIFTED, "Lifted the stop", by)
    Tenant.objects.filter(pk=current_tenant().pk).update(halted_at=None, halted_by="")
    current_tenant().refresh_from_db()
