"""What a mission pays for its model calls with: its own budget, within its tenant's."""

import random
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from foundation.db import write
from foundation.event_kinds import EventKind
from foundation.guardrails import Hit
from foundation.money import dollars, usd_text
from missions.brain.connection import Patience
from missions.brain.messages import PROBE
from missions.brain.metered import Quote
from missions.brain.prices import Bill
from missions.brain.provider import Brain
from missions.lifecycle import dispatch, state
from missions.loop.worker.endings import Wait
from missions.loop.worker.run import Run
from missions.models import Goal, Mission
from missions.services.launch import note_hits
from tenants import ledger
from tenants.models import Charge
from tenants.prepared import first, prepared

LONGEST_CALL_SEC = 3600  # time to write the longest reply


def money_left(run: Run, brain: Brain) -> int:
    """Under the tightest cap, as of the last call. It only guides: the reservation is what holds the caps."""
    if run.tenant_has_left is None:
        run.tenant_has_left = ledger.left(ledger.budgets().values(), on_allowance=brain.from_environment)
    return min(run.mission.budget - run.mission.spent, run.tenant_has_left)


@dataclass
class MissionPayer:
    run: Run
    goal: Goal | None
    is_iteration: bool

    def reserve(self, quote: Quote, max_concurrency: int | None) -> None:
        run, mission, charge = self.run, self.run.mission, quote.charge
        charge.mission_id = mission.id
        was_in_line = mission.in_line
        with run.commit_to_start():
            try:
                run.tenant_has_left = run.money.left_for(charge)
                quote.fit(min(mission.budget - mission.spent, run.tenant_has_left))
                if charge.amount and mission.spent + charge.amount > mission.budget:
                    why = ledger.shortfall(f"its {dollars(mission.budget)} limit", mission.spent, charge.amount)
                    raise ledger.OverBudget(why, cap="mission")
                run.money.reserve(charge, max_concurrency)
            except ledger.OverBudget as over:
                # Under the same locks as the check, so that a raise either comes first or finds it paused.
                mission.held_by, mission.in_line = over.cap, False
                state.pause(run, Mission.Reason.BUDGET, str(over), until=over.renews_at)
            except ledger.Crowded:
                mission.in_line = True
            else:
                mission.in_line = False
                self._count(charge, 1)
        if not mission.is_active:
            raise Wait
        if mission.in_line:
            # It is called when another ends. The timer only covers a call that was missed, so a long line sets it late.
            raise Wait(
                random.uniform(0.5, 1) + 0.05 * Mission.objects.filter(due_at__gt=charge.at, in_line=True).count()
            )
        if was_in_line:
            call_next_in_line()

    def settle(self, charge: Charge, bill: Bill, *, answered: bool) -> None:
        if not answered and not self.run.cancelled():  # the server's trouble uses none of the goal's calls
            self._count(charge, -1)
        settle(self.run, charge, bill, self.goal)

    def masked(self, hits: list[Hit]) -> None:
        note_hits(self.run, hits, "the model's reply")

    def patience(self) -> Patience:
        return Patience(whole_sec=LONGEST_CALL_SEC, cancelled=self.run.cancelled)

    def _count(self, charge: Charge, iterations: int) -> None:
        if self.goal and self.is_iteration and charge.purpose != PROBE:
            self.goal.iterations += iterations
            self.run.stage(self.goal)


def settle(run: Run, charge: Charge, bill: Bill, goal: Goal | None = None) -> None:
    mission, amount = run.mission, charge.amount if bill.cost is None else bill.cost
    mission.spent += amount
    mission.saved_by_cache += bill.saved_by_cache
    mission.saved_by_economy += bill.saved_by_economy
    if run.tenant_has_left is not None:
        run.tenant_has_left -= amount
    run.at_next_commit(lambda: run.money.settle(charge, bill.cost, **bill.counts))
    if bill.cost is None and amount and charge.purpose != PROBE:
        text = f"Charged {dollars(amount)} as an estimate: the model reported no usage"
        run.record(EventKind.CHARGE_ESTIMATED, text, goal, cost_usd=usd_text(amount))
    elif amount > charge.amount:
        text = f"The model billed {dollars(amount)}, more than the {dollars(charge.amount)} that its request allowed"
        run.record(EventKind.CHARGE_OVERRUN, text, goal, cost_usd=usd_text(amount))


def call_next_in_line() -> None:
    if called := first(_first_in_line(timezone.now())):
        with write():
            _line(timezone.now()).filter(pk=called).update(due_at=timezone.now())
        dispatch.hint()


def _line(now: datetime) -> QuerySet[Mission]:
    return Mission.objects.filter(status=Mission.Status.QUEUED, in_line=True, due_at__gt=now)


@prepared
def _first_in_line(now: datetime) -> QuerySet[Mission, str]:
    return _line(now).order_by("due_at").values_list("pk", flat=True)[:1]
