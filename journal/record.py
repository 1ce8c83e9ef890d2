"""Writing to the journal. Call these inside the transaction that makes the change they describe."""

from collections.abc import Sequence
from typing import Any

from django.dispatch import Signal

from foundation.db import after_commit
from foundation.event_kinds import EventKind
from foundation.guardrails import mask, mask_data
from journal import live
from journal.models import Event
from tenants import statements, vault
from tenants.scoping import current_tenant

# Sent with `events`, inside their transaction, for the apps above that keep rows in step with them.
appended = Signal()


def append(events: Sequence[Event]) -> None:
    tenant_id, policy = current_tenant().pk, vault.policy()
    for event in events:
        event.text = mask(event.text, policy)[0]
        event.data = mask_data(event.data, policy)[0]
        statements.insert(event)
    after_commit(lambda: live.publish(tenant_id, events))
    appended.send(Event, events=events)


def record(kind: EventKind, text: str, **data: Any) -> None:
    """An event of the tenant's own. A mission's events are written by its `Change`, which numbers them."""
    append([Event(kind=kind, text=text, data=data)])


def record_change(kind: EventKind, text: str, data: dict[str, Any], **_: object) -> None:
    record(kind, text, **data)
