"""Actions that no mission's model asked for: a tick's, or the API's.

Each runs inside an errand, a flagged mission whose one goal holds that one action. So it has a mission's gate, card,
intent and recovery.
"""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from foundation.db import write
from foundation.errors import Invalid, Refused
from foundation.event_kinds import EventKind
from missions.brain.parts import said
from missions.config import AutonomyConfig, Level
from missions.gate import gate
from missions.lifecycle import state
from missions.lifecycle.change import Change
from missions.models import Action, Goal, Message, Mission, Workspace
from missions.services.launch import begin, screened_arguments
from missions.tools.registry import Context, Effect, Tool, Toolbox, ToolError
from tenants import halting

SHARED_WORKSPACE = "actions"
_INHERITED = {"level", "sandbox", "track_changes", "approval_hours"}

TICK = "a tick"  # as the author of an errand. No user or token can have this name.


@dataclass(frozen=True)
class Draft:
    """A call that has been checked and judged. Nothing of it is stored yet."""

    errand: Mission
    tool: Tool
    arguments: dict[str, Any]
    verdict: gate.Verdict


def blank(by: str, level: Level, tainted_by: str = "") -> Mission:
    """An errand that belongs to no mission."""
    # Until it starts it has no workspace of its own, unless an earlier errand made the one that they share.
    workspace = Workspace.objects.filter(name=SHARED_WORKSPACE).first() or Workspace(name=SHARED_WORKSPACE)
    return _errand(by, AutonomyConfig(level=level), workspace, tainted_by)


def blank_for(by: str, mission: Mission) -> Mission:
    """An errand with a mission's level, workspace, rules and taint."""
    errand = _errand(by, mission.config, mission.workspace, mission.tainted_by)
    errand.errand_for, errand.schedule_id = mission, mission.schedule_id
    return errand


def _errand(by: str, config: AutonomyConfig, workspace: Workspace, tainted_by: str) -> Mission:
    return Mission(
        errand=True,
        text=f"Action by {by}",
        settings=config.model_dump(mode="json", include=_INHERITED),
        workspace=workspace,
        launched_by=by,
        tainted_by=tainted_by,
        phase=Mission.Phase.WORKING,
        steps=1,
        last_action=1,
    )


def parse(errand: Mission, name: str, arguments: dict[str, Any]) -> Draft:
    """Raises Invalid if there is no such call."""
    arguments = screened_arguments(arguments)
    toolbox = Toolbox(Context(errand))
    toolbox.tools = {name: tool for name, tool in toolbox.tools.items() if tool.effect != Effect.CONTROL}
    try:
        tool = toolbox.parse(name, arguments)
    except ToolError as error:
        raise Invalid(str(error), field="arguments") from None
    return Draft(errand, tool, arguments, gate.judge(tool, errand, gate.rules_for(errand)))


def check(draft: Draft) -> None:
    """Refuse at once what can't work. The loop checks again when the action is about to run."""
    try:
        Toolbox(Context(draft.errand)).check(draft.tool)
    except ToolError as error:
        cause = error.__context__
        raise cause if isinstance(cause, Refused) else Invalid(str(error), field="arguments") from None


def _give_workspace(errand: Mission) -> None:
    if errand.workspace._state.adding:
        with write():
            errand.workspace = Workspace.objects.get_or_create(name=SHARED_WORKSPACE)[0]
    if errand.errand_for_id is None:
        errand.workspace.root.mkdir(parents=True, exist_ok=True)


def start(draft: Draft, rationale: str = "", pinned_until: datetime | None = None) -> Action:
    halting.refuse_if_halted()
    errand, tool = draft.errand, draft.tool
    _give_workspace(errand)
    errand.pinned_until = pinned_until
    goal = Goal(mission=errand, number=1, title=tool.title()[:300], status=Goal.Status.RUNNING, last_message=1)
    action = Action(
        mission=errand,
        goal=goal,
        number=1,
        message_number=1,
        call_id="",
        tool=tool.name,
        arguments=draft.arguments,
        title=goal.title,
        effect=tool.effect,
        target=tool.target(),
    )
    change = Change(errand)
    change.stage(errand, goal, Message(goal=goal, number=1, body=said("assistant", rationale).stored()), action)
    with write():
        if errand.errand_for_id:
            with state.changing(errand.errand_for_id) as served:
                text = f"{errand.launched_by} asked for: {action.title}"
                served.record(EventKind.ERRAND_REQUESTED, text, action_id=action.id, by=errand.launched_by)
        begin(change)
        state.reschedule(change)
        change.flush()
    return action


def key_of(idempotency_key: str) -> str:
    """Kept apart from the keys of launches, which share the column."""
    return f"errand\n{hashlib.sha256(idempotency_key.encode()).hexdigest()}"
