"""A mission's model calls: its own ceiling, and what becomes of it when a call can't be made or fails."""

import random
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NoReturn

from django.db.models import QuerySet
from django.utils import timezone

from missions import dispatch, state
from missions.brain import metered
from missions.brain.messages import BrainFailure, ContextFull, Prompt, Reply, Unavailable, Usage
from missions.brain.provider import OFFLINE, WORKING_CONTEXT_TOKENS, Brain, Unusable, current_brain
from missions.launch import note_hits
from missions.loop import escalation
from missions.loop.run import Halt, Outdated, Run
from missions.loop.spans import span
from missions.models import Goal, Mission
from tenants import ledger, vault
from tenants.db import write
from tenants.errors import Refused
from tenants.guardrails import Hit, blocked_data
from tenants.models import Charge
from tenants.money import dollars, usd_text
from tenants.prepared import first, prepared

Reason = Mission.Reason
SMALLEST_CONTEXT_TOKENS = 1024
BYTES_PER_TOKEN = 3  # on the low side, so that code and other scripts fit too
LONGEST_BACK_OFF_SEC = 60


def brain_of(run: Run) -> Brain:
    mission = run.mission
    if run.brain is None:
        try:
            run.brain = OFFLINE if mission.offline else current_brain()
        except Refused as error:
            run.pause(Reason.BRAIN_ERROR, str(error))
    brain = run.brain
    if brain.offline and not (mission.offline or brain.script):
        run.pause(Reason.BRAIN_ERROR, "Its model is no longer connected. Connect one, and it goes on.")
    if mission.context_tokens:
        brain = replace(brain, provider=brain.provider.model_copy(update={"context_tokens": mission.context_tokens}))
    return brain.stronger() if escalation.wants_stronger_model(mission) else brain


def prompt_room(run: Run) -> int:
    return room_of(brain_of(run))


def room_of(brain: Brain) -> int:
    """The bytes that a prompt may fill."""
    context = brain.context_tokens
    return (context - brain.output_limit if context else WORKING_CONTEXT_TOKENS) * BYTES_PER_TOKEN


@dataclass
class MissionPayer:
    run: Run
    goal: Goal | None
    is_iteration: bool

    def reserve(self, charge: Charge, max_concurrency: int | None) -> None:
        run, mission = self.run, self.run.mission
        charge.mission_id = mission.id
        was_in_line = mission.in_line
        with run.proceed():
            try:
                if charge.amount and mission.spent + charge.amount > mission.budget:
                    why = ledger.shortfall(f"its {dollars(mission.budget)} limit", mission.spent, charge.amount)
                    raise ledger.OverBudget(why, cap="mission")
                run.book.reserve(charge, max_concurrency)
            except ledger.OverBudget as over:
                # Under the same locks as the check, so that a raise either comes first or finds it paused.
                mission.held_by, mission.in_line = over.cap, False
                state.pause(run, Reason.BUDGET, str(over), until=over.renews_at)
            except ledger.Crowded:
                mission.in_line = True
            else:
                mission.in_line = False
                self._count(1)
        if not mission.is_active:
            raise Halt
        if mission.in_line:
            # It is called when another ends. The timer only covers a call that was missed, so a long line sets it late.
            run.back_off(
                random.uniform(0.5, 1) + 0.05 * Mission.objects.filter(due_at__gt=charge.at, in_line=True).count()
            )
        if was_in_line:
            call_next_in_line()

    def settle(self, charge: Charge, cost: int | None, usage: Usage | None) -> None:
        if cost == 0 and usage is None:  # it never reached the model
            self._count(-1)
        settle(self.run, charge, cost, usage or Usage(), self.goal)

    def masked(self, hits: list[Hit]) -> None:
        note_hits(self.run, hits, "the model's reply")

    def cancelled(self) -> bool:
        return self.run.cancelled()

    def _count(self, iterations: int) -> None:
        if self.goal and self.is_iteration:
            self.goal.iterations += iterations
            self.run.stage(self.goal)


def settle(run: Run, charge: Charge, cost: int | None, usage: Usage, goal: Goal | None = None) -> None:
    amount = charge.amount if cost is None else cost
    run.mission.spent += amount
    run.at_next_commit(lambda: run.book.settle(charge, cost, usage.input_tokens, usage.output_tokens))
    if cost is None and amount:
        text = f"Charged {dollars(amount)} as an estimate: the model reported no usage"
        run.record("charge.estimated", text, goal, cost_usd=usd_text(amount))
    elif amount > charge.amount:
        text = f"The model billed {dollars(amount)}, more than the {dollars(charge.amount)} that its request allowed"
        run.record("charge.overrun", text, goal, cost_usd=usd_text(amount))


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


def ask(run: Run, prompt: Prompt, goal: Goal | None = None, *, is_iteration: bool = True) -> Reply:
    """The model's reply. If there is none to be had, the mission backs off or pauses, and this does not return."""
    mission, brain = run.mission, brain_of(run)
    payer, spent_before = MissionPayer(run, goal, is_iteration), mission.spent
    try:
        with span(mission, "chat", {"gen_ai.request.model": brain.model, "autonomy.purpose": prompt.purpose}):
            reply = metered.ask(brain, prompt, payer)
    except Unusable as error:
        run.pause(Reason.BRAIN_ERROR, str(error))
    except BrainFailure as failure:
        _after_failure(run, failure, goal)
    mission.brain_failures = 0
    if not reply.calls:  # else it is cleared by a result, as its tools may be what crashes
        mission.crashes = 0
    if hit := blocked_data([reply.text, *(call.arguments for call in reply.calls)], vault.policy()):
        run.record("guardrail.blocked", f"The model's reply holds {hit.what}", goal, matched=hit.what)
        run.finish(Reason.GUARDRAIL, f"Stopped by a guardrail: the model's reply holds {hit.what}")
    usage = reply.usage or Usage()
    run.record(
        "model.replied",
        reply.text[:8000] if prompt.purpose == "work" else "",
        goal,
        purpose=prompt.purpose,
        model=brain.model,
        cost_usd=usd_text(mission.spent - spent_before),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
    )
    return reply


def _after_failure(run: Run, failure: BrainFailure, goal: Goal | None) -> NoReturn:
    mission = run.mission
    if run.cancelled():
        run.save()
        raise Outdated if run.out_of_time else Halt
    if isinstance(failure, ContextFull):
        current = brain_of(run).context_tokens or WORKING_CONTEXT_TOKENS
        smaller = min(failure.context_tokens or current // 2, current * 2 // 3)
        if smaller >= SMALLEST_CONTEXT_TOKENS:
            mission.context_tokens = smaller
            run.record("context.reduced", f"The prompt was too long, so it now fits {smaller:,} tokens", goal)
            raise Outdated
    if not isinstance(failure, Unavailable):
        run.pause(Reason.BRAIN_ERROR, str(failure))
    mission.brain_failures += 1
    delay = failure.retry_after or min(2 ** min(mission.brain_failures - 1, 10), LONGEST_BACK_OFF_SEC) * random.uniform(
        0.5, 1
    )
    run.record("model.failed", f"{failure} (trying again in {delay:.0f} s)", goal, failures=mission.brain_failures)
    with run.commit():
        if mission.is_active:
            mission.detail = str(failure)
    run.back_off(delay)
