"""Who belongs to a tenant, and in which role."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated

from foundation.db import write
from foundation.errors import Conflict, Forbidden, NotFound
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Choice, Input
from tenants.access import Actor, Need
from tenants.models import Invitation, Member, Role, Tenant
from tenants.signals import announce


class RoleChange(Input):
    role: Annotated[Role, Choice]


def lock_tenant(tenant: Tenant) -> None:
    """Changes to a tenant's people take turns, so that each sees what the one before it left."""
    if not Tenant.objects.select_for_update(no_key=True).filter(pk=tenant.pk, deleted_at=None).first():
        raise NotFound("This tenant has been deleted.")


@contextmanager
def changing_people(actor: Actor, need: Need) -> Iterator[None]:
    """A transaction in which the actor still has the role that their request began with."""
    actor.require(need)
    with write():
        lock_tenant(actor.tenant)
        if actor.member:
            member = Member.objects.filter(pk=actor.member.pk).first()
            if member is None:
                raise Forbidden("You are no longer a member of this tenant.")
            replace(actor, role=Role(member.role)).require(need)
        yield


def change_role(actor: Actor, member_id: int, change: RoleChange) -> None:
    """A token never does more than its maker may now, and only an owner's invitations stay open."""
    with changing_people(actor, Role.OWNER):
        member = _member(member_id)
        if member.role == change.role:
            return
        _keep_an_owner(member)
        was, member.role = member.role, change.role
        member.save(update_fields=["role"])
        Invitation.objects.filter(member=member).delete()
        text = f"Changed the role of {member.user.username} from {was} to {change.role}"
        announce(EventKind.MEMBER_ROLE_CHANGED, text, actor.name, user=member.user.username, role=change.role)


def remove_member(actor: Actor, member_id: int) -> None:
    """Their tokens and open invitations go with them. Any member may remove themselves."""
    leaving = actor.member is not None and actor.member.pk == member_id
    with changing_people(actor, Role.VIEWER if leaving else Role.OWNER):
        member = _member(member_id)
        _keep_an_owner(member)
        member.delete()
        name = member.user.username
        announce(EventKind.MEMBER_REMOVED, f"{name} left" if leaving else f"Removed {name}", actor.name, user=name)


def _member(member_id: int) -> Member:
    return get_or_404(Member.objects.select_related("user"), pk=member_id)


def _keep_an_owner(member: Member) -> None:
    if member.role == Role.OWNER and not Member.objects.filter(role=Role.OWNER).exclude(pk=member.pk).exists():
        raise Conflict(f"{member.user.username} is the only owner. Make someone else an owner first.")
