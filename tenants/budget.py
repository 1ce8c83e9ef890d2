"""Changing a tenant's ceiling, time zone, allowance and guardrails."""

from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field

from foundation.db import write
from foundation.event_kinds import EventKind
from foundation.money import dollars, from_usd
from foundation.values import Choice, Input, Storable, TimeZone, Usd
from tenants.access import Actor
from tenants.models import Budget, Period, Role
from tenants.signals import announce


def _period(value: object) -> object:
    """The pages speak of a daily or a monthly budget."""
    return {"daily": "day", "monthly": "month"}.get(str(value), value)


class TenantChange(Input):
    budget_usd: Usd | None = None
    budget_period: Annotated[Period, BeforeValidator(_period), Choice] | None = None
    payments_budget_usd: Usd | None = None
    timezone: TimeZone | None = None
    blocked_phrases: (
        Annotated[list[Annotated[str, Field(min_length=1, max_length=200), Storable]], Field(max_length=200)] | None
    ) = None
    mask_cards: bool | None = None
    mask_national_ids: bool | None = None


def change_tenant(actor: Actor, change: TenantChange) -> None:
    actor.require(Role.OWNER)
    tenant = actor.tenant
    guardrails = change.model_dump(include={"blocked_phrases", "mask_cards", "mask_national_ids"}, exclude_none=True)
    with write():
        ceiling = Budget.objects.select_for_update().get(kind=Budget.Kind.CEILING)
        if change.budget_usd is not None or change.budget_period or change.timezone:
            if change.budget_usd is not None:
                ceiling.chosen_limit = from_usd(change.budget_usd)
            ceiling.period = change.budget_period or ceiling.period
            ceiling.starts_at = None  # its totals are counted afresh
            ceiling.save()
            tenant.timezone = change.timezone or tenant.timezone
            per = "in total" if ceiling.period == Period.TOTAL else f"a {ceiling.period}"
            text = f"Set the budget to {dollars(ceiling.limit)} {per}, in the time zone {tenant.timezone}"
            announce(EventKind.BUDGET_CHANGED, text, actor.name)
            tenant.save(update_fields=["timezone"] if change.timezone else [])
        if change.payments_budget_usd is not None:
            tenant.payments_limit = from_usd(change.payments_budget_usd)
            tenant.save(update_fields=["payments_limit"])
            announce(
                EventKind.PAYMENTS_CHANGED, f"Set the payments ceiling to {dollars(tenant.payments_limit)}", actor.name
            )
        if guardrails:
            vars(tenant).update(guardrails)
            tenant.save(update_fields=list(guardrails))
            announce(EventKind.GUARDRAILS_CHANGED, "Changed the guardrails", actor.name)


def set_allowance(actor: Actor, usd: Decimal) -> None:
    """What the tenant in scope may spend each month on the environment's key."""
    actor.require("administrator")
    with write():
        Budget.objects.filter(kind=Budget.Kind.ALLOWANCE).update(chosen_limit=from_usd(usd))
        announce(EventKind.BUDGET_CHANGED, f"Set the allowance to {dollars(from_usd(usd))} a month", actor.name)
