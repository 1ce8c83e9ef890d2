"""Commands as missions run them: in a workspace, within a mission's limits, and in their turn."""

import math
import time
from collections.abc import Callable

from django.conf import settings

from foundation.db import return_connection
from missions.config import AutonomyConfig
from missions.workspace import sandbox, turns
from missions.workspace.files import WorkspaceError
from missions.workspace.models import Workspace
from missions.workspace.service import minding_conventions, own_folders
from tenants.scoping import current_tenant

SETUP_TIMEOUT_SEC = 1800


def why_no_commands(config: AutonomyConfig) -> str | None:
    return sandbox.unavailable_reason() if config.sandbox else "The sandbox is switched off for this mission."


def run_command(
    workspace: Workspace,
    config: AutonomyConfig,
    command: str,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    timeout_sec: int | None = None,
    network: bool = False,
    patience_sec: float = math.inf,
) -> sandbox.CommandResult:
    """The caller holds the workspace's lock. The command waits for its turn, and its time limit starts after that."""
    if reason := why_no_commands(config):
        raise WorkspaceError(reason)
    assert config.sandbox
    return_connection()
    give_up_at = time.monotonic() + patience_sec
    try:
        with (
            turns.turn(current_tenant().pk, lambda: cancelled() or time.monotonic() > give_up_at),
            minding_conventions(workspace),
        ):
            return sandbox.run(
                command,
                workspace.root,
                timeout_sec=timeout_sec or config.sandbox.timeout_sec,
                memory_mb=config.sandbox.memory_mb,
                toolchains=settings.TOOLCHAINS,
                hidden=own_folders(),
                network=network,
                cancelled=cancelled,
                room=workspace.room,
            )
    except turns.NoTurn:
        return sandbox.CommandResult(None, "It never started: it was waiting for its turn.", False, "stopped", 0)


def describe(ran: sandbox.CommandResult) -> str:
    ending = {
        "exit": f"Exit code {ran.exit_code}",
        "timeout": "Killed at the time limit",
        "memory": "Killed at the memory limit",
        "disk": "Killed for lack of room",
        "stopped": "Interrupted before it ended",
    }[ran.ended_by]
    return f"{ending}\n{ran.output}".strip()
