"""One worker's hold on one mission.

Work is staged in memory, and committed just before anything leaves the process. So a turn that only reads takes one
commit, and no model call or action ever starts without all that led to it being on disk.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from missions.brain.provider import Brain
from missions.gate import gate
from missions.lifecycle import state
from missions.lifecycle.change import Change
from missions.loop.worker.endings import StartAgain
from missions.loop.worker.lease import Lease, LeaseLost, this_process
from missions.models import Goal, Mission
from missions.models.queries import goals_of
from missions.tools.registry import Context, Toolbox
from tenants import ledger, vault
from tenants.prepared import prepared
from tenants.scoping import current_tenant

Kept = TypeVar("Kept")


@prepared
def _lock(mission_id: str) -> QuerySet[Mission, tuple[int, int]]:
    return Mission.objects.select_for_update(no_key=True).filter(pk=mission_id).values_list("fence", "revision")


class Run(Change):
    money: ledger.Transaction  # during a commit

    def __init__(self, mission: Mission, lease: Lease) -> None:
        super().__init__(mission)
        self.lease = lease
        self.brain: Brain | None = None
        self.tenant_has_left: int | None = None  # of its money, as of this run's last call
        self._kept: dict[str, Any] = {}
        self._at_next_commit: list[Callable[[], object]] = []

    @cached_property
    def goals(self) -> list[Goal]:
        """Every goal of the mission, with the changes that are only staged so far."""
        return goals_of(self.mission.id)

    @property
    def open_goals(self) -> list[Goal]:
        return [goal for goal in self.goals if goal.status in Goal.OPEN]

    @cached_property
    def tools(self) -> Toolbox:
        context = Context(self.mission, self.cancelled, denial=lambda tool: gate.denial_of(tool, self.mission))
        context.denied_targets = lambda tool: gate.denied_targets(tool, self.mission)
        context.save = self.save
        return Toolbox(context)

    def kept(self, key: str, read: Callable[[], Kept]) -> Kept:
        """What was read from the rows once, and holds until a person changes something."""
        if key not in self._kept:
            self._kept[key] = read()
        found: Kept = self._kept[key]
        return found

    @property
    def out_of_time(self) -> bool:
        deadline = self.mission.deadline
        return deadline is not None and timezone.now() >= deadline

    def cancelled(self) -> bool:
        return self.lease.cancelled() or self.out_of_time

    def at_next_commit(self, write: Callable[[], object]) -> None:
        self._at_next_commit.append(write)

    @contextmanager
    def commit(self) -> Iterator[None]:
        """Commit what is staged, together with what the block adds. Only the lease's holder gets through."""
        with ledger.transaction() as self.money:
            found = _lock(self.mission.id)
            if not found or found[0][0] != self.lease.fence or not self.mission.leased:
                raise LeaseLost
            if found[0][1] != self.mission.revision:
                self.mission.catch_up(Mission.objects.get(pk=self.mission.id))
                self.outdated = True
            while self._at_next_commit:
                self._at_next_commit.pop(0)()
            yield
            self.flush()

    def save(self) -> None:
        with self.commit():
            pass

    @contextmanager
    def commit_to_start(self) -> Iterator[None]:
        """A commit that starts something. If a pause, a stop or another change came first, it raises StartAgain."""
        with self.commit():
            may_start = not (self.outdated or this_process.draining or self.out_of_time)
            if may_start:
                yield
        if not may_start:
            raise StartAgain

    def save_to_start(self) -> None:
        """The same, for something whose start adds nothing to the commit."""
        with self.commit_to_start():
            pass

    def catch_up(self) -> None:
        """Forget what was read before a person changed the mission or the tenant's settings."""
        tools_changed = "tools" in vars(self) and self.tools.context.tools_changed
        if not (self.outdated or self.lease.settings_changed or tools_changed):
            return
        self.save()
        tenant = current_tenant()
        tenant.refresh_from_db()
        self.lease.settings_version, self.lease.settings_changed = tenant.version, False
        vault.forget_policy()
        for name in ("goals", "tools"):
            vars(self).pop(name, None)
        self.brain, self.tenant_has_left, self._kept, self.outdated = None, None, {}, False

    def let_go(self) -> None:
        """During a commit, and the last thing that a run does."""
        self.mission.leased = False
        state.reschedule(self)
