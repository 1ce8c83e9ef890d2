"""Takes one action from the model's call to its result: check, gate, intent, effect."""

import logging
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from missions.approvals import cards, gate, rules
from missions.brain import prompts
from missions.launch import note_hits
from missions.loop import doom, recovery
from missions.loop.briefing import catch_taint
from missions.loop.context import Conversation
from missions.loop.lease import LeaseLost
from missions.loop.run import Run
from missions.loop.spans import span
from missions.models import Action, Approval, Goal, Workspace
from missions.outcomes import close_action
from missions.tools import urls
from missions.tools.registry import (
    Claim,
    Effect,
    Outcome,
    OutcomeUnknown,
    Preview,
    Question,
    Result,
    Sleep,
    Tool,
    ToolError,
    as_tool_errors,
)
from missions.workspace import service as workspaces
from tenants import vault
from tenants.db import return_connection, storable
from tenants.guardrails import blocked, mask

log = logging.getLogger(__name__)

Status = Action.Status
MAX_RESULT_BYTES = 4 * 2**20


def carry_out(run: Run, conversation: Conversation, action: Action) -> None:
    goal = conversation.goal
    if action.status == Status.RUNNING:
        recovery.recover(run)
    elif action.same_as:
        _share_result(run, conversation, action)
    elif action.status in (Status.WAITING, Status.UNKNOWN):
        _expire_or_keep_waiting(run, goal, action)
    elif goal.claim:
        close_action(run, action, Status.SKIPPED, "Not run: it came after finish_goal.")
    else:
        try:
            with as_tool_errors():
                _gate_and_run(run, conversation, action)
        except ToolError as error:
            _record(run, conversation, action, Result(f"Error: {error}", failed=True))


def _gate_and_run(run: Run, conversation: Conversation, action: Action) -> None:
    if action.result:
        raise ToolError(action.result)  # its arguments could not be read
    run.tools.context.action_id = action.id
    tool = run.tools.parse(action.tool, action.arguments)
    action.title, action.effect, action.target = tool.title()[:300], tool.effect, tool.target()
    run.stage(action)
    harmless = tool.effect in (Effect.READ, Effect.CONTROL)
    verdict = gate.judge(tool, run.mission, [] if tool.effect == Effect.CONTROL else gate.rules_for(run.mission))
    approved = action.status == Status.APPROVED
    if verdict.answer == "deny":
        _count_use(verdict)
        raise ToolError(f"{verdict.why} Find another way, or finish the goal as failed.")
    with ExitStack() as held:
        if tool.changes_files():
            recovery.lock_workspace(run, held)
        if approved and (preview := tool.preview(run.tools.context)).basis != action.basis:
            _ask(run, conversation, action, "It has changed since you approved, so here it is anew.", preview)
            return
        run.tools.check(tool)
        if verdict.advice and not approved:
            raise ToolError(verdict.advice)
        if verdict.answer == "ask" and not approved:
            _ask(run, conversation, action, verdict.why, tool.preview(run.tools.context))
            return
        if not approved:
            action.allowed_by = verdict.why
            if tool.effect == Effect.EXTERNAL:  # "run it again" after an unknown outcome is bound to it, as a yes is
                action.basis = tool.preview(run.tools.context).basis
        if tool.transactional:
            with run.proceed():
                _take(run, conversation, action, _call(run, action, tool))
        elif harmless:
            _read(run, conversation, action, tool)
        else:
            _act(run, conversation, action, tool)
    if not approved:
        _count_use(verdict)


def _count_use(verdict: gate.Verdict) -> None:
    if verdict.rule:
        rules.count_use(verdict.rule)


def _read(run: Run, conversation: Conversation, action: Action, tool: Tool) -> None:
    """No intent is needed: after a crash it can simply be done again."""
    if run.cancelled():
        run.save()
        run.back_off(0)
    _take(run, conversation, action, _call(run, action, tool))


def _act(run: Run, conversation: Conversation, action: Action, tool: Tool) -> None:
    mission, files = run.mission, tool.changes_files()
    paths = None if files == "any" else files
    history = workspaces.history(mission.workspace) if files and mission.config.track_changes else None
    if files:
        catch_taint(run)
    with run.proceed():  # the point of no return
        action.status = Status.RUNNING
        run.stage(action)
        run.record("action.started", action.title, action.goal_id, action_id=action.id, allowed_by=action.allowed_by)
        if files and mission.tainted_by:
            Workspace.objects.filter(pk=mission.workspace_id, tainted_by="").update(tainted_by=mission.tainted_by)
    return_connection()
    if history:
        history.begin(action.id, paths)
    try:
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
    _take(run, conversation, action, outcome)
    if tool.effect in (Effect.EXTERNAL, Effect.PAYMENT):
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
        return Result(f"Error: {error}", failed=True, outside=error.outside)
    except (OutcomeUnknown, OperationalError, InterfaceError):
        raise
    except Exception as error:
        log.exception("The tool %s broke", tool.name)
        if tool.effect in (Effect.EXTERNAL, Effect.PAYMENT) and not tool.transactional:
            raise OutcomeUnknown(f"The tool broke part way ({type(error).__name__}).") from None
        return Result(f"Error: the tool broke ({type(error).__name__}: {error}).", failed=True)


