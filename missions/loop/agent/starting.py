"""What happens once, before a mission's first goal."""

from contextlib import ExitStack

from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from missions.loop.agent import commands
from missions.loop.worker.endings import Finish, Wait
from missions.loop.worker.recovery import lock_workspace
from missions.loop.worker.run import Run
from missions.models import Mission, Workspace
from missions.tools import mcp
from missions.workspace import running
from missions.workspace import service as workspaces
from missions.workspace.files import WorkspaceError
from tenants import vault


def start(run: Run) -> None:
    mission, workspace = run.mission, run.mission.workspace
    run.lease.settings_changed |= mcp.refresh_stale(run.cancelled)
    needs_setup = workspace.setup_command and not workspace.set_up
    needs_snapshot = mission.config.snapshot and not mission.steps  # a follow-up keeps the one that it has
    if needs_setup or needs_snapshot:
        try:
            with ExitStack() as held:
                lock_workspace(run, held)
                if needs_setup:
                    commands.wait_for_turn(run, held, f"Run {workspace.setup_command}")
                    _set_up(run, workspace)
                if needs_snapshot:
                    workspaces.history(workspace).snapshot(mission.id)
                    run.record(EventKind.WORKSPACE_SNAPSHOT, "Kept a restore point of the workspace")
        except WorkspaceError as error:
            raise Finish(Mission.Reason.FAILED, f"The workspace could not be prepared. {error}") from None
        mission.phase = Mission.Phase.WORKING
        run.save()
    mission.phase = Mission.Phase.WORKING


def _set_up(run: Run, workspace: Workspace) -> None:
    """It has a network, so it runs once: a second time, it could run what an agent has written since."""
    ran = running.run_command(
        workspace,
        run.mission.config,
        workspace.setup_command,
        run.cancelled,
        timeout_sec=running.SETUP_TIMEOUT_SEC,
        network=True,
    )
    if ran.ended_by == "stopped":
        raise Wait(0)
    output = mask(running.describe(ran), vault.policy())[0]
    run.record(
        EventKind.WORKSPACE_SET_UP, f"Ran {workspace.setup_command}", passed=ran.exit_code == 0, output=output[-4000:]
    )
    if ran.exit_code != 0:
        raise WorkspaceError(f"Its set-up command failed: {output[-300:]}")
    workspace.set_up = True
    run.at_next_commit(lambda: workspace.save(update_fields=["set_up"]))
