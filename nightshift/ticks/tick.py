"""One tick: look, ask the brain, and put its first actions through the gate."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import InterfaceError, OperationalError
from django.dispatch import Signal
from django.utils import timezone
from pydantic import BaseModel, computed_field

from foundation.db import return_connection
from foundation.errors import Conflict, Refused
from foundation.event_kinds import EventKind
from foundation.paging import Page
from journal import record as journal
from journal.models import Event
from missions.brain.messages import BrainFailure, Unavailable, Unparsed
from missions.config import Level
from missions.loop.foreground import pin
from missions.loop.worker.lease import LeaseLost, this_process
from missions.models import Action
from missions.services import errands
from nightshift.ticks import proposals, state
from nightshift.ticks.actions import ActionOut, carry_out
from nightshift.ticks.claim import ClaimMission
from nightshift.ticks.lease import TickLease
from nightshift.ticks.models import Autopilot
from nightshift.ticks.proposals import Proposal, Suggestion
from nightshift.ticks.situation import Situation, has_news
from tenants import halting, ledger
from tenants.access import Actor
from tenants.background import Job, JobThreads
from tenants.models import Role
from tenants.scoping import across_tenants, current_tenant

# Sent after every tick, idle and failed ones too, with its tenant in scope and no transaction open.
ticked = Signal()

WAIT_FOR_TURN_SEC = 30
_BRAIN_TROUBLE = (BrainFailure, Unparsed, Refused, ledger.OverBudget)
_threads = JobThreads("tick", most=32)


class NoAnswer(Refused):
    status = 503


class Preview(Page[Proposal]):
    @computed_field(description="The same list, by the name that it has in a tick's answer.")  # type: ignore[prop-decorator]
    @property
    def proposals(self) -> list[Proposal]:
        return self.items


class TickResult(BaseModel):
    proposals: list[Proposal]
    executed_actions: list[ActionOut]


def start_due_ticks() -> list[threading.Thread]:
    """The sweep's chore. Each tick gets a thread, so that no sweep waits for a model."""
    with across_tenants():
        soon = Autopilot.objects.filter(enabled=True, due_at__lte=timezone.now())
        pilots = list(soon.select_related("tenant").defer("instructions").order_by("due_at"))
    due = [pilot.tenant for pilot in pilots if state.is_due(pilot, pilot.tenant.timezone) and not this_process.draining]
    return _threads.start(Job(tenant.pk, tenant, _tick_unattended) for tenant in due)


def _tick_unattended() -> None:
    with suppress(Refused):  # the pause says why
        tick_if_due()


def tick_if_due() -> None:
    """Safe to call at any time, from any process."""
    with state.locked() as pilot:
        if not state.is_due(pilot, current_tenant().timezone):
            return
        idle = not (pilot.paused_since or has_news(pilot))  # a pause ends only when the brain answers
        lease = TickLease(pilot) if pilot.leased_until or not idle else None
        if idle:
            state.end(pilot, "Nothing was new, so the model was not asked.")
    if lease and not idle:
        _tick(pilot, lease)
        return
    if lease:
        with lease.held():  # which clears up after the tick that died
            pass
    _tell_listeners()


def tick_now(actor: Actor) -> TickResult:
    """Even with autonomy off, outside the working hours, or with nothing new."""
    actor.require(Role.OPERATOR)
    return _tick(*_wait_for_turn())


def preview(actor: Actor) -> Preview:
    """What a tick would do now. Nothing runs, and whatever is new stays so."""
    actor.require(Role.OPERATOR)
    pilot, lease = _wait_for_turn()
    with lease.held(), _refusing():
        situation, suggestions = proposals.ask(pilot, lease)
    judged = proposals.judge(suggestions, Level(pilot.level), situation.tainted_by)
    return Preview(items=[proposal for proposal, _ in judged], next=None)


def _wait_for_turn() -> tuple[Autopilot, TickLease]:
    until = time.monotonic() + WAIT_FOR_TURN_SEC
    while time.monotonic() < until:
        with state.locked() as pilot:
            halting.refuse_if_halted()
            if not state.is_running(pilot):
                return pilot, TickLease(pilot)
        return_connection()
        time.sleep(0.2)
    raise Conflict("A tick is still running. Try again when it has ended.")


