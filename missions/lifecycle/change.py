"""Edits to one mission, gathered so that they commit together with their events."""

from collections.abc import Iterable
from typing import Any

from foundation.event_kinds import EventKind
from journal import record as journal
from journal.models import Event
from missions.models import Goal, Mission
from missions.models.tracking import TrackedRow


class Change:
    def __init__(self, mission: Mission) -> None:
        self.mission = mission
        self.outdated = False  # rows that were read earlier have changed since
        self._rows: dict[int, TrackedRow] = {}
        self._events: list[Event] = []

    def stage(self, *rows: TrackedRow) -> None:
        """Save these rows, as they then are, at the next flush."""
        for row in rows:
            self._rows.setdefault(id(row), row)

    def record(self, kind: EventKind, text: str, goal: Goal | str | None = None, **data: Any) -> None:
        if self.mission.errand and kind.startswith(("mission.", "goal.")):
            return
        if self.mission.offline:
            data["offline"] = True
        goal_id = goal.id if isinstance(goal, Goal) else goal or ""
        tainted = bool(self.mission.tainted_by)
        self._events.append(
            Event(mission_id=self.mission.id, goal_id=goal_id, kind=kind, text=text, data=data, tainted=tainted)
        )

    def save_rows(self) -> None:
        """The caller holds the lock on the mission's row."""
        for row in self._rows.values():
            row.save_changes()
        self._rows = {}

    def flush(self) -> None:
        """The caller holds the lock on the mission's row, which is what keeps the events' numbers free of gaps."""
        flush_all([self])

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        for event in events:
            if self.mission.errand:  # its action and its card are the tenant's own
                event.mission_id = event.goal_id = ""
                event.data = {"asked_by": self.mission.launched_by, **event.data}
            else:
                event.seq = self.mission.last_seq = self.mission.last_seq + 1
        return events


def flush_all(changes: Iterable[Change]) -> None:
    """Flush the changes of several missions, with one write to the journal."""
    events: list[Event] = []
    for change in changes:
        change.save_rows()
        events += change._take_events()
        change.mission.save_changes()
    if events:
        journal.append(events)
