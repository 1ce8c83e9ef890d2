"""Trying a mission's checks at its launch, while the person is still there."""

import re

from foundation.errors import Invalid
from foundation.event_kinds import EventKind
from missions.config import AutonomyConfig, CommandHook, FileHook
from missions.lifecycle.change import Change
from missions.models import Workspace
from missions.workspace import running
from missions.workspace import service as workspaces
from missions.workspace.files import WorkspaceError

TRIAL_TIMEOUT_SEC = 15
_COMMAND_NOT_FOUND = 127


def check_hooks(config: AutonomyConfig, workspace: Workspace) -> None:
    for hook in config.verification_hooks:
        if isinstance(hook, CommandHook) and (why := running.why_no_commands(config)):
            raise Invalid(f"A command check can't run. {why}", field="verification_hooks")
        if isinstance(hook, FileHook):
            try:
                workspace.folder.clean(hook.path)
            except WorkspaceError as error:
                raise Invalid(str(error), field="verification_hooks") from None


def try_command_hooks(change: Change, workspace: Workspace) -> None:
    """A check may well fail before the work is done. But a program that is missing will be missing all night."""
    config = change.mission.config
    for hook in config.verification_hooks:
        if not isinstance(hook, CommandHook):
            continue
        limit = min(TRIAL_TIMEOUT_SEC, config.sandbox.timeout_sec if config.sandbox else 1)
        with workspaces.locked(workspace):
            ran = running.run_command(workspace, config, hook.command, timeout_sec=limit, patience_sec=5)
        if ran.ended_by == "stopped":  # every sandbox is taken, and a person is waiting
            return
        missing = re.search(r"(?m): ([^/\s:]+): (?:command )?not found$", ran.output)
        still_to_set_up = workspace.setup_command and not workspace.set_up
        if ran.exit_code == _COMMAND_NOT_FOUND and missing and not still_to_set_up:
            raise Invalid(
                f"The sandbox has no program named {missing[1]}. Change the check, or ask the administrator for a "
                "set-up command on the workspace or a folder in AUTONOMY_TOOLCHAINS.",
                field="verification_hooks",
            )
        verdict = "passes already" if ran.exit_code == 0 else "does not pass yet"
        change.record(
            EventKind.CHECK_TRIED,
            f"Tried {hook.command} before starting: it {verdict}",
            passed=ran.exit_code == 0,
            output=running.describe(ran)[-4000:],
        )
