"""The warning that a budget is nearly spent."""

from collections.abc import Iterable

from django.urls import reverse
from django.utils import timezone

from foundation.event_kinds import EventKind
from foundation.money import dollars
from tenants.models import Budget, Period
from tenants.notifications import outbox
from tenants.signals import announce

WARN_AT_PERCENT = 80


def warn_once(budgets: Iterable[Budget]) -> None:
    """The caller holds their locks. Two that cross the line together make one warning."""
    crossed = []
    for budget in budgets:
        is_high = budget.spent > 0 and budget.spent * 100 >= budget.limit * WARN_AT_PERCENT
        warned = bool(budget.warned_at and budget.starts_at and budget.warned_at >= budget.starts_at)
        # A total has no next period, so there it is a raised limit that lets the warning come again.
        if is_high != warned and (is_high or budget.period == Period.TOTAL):
            budget.warned_at = timezone.now() if is_high else None
            budget.save(update_fields=["warned_at"])
            crossed += [budget] * is_high
    if crossed:
        budget = min(crossed, key=lambda each: (each.limit - each.spent, each.kind != Budget.Kind.CEILING))
        title = f"{dollars(budget.spent)} of the {dollars(budget.limit)} {budget.in_words} is spent"
        outbox.alert("budget", outbox.Message(title, "Missions pause when it runs out.", reverse("budget")))
        announce(EventKind.BUDGET_WARNED, title, "the ledger")
