"""Making tenants, the first owner and API tokens."""

import secrets
import unicodedata
from datetime import datetime
from typing import Annotated

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.crypto import constant_time_compare, salted_hmac
from pydantic import AfterValidator, StringConstraints

from foundation.db import storable, write
from foundation.errors import Conflict, Invalid, NotFound
from foundation.event_kinds import EventKind
from foundation.values import Input, TimeZone
from tenants import carry_over
from tenants.access import Actor, token_digest
from tenants.budget import TenantChange, change_tenant
from tenants.members import changing_people
from tenants.models import SAMPLE_PREFIX, Budget, Member, Role, Tenant, Token
from tenants.prepared import prepared
from tenants.scoping import in_tenant
from tenants.signals import announce

DEFAULT_TENANT = "default"
MAX_TOKENS = 200


def plain_username(typed: str) -> str:
    """Names are kept and compared in this one form, so that a phone's capital letter changes nothing."""
    return unicodedata.normalize("NFKC", storable(typed)).strip().lower()


def _is_in_words(char: str) -> bool:
    """Many scripts write their vowels as marks, which are not letters."""
    return unicodedata.category(char)[0] in "LMN"


def _username(typed: str) -> str:
    name = plain_username(typed)
    if not all(char in "@.+-_" or _is_in_words(char) for char in name):
        raise ValueError("Use only letters, digits and @ . + - _, with no spaces.")
    if not 1 <= len(name) <= 150:
        raise ValueError("Use 1 to 150 characters.")
    return name


def tenant_slug(typed: str) -> str:
    """The one form in which a tenant's name is kept and compared: "Müller & Co." is müller-co."""
    spaced = "".join(char if char in "-_" or _is_in_words(char) else " " for char in plain_username(typed))
    return "-".join(spaced.split())


def _tenant_name(typed: str) -> str:
    slug = tenant_slug(typed)
    if not slug[:1].isalnum():
        raise ValueError("Start the name with a letter or a digit.")
    if len(slug) > 50:
        raise ValueError("Use at most 50 characters.")
    return slug


Password = Annotated[str, StringConstraints(strip_whitespace=False, max_length=1000)]


class NewTenant(Input):
    slug: Annotated[str, AfterValidator(_tenant_name)]


class NewUser(Input):
    username: Annotated[str, AfterValidator(_username)]
    password: Password


class FirstOwner(NewUser):
    timezone: TimeZone = "UTC"


def get_or_create_tenant(slug: str) -> tuple[Tenant, bool]:
    with write():
        tenant, created = Tenant.objects.get_or_create(slug=slug)
        if created:
            with in_tenant(tenant):
                for kind in Budget.Kind:
                    Budget.objects.create(kind=kind)
                carry_over.take_back(tenant)
        elif tenant.deleted_at:
            raise Conflict(f"The tenant {slug} is still being deleted. Try again in a minute.")
    return tenant, created


def create_tenant(new: NewTenant) -> Tenant:
    tenant, created = get_or_create_tenant(new.slug)
    if not created:
        raise Conflict(f"There is already a tenant named {new.slug}.")
    return tenant


def find_tenant(slug: str = DEFAULT_TENANT) -> Tenant:
    """The tenant of that name. Only the default one is made on demand, so that a typing error makes none."""
    slug = slug if slug.startswith(SAMPLE_PREFIX) else tenant_slug(slug)
    if found := _tenant_named(slug):
        return found[0]
    if slug != DEFAULT_TENANT:
        raise NotFound(f"There is no tenant named {slug}. Make it with: autonomy tenant create {slug}")
    return get_or_create_tenant(slug)[0]


@prepared
def _tenant_named(slug: str) -> QuerySet[Tenant]:
    return Tenant.objects.filter(slug=slug, deleted_at=None)


def local_actor(tenant: Tenant, name: str = "the command line") -> Actor:
    """Whoever runs a command or a script on the host can read the data folder, and so is the administrator."""
    return Actor(tenant, Role.OWNER, name, is_administrator=True)


def issue_token(actor: Actor, name: str, role: Role, expires_at: datetime | None = None) -> str:
    """The new token's text, which is shown this once: only its hash is kept."""
    secret = f"aut_{secrets.token_urlsafe(32)}"
    with changing_people(actor, role):
        if actor.member and Token.objects.filter(member=actor.member).count() >= MAX_TOKENS:
            raise Conflict(f"A member can have at most {MAX_TOKENS} tokens. Revoke one first.")
        Token.objects.create(
            name=name, digest=token_digest(secret), role=role, member=actor.member, expires_at=expires_at
        )
        announce(EventKind.TOKEN_CREATED, f"Made the API token “{name}” with the {role} role", actor.name)
    return secret


def setup_code() -> str | None:
    """The secret in the link that makes the first owner. It is worth nothing once any user exists."""
    return None if User.objects.exists() else salted_hmac("first owner", "", algorithm="sha256").hexdigest()[:40]


def check_setup_code(code: str) -> None:
    expected = setup_code()
    if expected is None or not constant_time_compare(code, expected):
        raise NotFound("This set-up link is wrong, or has been used.")


def set_password(user: User, password: str) -> None:
    """Hashing a password is slow, so it is done before the transaction that saves the user."""
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages), field="password") from None
    user.set_password(password)


def unsaved_user(new: NewUser) -> User:
    user = User(username=new.username)
    set_password(user, new.password)
    return user


def create_first_owner(code: str, new: FirstOwner) -> User:
    user = unsaved_user(new)
    user.is_superuser = True
    tenant = find_tenant()
    with write(), in_tenant(tenant):
        Budget.objects.select_for_update().first()  # two uses of the link take turns here
        check_setup_code(code)
        user.save()
        Member.objects.create(user=user, role=Role.OWNER)
        change_tenant(local_actor(tenant, user.username), TenantChange(timezone=new.timezone))
    return user
