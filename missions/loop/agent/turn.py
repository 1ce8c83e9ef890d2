"""The next thing to do for one goal: an action, a check of its ending, or a turn of the model."""

import time
from collections.abc import Callable
from contextlib import suppress

from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from journal import live
from missions.brain import offline, prompts
from missions.brain.messages import Prompt, Reply
from missions.brain.reply_text import prints_a_call, without_thinking
from missions.lifecycle.outcomes import end_goal
from missions.loop.agent import actions, completion, doom, escalation, folding, near_caps, planning, scripts
from missions.loop.agent.asking import ask, brain_of, prompt_room, room_of
from missions.loop.agent.context import Conversation
from missions.loop.worker.endings import Pause
from missions.loop.worker.run import Run
from missions.models import Goal, Mission
from missions.models.values import Claim, Rung
from tenants import vault

SHOW_TEXT_EVERY_SEC = 0.1
MOST_CUT_OFFS = 3


def work_on(run: Run, goal: Goal) -> None:
    if goal.status != Goal.Status.RUNNING:
        _take_up(run, goal)
    conversation = Conversation.of(run, goal)
    limit = run.mission.config.max_iterations
    if action := conversation.open_action():
        with suppress(Pause):  # an approved action runs even if the model has gone
            run.tools.context.result_limit = conversation.turns[-1].result_limit(room_of(brain_of(run)))
        actions.carry_out(run, conversation, action)
    elif goal.claim:
        completion.judge_claim(run, conversation, goal.claim)
    elif goal.calls_used >= limit:
        why = f"It used all {limit} of its model calls without finishing."
        end_goal(run, goal, Goal.Status.FAILED, why, run.open_goals)
    elif executor := scripts.script_of(run).execute:
        scripts.execute(run, executor, goal)
    elif goal.stuck_on:
        planning.rethink(run, conversation)
    elif loop := _loop_in(conversation):
        _break_loop(run, conversation, loop)
    else:
        _model_turn(run, conversation)


def _take_up(run: Run, goal: Goal) -> None:
    for other in run.open_goals:
        if other.status == Goal.Status.RUNNING:  # one goal at a time: it makes way for an earlier one that woke
            other.status, other.wake_at = Goal.Status.WAITING, other.created_at
            run.stage(other)
    if goal.status == Goal.Status.QUEUED:
        with run.commit_to_start():
            run.mission.steps += 1
            goal.status = Goal.Status.RUNNING
            run.stage(goal)
            run.record(EventKind.GOAL_STARTED, goal.title, goal, step=run.mission.steps)
    goal.status, goal.wake_at, goal.needs_person = Goal.Status.RUNNING, None, False
    run.stage(goal)


def _model_turn(run: Run, conversation: Conversation) -> None:
    """Its calls become open actions, which the next steps carry out."""
    goal = conversation.goal
    reply = ask(run, _next_prompt(run, conversation), goal)
    turn = conversation.add_reply(reply)
    goal.cut_offs = goal.cut_offs + 1 if reply.cut_off and not reply.short_of_money else 0
    if reply.cut_off:
        _after_cut_off(run, conversation, reply)
    elif not reply.calls:
        turn.message.fingerprint = conversation.remember(doom.Exchange("", {}, reply.text))
        _after_plain_reply(run, conversation, reply)


def _next_prompt(run: Run, conversation: Conversation) -> Prompt:
    mission, goal, brain = run.mission, conversation.goal, brain_of(run)
    room = room_of(brain)
    if not goal.brief:
        conversation.write_brief(prompt_room(run))
    prompt = conversation.prompt(brain, room)
    folded = folding.fold_if_needed(run, brain, conversation, prompt)
    if near_caps.warn(run, brain, conversation) or folded:
        prompt = conversation.prompt(brain, room)
    prompt.offline = lambda: (brain.script or offline).work(mission.text, goal.title, prompt.messages)
    prompt.on_text = _text_shower(mission, goal)
    return prompt


def _after_cut_off(run: Run, conversation: Conversation, reply: Reply) -> None:
    """There is no more room to give it."""
    conversation.say(prompts.render("cut_off", limit=reply.limit))
    if conversation.goal.cut_offs >= MOST_CUT_OFFS:
        conversation.goal.cut_offs = 0
        why = f"The model's last {MOST_CUT_OFFS} replies were cut off at {reply.limit:,} tokens."
        raise Pause(Mission.Reason.BRAIN_ERROR, f"{why} In its settings, allow a longer reply or lower its effort.")


def _after_plain_reply(run: Run, conversation: Conversation, reply: Reply) -> None:
    config, goal = run.mission.config, conversation.goal
    if reply.refused:
        goal.claim = Claim("failed", f"The model refused. {reply.text}".strip())
    elif not reply.text or prints_a_call(reply.text, run.tools.specs):
        conversation.say(prompts.render("unusable_reply", text=reply.text))
    elif (summary := completion.promised(reply.text, config.completion_promise)) is not None:
        goal.claim = Claim("done", summary)
    elif not config.iterative:
        goal.claim = Claim("answered", reply.text)
    elif config.clear_context:
        conversation.start_afresh()
    else:
        conversation.say(prompts.render("next_pass", promise=config.completion_promise))


def _loop_in(conversation: Conversation) -> doom.Loop | None:
    if conversation.goal.unwatched_for:
        return None
    return doom.detect(conversation.trail, conversation.run.mission.config.doom_loop_threshold)


def _break_loop(run: Run, conversation: Conversation, loop: doom.Loop) -> None:
    goal = conversation.goal
    goal.unwatched_for = run.mission.config.doom_loop_threshold
    run.stage(goal)
    run.record(EventKind.LOOP_DETECTED, loop.summary, goal, loop=loop.kind, evidence=loop.evidence)
    advice = prompts.render("loop", loop=loop)
    rung = escalation.climb(run, "loop", goal)
    if rung == Rung.NEW_PLAN:
        goal.stuck_on = advice
        return
    conversation.say(advice)
    if rung == Rung.PERSON:
        raise Pause(Mission.Reason.DOOM_LOOP, loop.summary, loop.evidence)


def _text_shower(mission: Mission, goal: Goal) -> Callable[[str], None]:
    shown_at = time.monotonic()

    def show(text: str) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= SHOW_TEXT_EVERY_SEC:
            shown_at = time.monotonic()
            # The last word is held back: half a secret would not be recognised.
            words = mask(without_thinking(text), vault.policy())[0].rpartition(" ")[0]
            writing = {"mission_id": mission.id, "goal_id": goal.id, "text": words[-4000:]}
            live.send(mission.tenant_id, {"writing": writing})

    return show
