"""What happens once, before a mission's first goal."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from missions.loop.agent import commands
from missions.loop.worker.endings import Finish, Wait
from missions.loop.worker.recovery import lock_workspace
from missions.loop.worker.run import Run
from missions.models import Mission, Workspace
from missions.services import clones
from missions.tools import mcp
from missions.workspace import running
from missions.workspace import service as workspaces
from missions.workspace.files import WorkspaceError
from missions.workspace.git_helpers import Interrupted
from tenants import vault


def lacks_files(mission: Mission) -> bool:
    """Asked before each step, since an errand, a follow-up and a raised cap all begin work without `start`."""
    workspace = mission.workspace
    return workspace.is_clone and (not workspace.cloned or workspace.is_shrunk)


def fetch_files(run: Run) -> None:
    workspace = run.mission.workspace
    with _preparing(run):
        workspace.refresh_from_db(fields=["cloned"])  # one of its errands may have come first
        if clones.is_from_before(workspace):
            clones.adopt(workspace)
        elif not workspace.cloned:
            workspace.cloned = cloned = clones.make(workspace, run.cancelled)
            text = f"Cloned {cloned.in_words}. {cloned.warning}".strip()
            run.record(EventKind.WORKSPACE_CLONED, text, **cloned.model_dump())
            run.at_next_commit(lambda: workspace.save(update_fields=["cloned"]))
        clones.fill(workspace, run.cancelled)
        run.save()


def start(run: Run) -> None:
    mission, workspace = run.mission, run.mission.workspace
    run.lease.settings_changed |= mcp.refresh_stale(run.cancelled)
    needs_setup = workspace.setup_command and not workspace.set_up
    needs_record = workspace.is_clone and mission.config.track_changes
    needs_snapshot = mission.config.snapshot and not mission.steps  # a follow-up keeps the one that it has
    if needs_setup or needs_record or needs_snapshot:
        with _preparing(run) as held:
            if needs_setup:
                commands.wait_for_turn(run, held, f"Run {workspace.setup_command}")
                _set_up(run, workspace)
            if needs_record:
                clones.record_start(workspace, run.cancelled)
            if needs_snapshot:
                workspaces.history(workspace).snapshot(mission.id)
                run.record(EventKind.WORKSPACE_SNAPSHOT, "Kept a restore point of the workspace")
        mission.phase = Mission.Phase.WORKING
        run.save()
    mission.phase = Mission.Phase.WORKING


@contextmanager
def _preparing(run: Run) -> Iterator[ExitStack]:
    try:
        with ExitStack() as held:
            lock_workspace(run, held)
            yield held
    except Interrupted:
        raise Wait(0) from None
    except WorkspaceError as error:
        raise Finish(Mission.Reason.FAILED, f"The workspace could not be prepared. {error}") from None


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
    run.save()
