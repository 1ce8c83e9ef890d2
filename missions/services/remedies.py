"""Which cap holds work up, and settling a budget card by raising it."""

from dataclasses import dataclass
from decimal import Decimal

from django.utils import timezone

from foundation.db import write
from foundation.errors import Invalid
from foundation.money import MAX_USD, PER_USD, dollars, from_usd, usd_text
from foundation.values import Input, Usd
from missions.brain.metered import SHORTEST_REPLY_TOKENS
from missions.brain.provider import Brain
from missions.models import Approval, Mission
from missions.services import control
from missions.services.decisions import Decision, Verb, decide
from tenants import ledger
from tenants.access import Actor
from tenants.budget import TenantChange, change_tenant, set_allowance

SMALLEST_PROMPT_TOKENS = 1000


class Raise(Input):
    version: int
    limit_usd: Usd


@dataclass(frozen=True)
class Cap:
    name: str
    limit: int
    raised_by: str
    can_raise: bool

    @property
    def suggested_usd(self) -> str:
        return usd_text(min(max(self.limit * 2, (self.limit // PER_USD + 1) * PER_USD), from_usd(MAX_USD)))


def holding_cap(actor: Actor, mission: Mission) -> Cap:
    if mission.held_by == "ceiling":
        return Cap("the budget of all missions", ledger.budgets()["ceiling"].limit, "an owner", actor.is_owner)
    if mission.held_by == "allowance":
        return Cap("the allowance", ledger.budgets()["allowance"].limit, "the administrator", actor.is_administrator)
    return Cap("this mission’s budget", mission.budget, "an operator", actor.can_operate)


def spent_budget(brain: Brain) -> str:
    """Says so if the tenant's ceiling or allowance leaves too little for even the smallest call."""
    reply_tokens = min(SHORTEST_REPLY_TOKENS, brain.reply_tokens)
    least = brain.price().worst_case(SMALLEST_PROMPT_TOKENS, reply_tokens, timezone.now())
    for budget in ledger.applying_of(ledger.budgets().values(), on_allowance=brain.from_environment):
        if least and budget.spent + least > budget.limit:
            why = f"{dollars(budget.spent)} of the {dollars(budget.limit)} {budget.in_words} is spent"
            return f"{why}, which leaves too little for a model call."
    return ""


def raise_cap(actor: Actor, card_id: str, given: Raise) -> Approval:
    """The card is decided and the cap raised together, so a stale card raises nothing."""
    with write():
        card = decide(actor, card_id, Decision(version=given.version, decision=Verb.RETRY))
        if card.kind != Approval.Kind.BUDGET:
            raise Invalid("This card is not about a budget.")
        cap = holding_cap(actor, card.mission)
        if from_usd(given.limit_usd) <= cap.limit:
            raise Invalid(f"Give more than the present {dollars(cap.limit)}.", field="limit_usd")
        _set_limit(actor, card.mission, given.limit_usd)
        Approval.objects.filter(pk=card.pk).update(note=f"Raised {cap.name} to {dollars(from_usd(given.limit_usd))}")
    return card


def _set_limit(actor: Actor, mission: Mission, usd: Decimal) -> None:
    if mission.held_by == "ceiling":
        change_tenant(actor, TenantChange(budget_usd=usd))
    elif mission.held_by == "allowance":
        set_allowance(actor, usd)
    else:
        control.change_caps(actor, mission.id, control.Caps(budget_usd=usd))
