"""Takes one action from the model's call to its result: check, gate, intent, effect."""

import logging
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace

from django.db import InterfaceError, OperationalError, transaction

from foundation.db import return_connection
from foundation.event_kinds import EventKind
from missions.gate import gate, rules
from missions.lifecycle.outcomes import skip_unreached
from missions.loop.agent import commands, downloads, results, waiting
from missions.loop.agent.briefing import catch_taint
from missions.loop.agent.context import Conversation
from missions.loop.worker import recovery
from missions.loop.worker.endings import Wait
from missions.loop.worker.lease import LeaseLost
from missions.loop.worker.run import Run
from missions.loop.worker.spans import span
from missions.models import Action, Workspace
from missions.tools.commands import CommandOutcome, RunCommand
from missions.tools.registry import OUTWARD, Effect, Outcome, OutcomeUnknown, Result, Tool, ToolError, as_tool_errors
from missions.workspace import service as workspaces

log = logging.getLogger(__name__)

Status = Action.Status


def carry_out(run: Run, conversation: Conversation, action: Action) -> None:
    goal = conversation.goal
    if action.status == Status.RUNNING:
        recovery.recover(run)
    elif action.same_as:
        waiting.share_result(run, conversation, action)
    elif action.status in (Status.WAITING, Status.UNKNOWN):
        waiting.expire_or_keep_waiting(run, goal, action)
    elif goal.claim:
        with suppress(ToolError), as_tool_errors():  # so that a change which never came is held against the claim
            _read_call(run, action)
        skip_unreached(run, action, "it came after finish_goal")
    else:
        try:
            with as_tool_errors():
                _gate_and_run(run, conversation, action)
        except ToolError as error:
            results.record(run, conversation, action, Result.of(error))


def _read_call(run: Run, action: Action) -> Tool:
    if action.result:
        raise ToolError(action.result)  # its arguments could not be read
    run.tools.context.action_id = action.id
    tool = run.tools.parse(action.tool, action.arguments)
    action.title, action.effect, action.target = tool.title()[:300], tool.effect, tool.target()
    run.stage(action)
    return tool


def _gate_and_run(run: Run, conversation: Conversation, action: Action) -> None:
    tool = _read_call(run, action)
    verdict = gate.judge(tool, run.mission, [] if tool.effect == Effect.CONTROL else gate.rules_for(run.mission))
    approved = action.status == Status.APPROVED
    if verdict.answer == "deny":
        _count_use(verdict)
        raise ToolError(f"{verdict.why} Find another way, or finish the goal as failed.")
    with ExitStack() as held:
        if tool.changes_files():
            recovery.lock_workspace(run, held)
        if not _may_run(run, conversation, action, tool, verdict):
            return
        if isinstance(tool, RunCommand):
            commands.wait_for_turn(run, held, action.title, conversation.goal)
        if tool.transactional:
            with run.commit_to_start():
                results.take(run, conversation, action, _call(run, action, tool))
        elif tool.effect in (Effect.READ, Effect.CONTROL):
            _read(run, conversation, action, tool)
        else:
            _act(run, conversation, action, tool)
    if not approved:
        _count_use(verdict)


def _may_run(run: Run, conversation: Conversation, action: Action, tool: Tool, verdict: gate.Verdict) -> bool:
    """False once a card asks about it."""
    context = run.tools.context
    if action.status == Status.APPROVED:
        if (preview := tool.preview(context)).state_digest != action.state_digest:
            why = "It has changed since you approved, so here it is anew."
            waiting.ask_approval(run, conversation, action, why, preview)
            return False
        run.tools.check(tool)
        return True
    run.tools.check(tool)
    if verdict.advice:
        action.held_back = Action.HeldBack.MADE_UP_ADDRESS
        raise ToolError(verdict.advice)
    if verdict.answer == "ask":
        waiting.ask_approval(run, conversation, action, verdict.why, tool.preview(context))
        return False
    action.allowed_by = verdict.why
    if tool.effect == Effect.EXTERNAL:  # "run it again" after an unknown outcome is bound to it, as a yes is
        action.state_digest = tool.preview(context).state_digest
    return True


def _count_use(verdict: gate.Verdict) -> None:
    for rule in verdict.rules:
        rules.count_use(rule)


def _read(run: Run, conversation: Conversation, action: Action, tool: Tool) -> None:
    """No intent is needed: after a crash it can simply be done again."""
    if run.cancelled():
        run.save()
        raise Wait(0)
    results.take(run, conversation, action, _call(run, action, tool))


def _act(run: Run, conversation: Conversation, action: Action, tool: Tool) -> None:
    mission, files = run.mission, tool.changes_files()
    paths = None if files == "any" else files
    history = workspaces.history(mission.workspace) if files and mission.config.track_changes else None
    if files:
        catch_taint(run)
        downloads.taint_ahead(run, action)
    with run.commit_to_start():  # the point of no return
        action.status = Status.RUNNING
        run.stage(action)
        run.record(
            EventKind.ACTION_STARTED, action.title, action.goal_id, action_id=action.id, allowed_by=action.allowed_by
        )
        if files and mission.tainted_by:
            # The mission has just caught the workspace's own sources, so none is lost.
            Workspace.objects.filter(pk=mission.workspace_id).update(tainted_by=mission.tainted_by)
    return_connection()
    if history:
        history.begin(action.id, paths)
    try:
        with workspaces.minding_conventions(mission.workspace) if paths and not history else nullcontext():
            outcome = _call(run, action, tool)
    except OutcomeUnknown as error:
        with run.commit():
            recovery.ask_what_happened(run, conversation.goal, action, str(error))
        return
    outcome = _with_source(tool, outcome)
    if history:
        action.changed_paths = history.commit(action.id, paths)
    elif paths and not (isinstance(outcome, Result) and outcome.failed):
        action.changed_paths = paths
    results.take(run, conversation, action, outcome)
    if isinstance(outcome, CommandOutcome) and outcome.ran:
        commands.record_packages(run, outcome.ran, conversation.goal)
    if tool.effect in OUTWARD:
        try:
            run.save()
        except LeaseLost:
            recovery.record_late_result(action)
            raise


def _with_source(tool: Tool, outcome: Outcome) -> Outcome:
    """What a package's tool brings back from outside taints, even if its author never thought of that."""
    if tool.names_its_sources or tool.effect not in (Effect.FETCH, Effect.EXTERNAL):
        return outcome
    result = Result(outcome) if isinstance(outcome, str) else outcome
    return replace(result, outside=result.outside or f"the tool {tool.name}") if isinstance(result, Result) else result


def _call(run: Run, action: Action, tool: Tool) -> Outcome:
    context = run.tools.context
    try:
        with ExitStack() as stack:
            stack.enter_context(span(run.mission, "execute_tool", {"gen_ai.tool.name": tool.name}))
            stack.enter_context(as_tool_errors())
            if tool.transactional:
                stack.enter_context(transaction.atomic())
            return tool.run(context)
    except ToolError as error:
        return Result.of(error)
    except (OutcomeUnknown, OperationalError, InterfaceError):
        raise
    except Exception as error:
        log.exception("The tool %s broke", tool.name)
        if tool.effect in OUTWARD and not tool.transactional:
            raise OutcomeUnknown(f"The tool broke part way ({type(error).__name__}).") from None
        return Result(f"Error: the tool broke ({type(error).__name__}: {error}).", failed=True)
