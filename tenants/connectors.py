"""Registering the outside services that a tenant's agents may use."""

import base64
import os
import re
import shlex
import shutil
from typing import Annotated

from django.db.models import QuerySet
from pydantic import Field

from foundation.db import write
from foundation.errors import Conflict, Invalid
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Choice, Input, Key, Slug, Storable, Url, WrongFields
from tenants import vault
from tenants.access import Actor
from tenants.addresses import AddressRefused, allowed_entry
from tenants.models import Connector, Role
from tenants.prepared import prepared
from tenants.signals import announce

SIGNED_KINDS = (Connector.Kind.WEBHOOK, Connector.Kind.PAYEE)
SECRET_PLACEHOLDER = "$SECRET"


class NewConnector(Input):
    name: Slug
    kind: Annotated[Connector.Kind, Choice]
    url: Url | None = None
    secret: Key | None = None
    command: Annotated[str, Field(max_length=2000), Storable] | None = Field(
        None, description="In place of `url`, for the administrator alone: the program of an MCP server on stdio."
    )


class PrivateAddress(Invalid):
    """The administrator could allow it."""


def signing_key(secret: str) -> bytes:
    """Standard Webhooks' secrets are base64 after `whsec_`. Any other text is the key itself."""
    if secret.startswith("whsec_"):
        return base64.b64decode(secret.removeprefix("whsec_") + "==")
    return secret.encode()


def add_connector(actor: Actor, new: NewConnector, *, allow_private: bool = False) -> tuple[Connector, str | None]:
    """The connector and, if none was given and it needs one, the signing secret made for it, shown this once."""
    actor.require(Role.OWNER)
    if allow_private or new.command:
        actor.require("administrator")
    _check_place(new)
    try:
        allowed_host = allowed_entry(new.url, may_allow=allow_private) if new.url else ""
    except AddressRefused as error:
        raise PrivateAddress(str(error), field="url") from None
    secret = secret_to_keep(new.kind, new.secret or "")
    with write():
        if Connector.objects.filter(name=new.name).exists():
            raise Conflict(f"There is already a connector named {new.name}.")
        connector = Connector.objects.create(
            name=new.name, kind=new.kind, url=new.url or "", command=new.command or "", allowed_host=allowed_host
        )
        vault.store(connector.secret_name, secret)
        text = f"Added the {new.kind} connector {new.name}"
        text += f", and allowed it to reach {allowed_host}" if allowed_host else ""
        announce(EventKind.CONNECTOR_ADDED, text, actor.name, name=new.name)
    return connector, None if new.secret else secret or None


def secret_to_keep(kind: str, given: str) -> str:
    """A connector that signs gets a secret made for it, if none is given."""
    if kind in SIGNED_KINDS:
        given = given or f"whsec_{base64.b64encode(os.urandom(24)).decode()}"
        _check_signing_secret(given)
    return given


def _check_place(new: NewConnector) -> None:
    is_mcp = new.kind == Connector.Kind.MCP
    if is_mcp and "__" in f"{new.name}_":
        raise WrongFields({"name": "It can't hold two underscores or end with one, since they set its tools apart."})
    if not new.command:
        if not new.url:
            raise WrongFields({"url": "Give an address that starts with http:// or https://."})
        return
    if new.url or not is_mcp:
        raise WrongFields({"command": "Only an MCP server can have one, and then it has no address."})
    variables, words = split_command(new.command)
    program = shutil.which(words[0], path=variables.get("PATH"))
    if not program or not program.startswith("/"):
        raise WrongFields({"command": f"There is no program {words[0]}. Give its full path."})
    if bool(new.secret) != any(SECRET_PLACEHOLDER in value for value in variables.values()):
        raise Invalid(
            f"command: To pass a secret, give it, and start the command with NAME={SECRET_PLACEHOLDER}.",
            field="command",
        )


def split_command(command: str) -> tuple[dict[str, str], list[str]]:
    """The variables that a command starts with, and then its words. No shell is involved."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise WrongFields({"command": f"{error}."}) from None
    variables = {}
    while words and (assignment := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", words[0], re.DOTALL)):
        variables[assignment[1]] = assignment[2]
        del words[0]
    if not words:
        raise WrongFields({"command": "Name the program to start."})
    return variables, words


def _check_signing_secret(secret: str) -> None:
    try:
        usable = bool(signing_key(secret))
    except ValueError:
        usable = False
    if not usable:
        raise WrongFields({"secret": "What follows whsec_ must be base64. Copy it again."})


def remove_connector(actor: Actor, connector_id: str) -> None:
    actor.require(Role.OWNER)
    with write():
        connector = get_or_404(Connector.objects.all(), pk=connector_id)
        vault.store(connector.secret_name, "")
        connector.delete()
        announce(
            EventKind.CONNECTOR_REMOVED, f"Removed the connector {connector.name}", actor.name, name=connector.name
        )


@prepared
def all_connectors() -> QuerySet[Connector]:
    return Connector.objects.order_by("name")
