"""Reservations and settlements against a tenant's ceiling and allowance."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from foundation.db import write
from foundation.errors import NotFound
from foundation.money import dollars
from tenants import statements
from tenants.models import Budget, Charge, Period, Tenant
from tenants.notifications.budget_warning import warn_once
from tenants.prepared import prepared

EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
# No call outside a mission lasts this long, so an open charge of this age lost its process.
ABANDONED_AFTER = timedelta(minutes=20)


class OverBudget(Exception):
    """The call does not fit, even if nothing else were running."""

    def __init__(self, message: str, *, cap: str, renews_at: datetime | None = None) -> None:
        super().__init__(message)
        self.cap = cap
        self.renews_at = renews_at


class Crowded(Exception):
    """The call has to wait for others to end."""


def period_bounds(period: str, now: datetime, zone: tzinfo) -> tuple[datetime, datetime | None]:
    if period == Period.TOTAL:
        return EPOCH, None
    midnight = now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if period == Period.DAY:
        return midnight, midnight + timedelta(days=1)
    first = midnight.replace(day=1)
    return first, (first + timedelta(days=32)).replace(day=1)


def _bring_up_to_date(budget: Budget, now: datetime) -> bool:
    """Count the totals afresh from the charges if the period has changed. Says whether it had."""
    if budget.starts_at and budget.starts_at <= now and (budget.ends_at is None or now < budget.ends_at):
        return False
    charges = Charge.objects.all()
    if budget.kind == Budget.Kind.ALLOWANCE:
        # In UTC, or a tenant could renew it early by moving its time zone.
        zone: tzinfo = UTC
        charges = charges.filter(on_allowance=True)
    else:
        zone = Tenant.objects.get(pk=budget.tenant_id).zone
    budget.starts_at, budget.ends_at = period_bounds(budget.period, now, zone)
    is_open = Q(state=Charge.State.OPEN)
    totals = charges.filter(at__gte=budget.starts_at).aggregate(
        spent=Sum("amount", filter=~is_open, default=0), reserved=Sum("amount", filter=is_open, default=0)
    )
    budget.spent, budget.reserved = int(totals["spent"]), int(totals["reserved"])
    return True


@prepared
def _read_budgets() -> QuerySet[Budget]:
    return Budget.objects.all()


def budgets() -> dict[str, Budget]:
    """The tenant's budgets as they stand, by kind. For display: it takes no lock."""
    found = {budget.kind: budget for budget in _read_budgets()}
    for budget in found.values():
        _bring_up_to_date(budget, timezone.now())
    return found


def applying_of(all_budgets: Iterable[Budget], *, on_allowance: bool) -> list[Budget]:
    return [budget for budget in all_budgets if budget.kind == Budget.Kind.CEILING or on_allowance]


def left(all_budgets: Iterable[Budget], *, on_allowance: bool) -> int:
    """Under the tightest of them. Reservations don't count: a call waits for those to end."""
    return min((each.limit - each.spent for each in applying_of(all_budgets, on_allowance=on_allowance)), default=0)


@prepared
def _lock_budgets() -> QuerySet[Budget]:
    return Budget.objects.select_for_update(no_key=True).order_by("pk")


class Transaction:
    """The tenant's budgets, locked from their first use until the transaction ends."""

    def __init__(self) -> None:
        self._touched: set[Budget] = set()

    @cached_property
    def _budgets(self) -> list[Budget]:
        locked = _lock_budgets()
        self._now = timezone.now()
        for budget in locked:
            if _bring_up_to_date(budget, self._now):
                budget.save(update_fields=["starts_at", "ends_at", "spent", "reserved"])
        return locked

    def _over(self, charge: Charge) -> list[Budget]:
        return applying_of(self._budgets, on_allowance=charge.on_allowance)

    def left_for(self, charge: Charge) -> int:
        return left(self._budgets, on_allowance=charge.on_allowance)

    def reserve(self, charge: Charge, max_concurrency: int | None = None) -> None:
        if len(self._budgets) < len(Budget.Kind):
            raise NotFound("This tenant has been deleted.")
        applying = self._over(charge)
        if charge.amount:
            for budget in applying:
                if budget.spent + charge.amount > budget.limit:
                    raise OverBudget(_shortfall(budget, charge), cap=budget.kind, renews_at=budget.ends_at)
            if any(budget.spent + budget.reserved + charge.amount > budget.limit for budget in applying):
                raise Crowded
        if max_concurrency and Charge.objects.filter(state=Charge.State.OPEN).count() >= max_concurrency:
            raise Crowded
        charge.at = self._now
        statements.insert(charge)
        for budget in applying:
            budget.reserved += charge.amount
        self._touched.update(applying)

    def settle(self, charge: Charge, cost: int | None, **tokens: int) -> int:
        """Close a charge at its cost or, with None, at its reservation as an estimate. Returns the amount booked."""
        applying = self._over(charge)
        reserved = charge.amount
        if cost is None:
            cost, state = reserved, Charge.State.ESTIMATE
        else:
            state = Charge.State.OVERRUN if cost > reserved else Charge.State.SETTLED
        settled = {"state": state, "amount": cost, **tokens}
        if not statements.update(charge, settled, state=Charge.State.OPEN):
            return 0
        for budget in applying:
            if budget.starts_at and charge.at >= budget.starts_at:
                budget.reserved -= reserved
                budget.spent += cost
                self._touched.add(budget)
        return cost

    def close(self) -> None:
        for budget in self._touched:
            statements.update(budget, {"spent": budget.spent, "reserved": budget.reserved})
        warn_once(self._touched)


@contextmanager
def transaction() -> Iterator[Transaction]:
    with write():
        money = Transaction()
        yield money
        money.close()


def _shortfall(budget: Budget, charge: Charge) -> str:
    return shortfall(f"the {dollars(budget.limit)} {budget.in_words}", budget.spent, charge.amount)


def shortfall(limit: str, spent: int, needed: int) -> str:
    return f"Stopped at {limit}: {dollars(spent)} is spent, and the next model call could cost {dollars(needed)}."
