"""Making, listing and revoking a member's API tokens."""

from datetime import timedelta
from typing import Annotated

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Choice, InDays, Input, Storable
from tenants.access import Actor
from tenants.accounts import issue_token
from tenants.members import changing_people
from tenants.models import Role, Token
from tenants.signals import announce


class NewToken(Input):
    name: Annotated[str, Field(min_length=1, max_length=100), Storable]
    role: Annotated[Role, Choice] = Role.VIEWER
    days: Annotated[int, Field(ge=1, le=3650), InDays] | None = Field(None, description="None: it never expires.")


def create_token(actor: Actor, new: NewToken) -> str:
    return issue_token(actor, new.name, new.role, timezone.now() + timedelta(days=new.days) if new.days else None)


def tokens_of(actor: Actor) -> QuerySet[Token]:
    """An owner sees every token, and anyone else their own."""
    tokens = Token.objects.select_related("member__user").order_by("-pk")
    if actor.is_owner:
        return tokens
    return tokens.filter(member=actor.member) if actor.member else tokens.none()


def revoke_token(actor: Actor, token_id: str) -> None:
    with changing_people(actor, Role.VIEWER):
        token = get_or_404(tokens_of(actor), pk=token_id)
        token.delete()
        announce(EventKind.TOKEN_REVOKED, f"Revoked the API token “{token.name}”", actor.name)