def _take(run: Run, conversation: Conversation, action: Action, outcome: Outcome) -> None:
    goal = conversation.goal
    match outcome:
        case Question(text):
            with run.proceed():
                action.status = Status.WAITING
                run.stage(action)
                if _join_equal(run, goal, action):
                    return
                cards.open_card(run, Approval.Kind.QUESTION, text, "The agent has a question.", action=action)
                cards.hold(run, goal)
        case Sleep(seconds):
            goal.status, goal.wake_at = Goal.Status.WAITING, timezone.now() + timedelta(seconds=seconds)
            _record(run, conversation, action, Result(f"Waited {seconds:g} seconds."))
        case Claim():
            goal.claim = asdict(outcome)
            _record(run, conversation, action, Result("Received. It is being checked."))
        case _:
            _record(run, conversation, action, Result(outcome) if isinstance(outcome, str) else outcome)


def _record(run: Run, conversation: Conversation, action: Action, result: Result) -> None:
    mission, policy = run.mission, vault.policy()
    context = run.tools.context
    text = prompts.shorten(context.masked(storable(result.text)), MAX_RESULT_BYTES)
    note_hits(run, list(dict.fromkeys(context.hits)), f"the result of {action.tool}")
    context.hits = []
    if hit := blocked(text, policy):
        # Only withheld: text from outside must not be able to end a mission.
        run.record("guardrail.blocked", f"Withheld a result that holds {hit.what}", action.goal_id, matched=hit.what)
        text = "A guardrail withheld this result, because it holds a blocked phrase."
    if action.effect in (Effect.READ, Effect.WRITE, Effect.EXECUTE):
        catch_taint(run)  # only now, since another mission may have written there while this one read
    if result.outside:
        action.outside = mask(storable(result.outside), policy)[0]
        mission.tainted_by = mission.tainted_by or action.outside
    action.links = urls.keys(result.links)
    mission.crashes = 0
    action.fingerprint = conversation.remember(doom.Move(action.tool, action.arguments, text, result.failed))
    close_action(run, action, Status.FAILED if result.failed else Status.DONE, text)


def _ask(run: Run, conversation: Conversation, action: Action, why: str, preview: Preview) -> None:
    hours = run.mission.config.approval_hours
    expires_at = timezone.now() + timedelta(hours=hours) if hours else None
    said = conversation.turns[-1].message.body.get("content") or ""
    with run.proceed():
        action.status, action.basis = Status.WAITING, preview.basis
        run.stage(action)
        if _join_equal(run, conversation.goal, action):
            return
        kind = Approval.Kind.ACTION
        cards.open_card(run, kind, action.title, why, preview, action, agent_says=said[:4000], expires_at=expires_at)
        cards.hold(run, conversation.goal, expires_at)


def _join_equal(run: Run, goal: Goal, action: Action) -> bool:
    """If the mission already asks for this very action, wait for that one's result, and open no second card."""
    card = cards.pending_for(run.tools.parse(action.tool, action.arguments), run.mission)
    if card is None or card.action is None:
        return False
    action.same_as, card.action.awaited = card.action.id, True
    run.stage(card.action)
    run.record("card.shared", f"Asked again: {card.title}", goal, approval_id=card.id, action_id=action.id)
    cards.hold(run, goal)
    run.outdated = True  # the other goal's conversation holds an older copy of that action
    return True


def _share_result(run: Run, conversation: Conversation, action: Action) -> None:
    with run.proceed():
        first = Action.objects.get(pk=action.same_as)
        if first.status in Action.OPEN:
            cards.hold(run, conversation.goal)
            return
        for name in ("arguments", "title", "target", "edited", "allowed_by", "outside"):
            setattr(action, name, getattr(first, name))
        close_action(run, action, Status(first.status), first.result)


def _expire_or_keep_waiting(run: Run, goal: Goal, action: Action) -> None:
    with run.proceed():
        card = cards.pending().get(action=action)
        if card.expires_at and card.expires_at <= timezone.now():
            cards.close_card(run, card, Approval.Status.EXPIRED, f"Expired: {card.title}")
            close_action(run, action, Status.REJECTED, "Not run: nobody approved it in time.")
        else:
            cards.hold(run, goal, card.expires_at)
