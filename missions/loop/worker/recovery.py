"""After a crash: settle the model call and the action that were under way."""

import json
from contextlib import ExitStack, suppress
from typing import Literal

from foundation.db import return_connection
from foundation.event_kinds import EventKind
from missions import taint
from missions.brain.prices import Bill
from missions.lifecycle import cards, state
from missions.lifecycle.change import Change
from missions.lifecycle.outcomes import close_action, wake
from missions.loop.worker import paying
from missions.loop.worker.endings import Wait
from missions.loop.worker.run import Run
from missions.models import Action, Approval, Goal
from missions.services import decisions
from missions.tools.registry import Effect, Preview, ToolError
from missions.workspace import service as workspaces
from missions.workspace.files import WorkspaceError
from tenants.models import Charge

Status = Action.Status
LOCK_WAIT_SEC = 2


def recover(run: Run) -> None:
    mission = run.mission
    run.save()
    for charge in Charge.objects.filter(state=Charge.State.OPEN, mission_id=mission.id):
        paying.settle(run, charge, Bill(None))
    run.save()  # whatever becomes of the rest, the reservation holds up no other call
    for action in Action.objects.filter(mission=mission, status=Status.RUNNING):
        _recover_action(run, action)
    mission.needs_recovery, run.outdated = False, True
    run.save()


def _recover_action(run: Run, action: Action) -> None:
    files = _files_of(run, action)
    if files and files != "any":
        _remove_unfinished_writes(run, files)
    if files and run.mission.config.track_changes:  # the shadow git can say what it did
        is_one_write = action.effect in (Effect.WRITE, Effect.FETCH)  # a fetch that changes a file is a download
        with ExitStack() as held:
            lock_workspace(run, held)  # a worker that is only frozen still holds it, and may yet finish
            changed = workspaces.history(run.mission.workspace).reconcile(action.id)
        action.changed_paths = changed or []
        if changed is None or (not changed and is_one_write):
            _run_again(run, action)
        elif is_one_write:
            close_action(run, action, Status.DONE, f"Wrote {', '.join(changed)} (confirmed after a restart).")
        else:
            result = (
                f"A restart cut this off, and its output is lost. It changed: {', '.join(changed[:50]) or 'nothing'}."
            )
            close_action(run, action, Status.FAILED, result)
    elif action.effect == Effect.FETCH:
        _run_again(run, action)
    else:
        with run.commit():
            if Action.objects.filter(pk=action.pk, status=Status.RUNNING).exists():  # else its result came late
                why = "The worker stopped after it started this, and before it had a result."
                ask_what_happened(run, Goal.objects.get(pk=action.goal_id), action, why)


def _files_of(run: Run, action: Action) -> list[str] | Literal["any"]:
    """The workspace paths that it may have changed."""
    if action.effect not in (Effect.WRITE, Effect.EXECUTE, Effect.FETCH):
        return []
    try:
        return run.tools.parse(action.tool, action.arguments).changes_files()
    except ToolError:  # this worker lacks the tool
        return []


def _remove_unfinished_writes(run: Run, paths: list[str]) -> None:
    with ExitStack() as held:
        lock_workspace(run, held)
        for path in paths:
            with suppress(WorkspaceError):  # such as a folder that was never made
                run.mission.workspace.folder.remove_unfinished_write(path)


def _run_again(run: Run, action: Action) -> None:
    # A person's approval stands. Anything else goes through the gate again, also if a rule settled its card.
    approved = Approval.objects.filter(action=action, decided_by=action.allowed_by).exists()
    action.status = Status.APPROVED if approved else Status.PROPOSED
    run.stage(action)


def lock_workspace(run: Run, held: ExitStack) -> None:
    return_connection()
    try:
        held.enter_context(workspaces.locked(run.mission.workspace, LOCK_WAIT_SEC))
    except workspaces.Busy:
        raise Wait(1) from None


def ask_what_happened(change: Change, goal: Goal, action: Action, why: str) -> None:
    """Only a person can find out. The model is not told, because it would try again."""
    action.status = Status.UNKNOWN
    change.stage(action)
    change.record(EventKind.ACTION_UNKNOWN, action.title, goal, action_id=action.id, tool=action.tool, why=why)
    preview = Preview("json", json.dumps(action.arguments, indent=2, ensure_ascii=False))
    if action.effect == Effect.PAYMENT:  # its title has the amount and the payee
        preview = Preview("text", f"Memo: {action.arguments.get('memo', '')}")
    cards.open_card(change, Approval.Kind.OUTCOME_UNKNOWN, action.title, why, preview, action)
    if goal.status in Goal.OPEN:
        cards.hold(change, goal)


def record_late_result(late: Action) -> None:
    """A worker that lost its lease may still learn the outcome. That closes the card, and starts nothing."""
    with state.changing(late.mission_id, or_errand=True) as change:
        action = Action.objects.get(pk=late.pk)
        if not _still_matters(change, action, late):
            return
        for card in cards.pending().filter(action=action):
            cards.close_card(change, card, Approval.Status.WITHDRAWN, f"The answer came after all: {card.title}")
        action.outside = late.outside
        change.mission.tainted_by = taint.joined(change.mission.tainted_by, late.outside)
        close_action(change, action, Status(late.status), late.result)
        wake(change, action)


def _still_matters(change: Change, action: Action, late: Action) -> bool:
    if action.status == Status.RUNNING and not change.mission.needs_recovery:
        return False  # it is being sent again, and that attempt gives it its one result
    retried = Approval.objects.filter(action=action, kind=Approval.Kind.OUTCOME_UNKNOWN, decision=decisions.Verb.RETRY)
    # The failure of one attempt says nothing of another.
    return action.status in Action.OPEN and (late.status == Status.DONE or not retried.exists())
