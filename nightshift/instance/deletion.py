"""Deleting a tenant. It is shut at once, and its data is removed in short rounds that survive a crash."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from django.db.models import F
from django.utils import timezone

from foundation.db import write
from foundation.errors import Invalid
from foundation.event_kinds import EventKind
from foundation.values import Input
from missions.models import Mission, Workspace
from missions.services.halt import stop_all
from missions.workspace.erasing import erase
from missions.workspace.service import Busy, locked
from nightshift.instance.leftovers import erase_environments_of_schedules
from nightshift.instance.tables import rows_of, tenant_models
from nightshift.ticks import state as ticks
from tenants import carry_over, halting
from tenants.access import Actor
from tenants.accounts import tenant_slug
from tenants.members import changing_people
from tenants.models import Invitation, Member, Role, Tenant, Token
from tenants.scoping import in_tenant
from tenants.signals import announce

BATCH = 200
ROUND_SEC = 1
ItemT = TypeVar("ItemT")


class Deletion(Input):
    confirmation: str


def delete_tenant(actor: Actor, deletion: Deletion) -> None:
    actor.require(Role.OWNER)
    tenant = actor.tenant
    if tenant_slug(deletion.confirmation) != tenant_slug(tenant.slug):
        raise Invalid(f"Type {tenant.slug} to delete it.", field="confirmation")
    with changing_people(actor, Role.OWNER):
        Tenant.objects.filter(pk=tenant.pk).update(deleted_at=timezone.now())
        for model in (Token, Invitation, Member):
            model.objects.all().delete()
        announce(EventKind.MEMBER_REMOVED, "Deleted the tenant", actor.name)
    with write():
        halting.begin(actor.name)
    _erase(tenant)


def finish_deletions() -> None:
    for tenant in Tenant.objects.exclude(deleted_at=None):
        with in_tenant(tenant):
            _erase(tenant)


def _erase(tenant: Tenant) -> None:
    """One round. Files go before the rows that name them, so a round that is cut short leaves nothing unaccounted."""
    if not _workers_have_left():
        return
    erase_environments_of_schedules()
    ends_at = time.monotonic() + ROUND_SEC
    with write():
        carry_over.set_aside(tenant)
    for model in reversed(tenant_models()):
        while ids := list(rows_of(model, tenant).values_list("pk", flat=True)[: 50 * BATCH]):
            for batch in _batches(ids):
                if model is Workspace and not _remove_files(list(Workspace.objects.filter(pk__in=batch))):
                    return
                with write():
                    model._base_manager.filter(pk__in=batch).delete()
                if time.monotonic() > ends_at:
                    return
    with write():
        Tenant.objects.filter(pk=tenant.pk).delete()


def _workers_have_left() -> bool:
    stop_all("Stopped, because the tenant was deleted")
    with write():
        due = Mission.objects.exclude(due_at=None)
        idle = due.exclude(leased=True, due_at__gt=timezone.now())
        idle.update(due_at=None, leased=False, fence=F("fence") + 1)
        return not (due.exists() or ticks.is_running(ticks.read()))


def _batches(items: Sequence[ItemT]) -> Iterator[Sequence[ItemT]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def _remove_files(workspaces: list[Workspace]) -> bool:
    """Only paths in the data and snapshot folders: never a workspace's host folder or repository."""
    try:
        for workspace in workspaces:
            with locked(workspace, timeout_sec=0):  # an upload or an undo may still be under way
                workspace.lock_file.unlink(missing_ok=True)
    except Busy:
        return False
    erase(workspaces)
    return True
