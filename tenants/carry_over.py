"""What outlives a deleted tenant: its allowance, and what it spent on the administrator's key."""

from datetime import UTC, date, datetime

from django.db.models import DateField, Sum
from django.db.models.functions import TruncMonth

from tenants.models import Budget, Charge, PastSpend, Tenant


def this_month() -> date:
    """Allowances renew by the month in UTC."""
    return datetime.now(UTC).date().replace(day=1)


def set_aside(tenant: Tenant) -> None:
    """Move the tenant's charges on the allowance out of its ledger, as one sum for each month."""
    allowance = Budget.objects.select_for_update().filter(kind=Budget.Kind.ALLOWANCE).first()
    if allowance is None or tenant.is_sample:
        return
    charges = Charge.objects.filter(on_allowance=True)
    by_month = charges.values_list(TruncMonth("at", DateField(), UTC)).annotate(Sum("amount"))
    PastSpend.objects.bulk_create(
        PastSpend(slug=tenant.slug, month=month, amount=amount, allowance=allowance.chosen_limit)
        for month, amount in ({this_month(): 0} | dict(by_month)).items()
    )
    charges.delete()
    allowance.delete()


def take_back(tenant: Tenant) -> None:
    """A new tenant with a deleted one's name goes on with its allowance, and with what is left of it this month."""
    past = PastSpend.objects.filter(slug=tenant.slug)
    if last := past.order_by("month", "pk").last():
        Budget.objects.filter(kind=Budget.Kind.ALLOWANCE).update(chosen_limit=last.allowance)
    current = past.filter(month=this_month())
    if spent := sum(row.amount for row in current):
        Charge.objects.create(purpose="carried_over", on_allowance=True, state=Charge.State.SETTLED, amount=spent)
    current.delete()
