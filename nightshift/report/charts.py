"""The geometry of the report's charts. Places are percentages, so the SVG fits any width and its text never shrinks."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import pairwise

from django.utils import timezone

from foundation.event_kinds import EventKind
from foundation.money import from_usd
from missions.pages.looks import REASONS, STATUSES, VERIFIED, undone, with_caveat
from nightshift.report.schemas import MissionLine, Summary

MAX_LANES = 20
MAX_MODELS = 8
MOST_TICKS = 4
MARKS: dict[str, tuple[str, str]] = {
    EventKind.GOAL_DONE: ("good", "Goal done"),
    EventKind.GOAL_ANSWERED: ("neutral", "Unchecked, or with a caveat"),
    EventKind.CARD_OPENED: ("waiting", "Asked you"),
    EventKind.GOAL_FAILED: ("bad", "Goal failed"),
}


def _percent(share: float) -> str:
    return f"{share * 100:.2f}%"


def _amount(usd: str) -> int:
    return from_usd(Decimal(usd))


@dataclass
class Charts:
    summary: Summary
    legend = tuple(MARKS.values())

    def _share(self, at: datetime) -> float:
        periods = self.summary.spend_by_hour
        return (at - periods[0].since) / (periods[-1].until - periods[0].since)

    def ticks(self) -> list[dict[str, str]]:
        periods = self.summary.spend_by_hour
        days = (periods[-1].until - periods[0].since).days
        step = -(-len(periods) // MOST_TICKS)
        pattern = "%H:%M" if days < 2 else "%a %H:%M" if days < 6 else "%d %b"
        starts = [period.since for period in periods[::step] if self._share(period.since) < 0.88]
        return [{"x": _percent(self._share(at)), "label": f"{timezone.localtime(at):{pattern}}"} for at in starts]

    def lanes(self) -> list[dict[str, object]]:
        return [self._lane(mission) for mission in self.summary.missions[-MAX_LANES:]]

    def _lane(self, mission: MissionLine) -> dict[str, object]:
        start = self._share(mission.first_at)
        # Bad marks are drawn last, so that none is covered.
        marks = [(EventKind.GOAL_ANSWERED if mark.has_caveat else mark.kind, mark.at) for mark in mission.marks]
        marks.sort(key=lambda mark: list(MARKS).index(mark[0]))
        look = VERIFIED if mission.verified else REASONS.get(mission.reason or "") or STATUSES[mission.status]
        return {
            "mission": mission,
            "look": undone(mission.undone) if mission.undone else with_caveat(look) if mission.has_caveat else look,
            "spent": _amount(mission.spent_usd),
            "x": _percent(start),
            "width": _percent(max(self._share(mission.last_at) - start, 0.005)),
            "marks": list(dict.fromkeys((_percent(self._share(at)), *MARKS[kind]) for kind, at in marks)),
        }

    @property
    def peak(self) -> int:
        return max(_amount(period.spent_usd) for period in self.summary.spend_by_hour)

    def period_hours(self) -> int:
        first = self.summary.spend_by_hour[0]
        return round((first.until - first.since).total_seconds() / 3600)

    def bars(self) -> list[dict[str, object]]:
        periods, peak = self.summary.spend_by_hour, self.peak
        edges = pairwise(place / len(periods) for place in range(len(periods) + 1))
        return [
            {
                "period": period,
                "spent": spent,
                "x": _percent(left),
                "width": _percent((right - left) * 0.85),
                "y": _percent(1 - height),
                "height": _percent(height),
            }
            for period, (left, right) in zip(periods, edges, strict=True)
            if (spent := _amount(period.spent_usd)) and (height := max(spent / peak, 0.02))
        ]

    def models(self) -> list[dict[str, object]]:
        models = self.summary.spend_by_model[:MAX_MODELS]
        most = max((_amount(model.spent_usd) for model in models), default=0) or 1
        return [
            {"of": m, "spent": _amount(m.spent_usd), "width": _percent(_amount(m.spent_usd) / most)} for m in models
        ]

    def narration(self) -> int:
        return _amount(self.summary.totals.narration_usd)
