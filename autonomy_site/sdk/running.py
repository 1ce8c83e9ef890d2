import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from autonomy_site.sdk.config import AutonomyConfig, as_hook
from autonomy_site.sdk.journal import Journal
from autonomy_site.sdk.proposers import GoalProposer, LLMGoalProposer
from foundation.errors import Conflict
from foundation.event_kinds import EventKind
from foundation.money import usd_text
from foundation.values import parse
from journal.models import Event
from missions.config import default_level
from missions.loop.agent import scripts
from missions.loop.foreground import Follower, pin
from missions.models import Goal, Mission
from missions.models.queries import get_mission, goals_of
from missions.services import control
from missions.services import undo as changes
from missions.services.launch import NewMission, launch
from nightshift.instance.database import migrate
from tenants.access import Actor
from tenants.accounts import DEFAULT_TENANT, find_tenant, local_actor
from tenants.scoping import in_tenant

_migrate_once = cache(migrate)


class Report:
    """A mission that has ended, is paused, or waits for a person."""

    status: str
    reason: str | None
    detail: str
    entries: list[scripts.Entry]
    spent_usd: Decimal

    def __init__(self, actor: Actor, mission: Mission, script: scripts.Script, journal: Journal | None) -> None:
        self.id, self.workspace = mission.id, mission.workspace.root
        self._actor, self._script, self._journal = actor, script, journal
        self._follower = Follower(mission.id, self._keep_entry if journal else None)
        self._follow()

    def __repr__(self) -> str:
        return f"<Report {self.id}: {self.status}, {self.reason}, {len(self.entries)} entries>"

    def resume(self) -> "Report":
        """Go on, for instance after its card was decided in the inbox."""
        with self._mission() as mission:
            if mission.status == Mission.Status.PAUSED:
                self._follower.pin()
                control.resume(self._actor, self.id)
            self._follow()
        return self

    def diff(self) -> str:
        """What it changed, as a patch."""
        with self._mission() as mission:
            return changes.patch(mission, changes.Selection()).decode(errors="replace")

    def undo(self) -> changes.Undone:
        with self._mission() as mission:
            return changes.undo(self._actor, mission, changes.Selection())

    def redo(self) -> changes.Undone:
        with self._mission() as mission:
            return changes.redo(self._actor, mission, changes.Selection())

    @contextmanager
    def _mission(self) -> Iterator[Mission]:
        with in_tenant(self._actor.tenant):
            yield get_mission(self.id)

    def _follow(self) -> None:
        scripts.in_this_process[self.id] = self._script
        try:
            mission = self._follower.run()
        except KeyboardInterrupt:
            with suppress(Conflict):
                control.stop(self._actor, self.id)
            raise
        finally:
            del scripts.in_this_process[self.id]
        self.status, self.reason, self.detail = mission.status, mission.reason or None, mission.detail
        self.entries, self.spent_usd = scripts.entries(goals_of(self.id)), Decimal(usd_text(mission.spent))

    def _keep_entry(self, event: Event) -> None:
        if self._journal and event.kind in (EventKind.GOAL_DONE, EventKind.GOAL_ANSWERED, EventKind.GOAL_FAILED):
            self._journal.add(scripts.entries([Goal.objects.get(pk=event.goal_id)])[0])


def run_autonomous(
    mission: str,
    executor: Callable[[str], object] | None = None,
    proposer: GoalProposer | None = None,
    journal: Journal | None = None,
    *,
    config: AutonomyConfig | None = None,
    folder: str | os.PathLike[str] | None = None,
    offline: bool = False,
    tenant: str = DEFAULT_TENANT,
    **settings: Any,
) -> Report:
    """Run a mission until it ends or waits. Without an executor or a proposer, the tenant's model does that part.

    Settings given as keywords override those of `config`. Raises `Refused` if the mission can't be launched.
    """
    given = {name: getattr(config, name) for name in config.model_fields_set} if config else {}
    config = parse(AutonomyConfig, {"level": default_level(folder)} | given | settings)
    own_proposer = proposer if type(proposer) is not LLMGoalProposer else None
    script = scripts.Script(
        own_proposer.propose if own_proposer else None, executor, [*map(as_hook, config.callable_hooks)]
    )
    new = parse(NewMission, config.model_dump() | {"text": mission, "offline": offline})
    _migrate_once()
    actor = local_actor(find_tenant(tenant), "a Python program")
    with in_tenant(actor.tenant):
        launched = launch(
            actor,
            new,
            host_folder=Path(folder) if folder else None,
            pinned_until=pin(),
            scripted=bool(script.propose or script.execute or script.hooks),
            needs_brain=not (executor and (own_proposer or not config.enabled)),
        )
        return Report(actor, launched, script, journal)


def run_autonomous_mission(mission: str, **options: Any) -> Report:
    """Run a mission with the tenant's model and the real tools. It takes the keywords of `run_autonomous`."""
    return run_autonomous(mission, **options)
