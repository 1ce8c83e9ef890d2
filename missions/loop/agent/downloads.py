"""A download puts outside content into the workspace, where it can be read without any result that says so."""

from foundation.guardrails import mask
from missions import taint
from missions.lifecycle import state
from missions.loop.worker.run import Run
from missions.models import Action
from missions.tools.registry import Effect
from tenants import vault


def taint_ahead(run: Run, action: Action) -> None:
    """For an action that changes files. The taint is committed with its intent, so no crash leaves the file without."""
    if action.effect != Effect.FETCH:
        return
    mission, source = run.mission, mask(action.target or f"the tool {action.tool}", vault.policy())[0]
    mission.tainted_by = taint.joined(mission.tainted_by, source)
    if mission.errand_for_id:  # the file lands in that mission's workspace
        with state.changing(mission.errand_for_id) as served:
            served.mission.tainted_by = taint.joined(served.mission.tainted_by, source)
