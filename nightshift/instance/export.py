"""All of a tenant's data as a zip file, made while it is being sent."""

import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import CharField, F, Field, TextField
from django.utils import timezone

from foundation.db import return_connection, write
from foundation.event_kinds import EventKind
from foundation.guardrails import Policy, mask_data
from foundation.money import PER_USD
from foundation.typed_json import TypedJson
from missions.models import Picture, Workspace
from missions.workspace.archive import ZipMember, members_of, zip_of
from missions.workspace.files import Folder
from nightshift.instance.tables import rows_of, tenant_models
from tenants import vault
from tenants.access import Actor
from tenants.models import Connector, Member, Role, Secret, Tenant, TenantRow
from tenants.signals import announce


def export_tenant(actor: Actor) -> Iterator[bytes]:
    actor.require(Role.OWNER)
    with write():
        announce(EventKind.TENANT_EXPORTED, "Exported all data", actor.name)
    own_workspaces = [workspace.own_folder for workspace in Workspace.objects.filter(host_folder="").order_by("pk")]
    return zip_of(_members(actor.tenant, vault.policy(), [Folder(root) for root in own_workspaces]))


def _members(tenant: Tenant, policy: Policy, folders: list[Folder]) -> Iterator[ZipMember]:
    about = Tenant.objects.values().get(pk=tenant.pk) | {"exported_at": timezone.now(), "amounts_per_usd": PER_USD}
    yield "tenant.json", [_line(about)]
    for model in tenant_models():
        if model is not Secret:
            yield f"rows/{model._meta.label_lower}.jsonl", (_line(row) for row in _rows(model, tenant, policy))
    return_connection()
    for folder in folders:
        if folder.root.is_dir():
            yield from members_of(folder, f"workspaces/{folder.root.name}/")


def _rows(model: type[TenantRow], tenant: Tenant, policy: Policy) -> Iterator[dict[str, Any]]:
    names = [field.attname for field in model._meta.concrete_fields if not _is_private(model, field)]
    typed = [field for field in model._meta.concrete_fields if isinstance(field, TypedJson)]
    more = {"username": F("user__username")} if model is Member else {}
    for row in rows_of(model, tenant).order_by("pk").values(*names, **more).iterator(chunk_size=200):
        if model is Connector:  # the rest of a webhook's address is often its password
            row["url"] = urlsplit(row["url"])._replace(path="", query="", fragment="").geturl()
        row |= {field.attname: field.get_prep_value(row[field.attname]) for field in typed}
        if model is Picture:
            row["data"] = b64encode(row["data"]).decode()
        # What was written before a secret was stored has not been masked yet.
        yield {name: mask_data(value, policy)[0] if _is_text(value) else value for name, value in row.items()}


def _is_private(model: type[TenantRow], field: "Field[Any, Any]") -> bool:
    """A secret belongs in the vault. One that is kept elsewhere is known by the last word of its field's name."""
    if not isinstance(field, CharField | TextField):
        return False
    is_secret = field.name.rpartition("_")[2] in ("digest", "hash", "sealed", "secret", "password")
    return is_secret or (model is Connector and field.name == "command")  # the administrator's, and may hold keys


def _is_text(value: object) -> bool:
    return isinstance(value, str | list | dict)


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row, cls=DjangoJSONEncoder).encode() + b"\n"
