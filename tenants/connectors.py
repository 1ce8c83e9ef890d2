"""Registering the outside services that a tenant's agents may use."""

import base64
import os
from typing import Annotated

from tenants import vault
from tenants.access import Actor
from tenants.addresses import AddressRefused, allowed_entry
from tenants.db import write
from tenants.errors import Conflict, Invalid
from tenants.models import Connector, Role
from tenants.paging import get_or_404
from tenants.signals import announce
from tenants.values import Choice, Input, Key, Slug, Url

SIGNED_KINDS = (Connector.Kind.WEBHOOK, Connector.Kind.PAYEE)


class NewConnector(Input):
    name: Slug
    kind: Annotated[Connector.Kind, Choice]
    url: Url
    secret: Key | None = None


def signing_key(secret: str) -> bytes:
    """Standard Webhooks' secrets are base64 after `whsec_`. Any other text is the key itself."""
    if secret.startswith("whsec_"):
        return base64.b64decode(secret.removeprefix("whsec_") + "==")
    return secret.encode()


def add_connector(actor: Actor, new: NewConnector, *, allow_private: bool = False) -> tuple[Connector, str | None]:
    """The connector and, if none was given and it needs one, the signing secret made for it, shown this once."""
    actor.require(Role.OWNER)
    try:
        allowed_host = allowed_entry(new.url, may_allow=allow_private and actor.is_administrator)
    except AddressRefused as error:
        raise Invalid(str(error), field="url") from None
    made = None
    if new.kind in SIGNED_KINDS:
        made = None if new.secret else f"whsec_{base64.b64encode(os.urandom(24)).decode()}"
        _check_signing_secret(new.secret or made or "")
    with write():
        if Connector.objects.filter(name=new.name).exists():
            raise Conflict(f"There is already a connector named {new.name}.")
        connector = Connector.objects.create(name=new.name, kind=new.kind, url=new.url, allowed_host=allowed_host)
        vault.store(connector.secret_name, new.secret or made or "")
        announce("connector.added", f"Added the {new.kind} connector {new.name}", actor.name, name=new.name)
    return connector, made


def _check_signing_secret(secret: str) -> None:
    try:
        usable = bool(signing_key(secret))
    except ValueError:
        usable = False
    if not usable:
        raise Invalid("secret: What follows whsec_ must be base64. Copy it again.", field="secret")


def remove_connector(actor: Actor, connector_id: str) -> None:
    actor.require(Role.OWNER)
    with write():
        connector = get_or_404(Connector.objects.all(), pk=connector_id)
        vault.store(connector.secret_name, "")
        connector.delete()
        announce("connector.removed", f"Removed the connector {connector.name}", actor.name, name=connector.name)
