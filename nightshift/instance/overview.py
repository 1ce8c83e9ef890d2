"""Each tenant's figures for the administrator: counts and amounts, and never content."""

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from foundation.money import usd_text
from journal.export import inert
from missions.lifecycle import cards
from missions.models import Mission
from tenants.invitations import open_invitations
from tenants.ledger import period_bounds
from tenants.models import Budget, Charge, Invitation, Member, PastSpend, Period, Role, Tenant
from tenants.scoping import across_tenants

COLUMNS = ("month", "tenant", "state", "owners", "failed_missions", "model_calls", "spent_usd", "on_instance_key_usd")


@dataclass
class Standing:
    slug: str
    deleted: bool = False
    allowance: int = 0
    owners: list[str] = field(default_factory=list)
    members: int = 0
    invitations: list[Invitation] = field(default_factory=list)
    running: int = 0
    waiting: int = 0
    failed: int = 0
    calls: int = 0
    spent: int = 0
    on_allowance: int = 0

    @property
    def allowance_usd(self) -> str:
        return usd_text(self.allowance)


def standings(month: date) -> list[Standing]:
    """Failures and spend are those of that month in UTC. The number of queries does not depend on the tenants."""
    start, end = period_bounds(Period.MONTH, datetime.combine(month, time(), UTC), UTC)
    with across_tenants():
        found = {t.pk: Standing(t.slug, bool(t.deleted_at)) for t in Tenant.objects.order_by("slug") if not t.is_sample}
        listed = list(found.values())
        of = defaultdict(lambda: Standing(""), found)  # a tenant that is made meanwhile is left out
        for budget in Budget.objects.filter(kind=Budget.Kind.ALLOWANCE):
            of[budget.tenant_id].allowance = budget.limit
        for tenant, role, name in Member.objects.order_by("pk").values_list("tenant", "role", "user__username"):
            of[tenant].members += 1
            of[tenant].owners += [name] if role == Role.OWNER else []
        for invitation in open_invitations().filter(member=None):
            of[invitation.tenant_id].invitations.append(invitation)
        missions = Mission.listed.all()
        running = _counts(missions.filter(status__in=(Mission.Status.QUEUED, Mission.Status.RUNNING)))
        waiting = _counts(cards.pending())
        ended = missions.filter(finished_at__gte=start, finished_at__lt=end)
        failed = _counts(ended.filter(reason__in=(Mission.Reason.FAILED, Mission.Reason.GUARDRAIL)))
        for tenant, row in of.items():
            row.running, row.waiting, row.failed = running[tenant], waiting[tenant], failed[tenant]
        # The index of their times starts with the tenant.
        charges = Charge.objects.filter(tenant__in=list(of), at__gte=start, at__lt=end).exclude(state=Charge.State.OPEN)
        totals = charges.values_list("tenant").annotate(
            calls=Count("pk", filter=~Q(model="")),
            spent=Sum("amount"),
            allowed=Sum("amount", filter=Q(on_allowance=True), default=0),
        )
        for tenant, calls, spent, on_allowance in totals:
            of[tenant].calls, of[tenant].spent, of[tenant].on_allowance = calls, int(spent), int(on_allowance)
    past = PastSpend.objects.filter(month=month, amount__gt=0).order_by("slug")
    return listed + [Standing(row.slug, True, spent=row.amount, on_allowance=row.amount) for row in past]


def _counts(rows: QuerySet[Any]) -> Counter[int]:
    return Counter(dict(rows.order_by().values_list("tenant").annotate(Count("pk"))))


def monthly_csv(month: date) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for row in standings(month):
        names = inert(row.slug), "deleted" if row.deleted else "active", inert(" ".join(row.owners))
        writer.writerow(
            (f"{month:%Y-%m}", *names, row.failed, row.calls, usd_text(row.spent), usd_text(row.on_allowance))
        )
    return text.getvalue()
