"""A mission's model calls, and what becomes of it when one can't be made or fails."""

import random
from dataclasses import replace

from django.utils import timezone

from foundation.errors import Refused
from foundation.event_kinds import EventKind
from foundation.guardrails import blocked_data
from foundation.money import usd_text
from missions.brain import metered
from missions.brain.choice import OFFLINE, current_brain
from missions.brain.messages import BrainFailure, ContextFull, Prompt, Reply, Unavailable, Usage
from missions.brain.provider import REPLY_TOKENS, WORKING_TOKENS, Brain, Unusable
from missions.brain.sizes import BYTES_PER_TOKEN
from missions.loop.agent import escalation
from missions.loop.worker.endings import Finish, Pause, StartAgain, StepEnded, Wait
from missions.loop.worker.paying import MissionPayer, money_left
from missions.loop.worker.run import Run
from missions.loop.worker.spans import span
from missions.models import Goal, Mission
from tenants import vault

Reason = Mission.Reason
SMALLEST_CONTEXT_TOKENS = 1024
SHORT_REPLY_TOKENS = 4096
SMALLEST_ROOM = 8000  # in bytes. Less would save next to nothing.
LONGEST_BACK_OFF_SEC = 60
# Each probe that is lost costs a hundredth of a cent or so. A long outage gets fewer.
LONG_OUTAGE_FAILURES, LONG_OUTAGE_BACK_OFF_SEC = 30, 300
MOST_LOST_CALLS = 5


def brain_of(run: Run) -> Brain:
    mission = run.mission
    if run.brain is None:
        try:
            run.brain = OFFLINE if mission.offline else current_brain()
        except Refused as error:
            raise Pause(Reason.BRAIN_ERROR, str(error)) from None
    brain = run.brain
    if brain.offline and not (mission.offline or brain.script):
        raise Pause(Reason.BRAIN_ERROR, "Its model is no longer connected. Connect one, and it goes on.")
    if mission.context_tokens:
        brain = brain.with_settings(context_tokens=mission.context_tokens)
    return brain.stronger() if escalation.wants_stronger_model(mission) and brain.has_stronger_model else brain


def room_of(brain: Brain) -> int:
    """The bytes that a prompt may fill."""
    return brain.prompt_tokens() * BYTES_PER_TOKEN


def prompt_room(run: Run) -> int:
    """The same for a prompt that starts afresh, which near a cap is less."""
    brain = brain_of(run)
    return min(room_of(brain), max(affordable_tokens(run, brain, 0.8), SMALLEST_ROOM))


def affordable_tokens(run: Run, brain: Brain, share: float) -> int:
    """The input tokens whose worst case, with a short reply, fits this share of the money left."""
    price, now, all_there_are = brain.known_price(), timezone.now(), 10**9
    if price is None or not (for_input := price.worst_case(WORKING_TOKENS, 0, now)):
        return all_there_are
    money = money_left(run, brain) * share - price.worst_case(0, min(SHORT_REPLY_TOKENS, brain.reply_tokens), now)
    return int(min(money * WORKING_TOKENS / for_input, all_there_are))


def ask(run: Run, prompt: Prompt, goal: Goal | None = None, *, is_iteration: bool = True) -> Reply:
    """The model's reply. If there is none to use, it raises the ending of the step."""
    mission, brain = run.mission, brain_of(run)
    limit = min(metered.REPLY_TOKENS_AFTER_LOSS, brain.reply_tokens) if mission.crashes else mission.reply_tokens
    prompt = replace(prompt, economy=mission.config.economy, reply_tokens=limit)
    payer, spent_before = MissionPayer(run, goal, is_iteration), mission.spent
    try:
        with span(mission, "chat", {"gen_ai.request.model": brain.model, "autonomy.purpose": prompt.purpose}):
            reply = metered.ask_once(brain, prompt, payer)
    except Unusable as error:
        raise Pause(Reason.BRAIN_ERROR, str(error)) from None
    except BrainFailure as failure:
        raise _ending_after(failure, run, goal) from None
    mission.brain_failures = mission.lost_calls = 0
    mission.last_call_cost = mission.spent - spent_before
    if not reply.calls:  # else it is cleared by a result, as its tools may be what crashes
        mission.crashes = 0
    if hit := blocked_data([reply.text, *(call.arguments for call in reply.calls)], vault.policy()):
        run.record(EventKind.GUARDRAIL_BLOCKED, f"The model's reply holds {hit.what}", goal, matched=hit.what)
        raise Finish(Reason.GUARDRAIL, f"Stopped by a guardrail: the model's reply holds {hit.what}")
    usage = reply.usage or Usage()
    run.record(
        EventKind.MODEL_REPLIED,
        reply.text[:8000] if prompt.purpose == "work" and not reply.more_room else "",
        goal,
        purpose=prompt.purpose,
        model=brain.model,
        cost_usd=usd_text(mission.last_call_cost),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=usage.cached_tokens,
    )
    if reply.cut_off:
        _record_cut_off(run, reply, goal)
    if reply.more_room:
        mission.reply_tokens = reply.more_room
        raise StartAgain
    return reply


def _record_cut_off(run: Run, reply: Reply, goal: Goal | None) -> None:
    text = f"The reply was cut off at its limit of {reply.limit:,} tokens"
    if reply.more_room:
        text += f", so it is asked for again with room for {reply.more_room:,}"
    elif reply.short_of_money:
        text += ", which is all that the money left allows"
    run.record(EventKind.MODEL_CUT_OFF, text, goal, limit=reply.limit)


def _ending_after(failure: BrainFailure, run: Run, goal: Goal | None) -> StepEnded:
    mission = run.mission
    if run.cancelled():
        run.save()
        return StartAgain() if run.out_of_time else Wait()
    if isinstance(failure, ContextFull):
        current = min(brain_of(run).context_tokens or 10**9, WORKING_TOKENS + (mission.reply_tokens or REPLY_TOKENS))
        told = failure.context_tokens or current // 2
        # If the server names the size that was aimed at, it counts more tokens than were reckoned.
        smaller = told if told < current else current * 2 // 3
        if smaller >= SMALLEST_CONTEXT_TOKENS:
            mission.context_tokens = smaller
            run.record(EventKind.CONTEXT_REDUCED, f"The prompt was too long, so it now fits {smaller:,} tokens", goal)
            return StartAgain()
    if not isinstance(failure, Unavailable):
        return Pause(Reason.BRAIN_ERROR, str(failure))
    mission.lost_calls += failure.is_lost and not failure.of_probe
    if mission.lost_calls >= MOST_LOST_CALLS and mission.spent:
        why = f"The model's server answers small requests, but broke off this mission's {MOST_LOST_CALLS} times"
        return Pause(Reason.BRAIN_ERROR, f"{why} in a row. A proxy in between may cut long ones short. {failure}")
    mission.brain_failures += 1
    is_costly = failure.billed and mission.brain_failures > LONG_OUTAGE_FAILURES
    longest = LONG_OUTAGE_BACK_OFF_SEC if is_costly else LONGEST_BACK_OFF_SEC
    delay = failure.retry_after or min(2 ** min(mission.brain_failures - 1, 10), longest) * random.uniform(0.5, 1)
    run.record(
        EventKind.MODEL_FAILED, f"{failure} (trying again in {delay:.0f} s)", goal, failures=mission.brain_failures
    )
    with run.commit():
        if mission.is_active:
            mission.detail = str(failure)
    return Wait(delay)
