"""Starting a mission that waits in the backlog."""

import hashlib
import json
import time
from typing import Annotated

from pydantic import StringConstraints

from foundation.errors import Conflict
from foundation.money import dollars
from foundation.values import Storable
from missions.config import Level
from missions.gate.gate import LEVEL_NAMES
from missions.models import Mission
from missions.models.queries import get_mission
from missions.services import control
from missions.tools.registry import Context, Effect, Preview, Tool, ToolError, register
from tenants.access import Actor
from tenants.models import Role
from tenants.scoping import current_tenant

LOCK_TRIES = 40


@register
class ClaimMission(Tool):
    """Start a mission that is in the backlog."""

    name = "claim_mission"
    effect = Effect.WRITE
    transactional = True
    target_field = "mission_id"

    mission_id: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100), Storable]

    @classmethod
    def offered(cls, context: Context) -> bool:
        return context.mission.errand

    @classmethod
    def rule_target(cls, typed: str, context: Context) -> str:
        return get_mission(typed).id

    def _found(self) -> Mission | None:
        return Mission.listed.filter(pk=self.mission_id).first()

    def title(self) -> str:
        mission = self._found()
        return f"Start “{mission.title}”" if mission else "Start a mission"

    def target(self) -> str:
        return self.mission_id

    def goes_beyond(self, mission: Mission) -> str:
        claimed, levels = self._found(), list(Level)
        if claimed is None or levels.index(claimed.config.level) <= levels.index(mission.config.level):
            return ""
        theirs, ours = LEVEL_NAMES[claimed.config.level], LEVEL_NAMES[mission.config.level]
        return f"That mission runs at the level {theirs}, which allows more than {ours}."

    def check(self, context: Context) -> None:
        if get_mission(self.mission_id).status != Mission.Status.BACKLOG:
            raise Conflict("That mission is no longer in the backlog, so it can't be claimed.")

    def preview(self, context: Context) -> Preview:
        mission = get_mission(self.mission_id)
        config = mission.config
        caps = f"at most {config.max_steps} steps, {dollars(mission.budget)} and {config.max_hours:g} hours"
        state_digest = hashlib.sha256(json.dumps([mission.text, mission.settings], sort_keys=True).encode()).hexdigest()
        return Preview("text", f"{LEVEL_NAMES[config.level]}, {caps}.\n\n{mission.text}", state_digest)

    def run(self, context: Context) -> str:
        self._lock()
        mission = control.start(Actor(current_tenant(), Role.OPERATOR, context.mission.launched_by), self.mission_id)
        return f"Started “{mission.title}”."

    def _lock(self) -> None:
        """The errand is locked. Whoever locks many missions takes the older first, so a wait could deadlock."""
        for _ in range(LOCK_TRIES):
            if Mission.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=self.mission_id).only("pk"):
                return
            time.sleep(0.05)
        raise ToolError("Someone else is changing that mission just now, so it was not claimed.")