@contextmanager
def _refusing() -> Iterator[None]:
    """Says why there was no answer, in the way that a page, the API and a command all show."""
    try:
        yield
    except LeaseLost:
        raise Conflict("This tick was called off, and ran nothing.") from None
    except ledger.Crowded:
        raise Conflict("Other model calls hold the budget or the model just now. Try again in a moment.") from None
    except ledger.OverBudget as error:
        raise Conflict(str(error)) from None
    except (BrainFailure, Unparsed) as error:
        raise NoAnswer(_why(error)) from None


def _why(error: Exception) -> str:
    if isinstance(error, Unparsed):
        return f"The model's reply was not a list of actions. {error}"
    return str(error) if isinstance(error, _BRAIN_TROUBLE) else f"The tick broke ({type(error).__name__})."


def _tick(pilot: Autopilot, lease: TickLease) -> TickResult:
    try:
        with lease.held(), _refusing():
            try:
                proposed, actions = _start(lease, *proposals.ask(pilot, lease))
            except (OperationalError, InterfaceError):
                raise
            except Exception as error:
                _after_failure(lease, error)
                raise
            executed = [carry_out(action, lease.cancelled) for action in actions]
            with suppress(LeaseLost), lease.commit() as pilot:
                state.end(pilot, _summary(proposed, actions))
                journal.record(EventKind.TICK_ENDED, pilot.last_summary)
        return TickResult(proposals=proposed, executed_actions=executed)
    finally:
        _tell_listeners()


def _start(lease: TickLease, situation: Situation, answer: list[Suggestion]) -> tuple[list[Proposal], list[Action]]:
    """One commit makes the errands and marks what was seen. So after a crash all of the tick is done again, or none."""
    with lease.commit() as pilot:
        if pilot.called_off:
            raise LeaseLost
        judged = proposals.judge(answer, Level(pilot.level), situation.tainted_by)
        proposed = [proposal for proposal, _ in judged]
        if pilot.paused_since:
            state.clear_pause(pilot)
            journal.record(EventKind.TICK_RESUMED, "The model answers again, so ticks go on")
        data = {"proposals": [each.model_dump(exclude={"arguments"}) for each in proposed]}
        text = "; ".join(each.title for each in proposed) or "Nothing to do"
        journal.append([Event(kind=EventKind.TICK_PROPOSED, text=text, data=data, tainted=bool(situation.tainted_by))])
        actions = [errands.start(draft, proposal.rationale, pin()) for proposal, draft in judged if draft]
        claims = {action.target: action for action in actions if action.tool == ClaimMission.name}
        situation.mark_seen(pilot, claims, had_room=len(actions) < proposals.MOST_RUN)
        state.end(pilot, _summary(proposed, actions))
    return proposed, actions


def _summary(proposed: list[Proposal], actions: list[Action]) -> str:
    if not proposed:
        return "The brain found nothing to do."
    return (
        f"The brain proposed {len(proposed)} action{'s' * (len(proposed) != 1)}, and {len(actions)} went to the gate."
    )


def _after_failure(lease: TickLease, error: Exception) -> None:
    with lease.commit() as pilot:
        cut_off = pilot.called_off or lease.cancelled()
        if cut_off:
            state.end(pilot, "It was called off, and ran nothing.")
        elif isinstance(error, ledger.Crowded):
            state.end(pilot, "It made way for other model calls.")
        elif isinstance(error, Unavailable):
            state.pause(pilot, _why(error), costly=error.billed, at_least_sec=error.retry_after or 0)
        elif isinstance(error, BrainFailure):  # such as a refused key. A new one ends the wait.
            state.pause(pilot, _why(error), costly=True, at_least_sec=state.LONGEST_BACK_OFF_SEC)
        else:
            state.pause(pilot, _why(error), costly=not isinstance(error, Refused | ledger.OverBudget))
    if cut_off:
        raise LeaseLost


def _tell_listeners() -> None:
    ticked.send_robust(Autopilot)  # which logs a listener's error
