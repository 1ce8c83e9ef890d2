"""Links that let one person join a tenant, once. Only a link's hash is kept."""

import secrets
from datetime import timedelta
from typing import Annotated

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from pydantic import Field

from foundation.db import write
from foundation.errors import Conflict, Invalid, NotFound
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Choice, Input, Storable
from tenants.access import Actor, token_digest
from tenants.accounts import NewUser, unsaved_user
from tenants.members import changing_people, lock_tenant
from tenants.models import Invitation, Member, Role
from tenants.scoping import across_tenants, in_tenant
from tenants.signals import announce

VALID_FOR = timedelta(days=7)
MAX_OPEN = 200


class NewInvitation(Input):
    role: Annotated[Role, Choice] = Role.OPERATOR
    note: Annotated[str, Field(max_length=100), Storable] = Field("", description="Whom it is meant for.")


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).order_by("-pk")


def invite(actor: Actor, new: NewInvitation) -> str:
    """The link's path, which is shown this once."""
    code = secrets.token_urlsafe(32)
    with changing_people(actor, Role.OWNER):
        Invitation.objects.filter(expires_at__lte=timezone.now()).delete()
        if Invitation.objects.count() >= MAX_OPEN:
            raise Conflict(f"At most {MAX_OPEN} invitations can be open. Revoke one first.")
        invitation = Invitation.objects.create(
            digest=token_digest(code),
            role=new.role,
            note=new.note,
            member=actor.member,
            invited_by=actor.name,
            expires_at=timezone.now() + VALID_FOR,
        )
        announce(EventKind.INVITATION_CREATED, f"Invited {_whom(invitation)}", actor.name, role=new.role)
    return reverse("invitation", args=[code])


def revoke_invitation(actor: Actor, invitation_id: str) -> None:
    with changing_people(actor, Role.OWNER):
        invitation = get_or_404(Invitation.objects.all(), pk=invitation_id)
        invitation.delete()
        announce(EventKind.INVITATION_REVOKED, f"Revoked the invitation of {_whom(invitation)}", actor.name)


def _whom(invitation: Invitation) -> str:
    return f"{invitation.note or 'someone'} as {invitation.role}"


def find_invitation(code: str) -> Invitation:
    with across_tenants():
        invitation = open_invitations().select_related("tenant").filter(digest=token_digest(code)).first()
    if invitation is None:
        raise NotFound("This invitation has been used, has expired or was revoked.")
    return invitation


def accept(code: str, user: User) -> User:
    """Join as this user, who is saved first if they are new."""
    tenant = find_invitation(code).tenant
    with write(), in_tenant(tenant):
        lock_tenant(tenant)
        invitation = find_invitation(code)
        if user.pk is None:
            try:
                user.save()
            except IntegrityError:
                raise Invalid("That name is taken. If it is yours, sign in first.", field="username") from None
        elif Member.objects.filter(user=user).exists():
            raise Conflict(f"You are already a member of {tenant.slug}. The link still works for someone else.")
        Member.objects.create(user=user, role=invitation.role)
        invitation.delete()
        text = f"{user.username} joined as {invitation.role}, invited by {invitation.invited_by}"
        announce(EventKind.MEMBER_JOINED, text, user.username, user=user.username, role=invitation.role)
    return user


def accept_as_new_user(code: str, new: NewUser) -> User:
    return accept(code, unsaved_user(new))
