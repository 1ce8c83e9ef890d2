"""A tenant's secrets, encrypted at rest, and the guardrail policy that keeps them out of everything else."""

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse

from foundation.errors import Conflict
from foundation.guardrails import Policy
from tenants.models import Secret
from tenants.prepared import first, prepared
from tenants.scoping import current_tenant

_POLICY = "_policy"  # kept on the tenant in scope, so it lasts as long as that request or run


class Unreadable(Conflict):
    def __init__(self) -> None:
        where = f"An owner can enter it again at {reverse('secrets')}"
        super().__init__(f"A stored secret can't be read, because the encryption key has changed. {where}")


def store(name: str, value: str) -> None:
    """Keep a secret under a name. An empty value removes it."""
    Secret.objects.filter(name=name).delete()
    if value:
        Secret.objects.create(name=name, sealed=_seal(value))
    forget_policy()


def holds(name: str) -> bool:
    return Secret.objects.filter(name=name).exists()


def reveal(name: str) -> str:
    secret = first(_named(name))
    value = _unseal(secret) if secret else ""
    if value is None:
        raise Unreadable
    return value


def unreadable() -> set[str]:
    """The names of the secrets that were sealed with another encryption key."""
    return {secret.name for secret in _secrets() if _unseal(secret) is None}


@prepared
def _secrets() -> QuerySet[Secret]:
    return Secret.objects.all()


@prepared
def _named(name: str) -> QuerySet[Secret]:
    return Secret.objects.filter(name=name)


def _seal(value: str) -> str:
    from cryptography.fernet import Fernet

    try:
        cipher = Fernet(settings.ENCRYPTION_KEY)
    except ValueError:
        raise Conflict("The encryption key is malformed. The administrator must copy all of it again.") from None
    return cipher.encrypt(value.encode()).decode()


def _unseal(secret: Secret) -> str | None:
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return Fernet(settings.ENCRYPTION_KEY).decrypt(secret.sealed).decode()
    except (InvalidToken, ValueError):  # another key, or one that was copied wrongly
        return None


def policy() -> Policy:
    """What to mask and block for the tenant in scope. Read once for each request or run."""
    tenant, found = current_tenant(), loaded_policy()
    if found is None:
        own = filter(None, map(_unseal, _secrets()))
        found = vars(tenant)[_POLICY] = Policy(
            secrets=(*settings.INSTANCE_SECRETS, *own),
            blocked_phrases=tuple(tenant.blocked_phrases),
            mask_cards=tenant.mask_cards,
            mask_national_ids=tenant.mask_national_ids,
        )
    return found


def loaded_policy() -> Policy | None:
    return vars(current_tenant()).get(_POLICY)


def forget_policy() -> None:
    vars(current_tenant()).pop(_POLICY, None)
