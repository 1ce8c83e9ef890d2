"""All that code says about a window: its title, totals, facts, missions and spend."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from django.db.models import Case, Count, Max, Min, Q, QuerySet, Sum, Value, When

from foundation.event_kinds import EventKind
from foundation.money import dollars, usd_text
from journal.models import Event
from missions.api.handovers import HandoverLine
from missions.models import Handover, Mission
from missions.services import handovers
from nightshift.report import facts, work
from nightshift.report.schemas import Mark, MissionLine, ModelSpend, Period, Summary, Totals, Window
from tenants.models import Charge
from tenants.scoping import current_tenant

NARRATIVE = "narrative"
MAX_MISSIONS = 100
MAX_MARKS = 500
MAX_BARS = 25
MADE_AT_ONCE = 20  # handovers that the sweep has not come to yet
MARKED = (EventKind.GOAL_DONE, EventKind.GOAL_ANSWERED, EventKind.GOAL_FAILED, EventKind.CARD_OPENED)

Span = tuple[str, datetime, datetime, int]  # a mission, its first and last event, and how many it had


def summarize(window: Window) -> Summary:
    handovers.make_latest(MADE_AT_ONCE)
    handed_over = Handover.objects.filter(at__gte=window.since, at__lte=window.until)
    done = work.gather(handed_over.exclude(cleared=Handover.Cleared.REOPENED))
    counted_events = facts.count(window, done)
    counts, found = counted_events.of, facts.gather(window, counted_events, done)
    events = facts.events_in(window).count()
    missions = _mission_events(window).values("mission_id").distinct().count()
    spend = _Spend(window)

    def total(kind: str) -> int:
        return sum(number for key, number in counts.items() if key.partition(":")[0] == kind)

    totals = Totals(
        events=events,
        missions=missions,
        goals_done=total(EventKind.GOAL_DONE) - counts["goal.done:undone"],
        goals_undone=counts["goal.done:undone"],
        goals_done_offline=counts["goal.done:offline"] + counts["goal.done:routine_offline"],
        goals_done_with_caveat=counts["goal.done:caveat"],
        goals_answered=total(EventKind.GOAL_ANSWERED),
        goals_failed=total(EventKind.GOAL_FAILED),
        goals_skipped=total(EventKind.GOAL_SKIPPED),
        actions_done=counts[EventKind.ACTION_DONE],
        actions_failed=total(EventKind.ACTION_FAILED),
        waiting=total("card"),
        needs_attention=sum(1 if fact.words else fact.count for fact in found if fact.needs_attention),
        model_calls=spend.calls.total(),
        spent_usd=usd_text(spend.work),
        estimated_usd=usd_text(spend.estimated),
        narration_usd=usd_text(spend.narration),
    )
    quiet = not (found or totals.missions or totals.actions_done or spend.work)
    return Summary(
        since=window.since,
        until=window.until,
        title="A quiet night: no mission ran, and nothing needs you" if quiet else _title(totals),
        quiet=quiet,
        totals=totals,
        totals_text="" if quiet else _totals_text(totals, spend),
        needs_attention=[fact for fact in found if fact.needs_attention],
        facts=found,
        handovers=[HandoverLine.of(each) for each in done.handovers],
        schedules=done.schedules,
        missions=_missions(window, _latest_spans(window, events, missions)),
        spend_by_hour=[
            Period(since=since, until=until, spent_usd=usd_text(spend.by_period[place]))
            for place, (since, until) in enumerate(pairwise(spend.edges))
        ],
        spend_by_model=[
            ModelSpend(model=model, calls=spend.calls[model], spent_usd=usd_text(amount))
            for model, amount in spend.by_model.most_common()
        ],
    )


def _mission_events(window: Window) -> QuerySet[Event]:
    backlog = Mission.objects.filter(status=Mission.Status.BACKLOG).values("pk")
    return facts.events_in(window).exclude(mission_id="").exclude(mission_id__in=backlog)


def _latest_spans(window: Window, events: int, missions: int) -> list[Span]:
    """Of the missions that were busy last, in the order in which they began."""

    def latest(among: QuerySet[Event]) -> list[Span]:
        spans = among.values_list("mission_id").annotate(first=Min("at"), last=Max("at"), events=Count("at"))
        kept = spans.order_by("-last", "-mission_id")[:MAX_MISSIONS]
        return sorted(kept, key=lambda span: (span[1], span[2], span[0]))

    theirs = _mission_events(window)
    if missions > 2 * MAX_MISSIONS:
        # Grouping sorts every event. Twice what so many missions have on average will mostly name them all.
        newest = theirs.order_by("-at", "-mission_id").values("mission_id")[: 2 * MAX_MISSIONS * events // missions]
        if len(found := latest(theirs.filter(mission_id__in=newest))) == MAX_MISSIONS:
            return found
    return latest(theirs)


def _charges(window: Window) -> QuerySet[Charge]:
    return Charge.objects.filter(at__gte=window.since, at__lte=window.until).exclude(state=Charge.State.OPEN)


class _Spend:
    """The ledger's closed charges in a window. What stories cost is kept apart, so that writing one changes nothing."""

    def __init__(self, window: Window) -> None:
        self.edges = _edges(window)
        self.by_period: Counter[int] = Counter()
        self.by_model: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.work = self.estimated = self.narration = 0
        # Not TruncHour, which on SQLite calls Python for each row.
        place = Case(*(When(at__lt=end, then=Value(n)) for n, end in enumerate(self.edges[1:])))
        groups = _charges(window).annotate(place=place).values_list("place", "model", "purpose", "state")
        for period, model, purpose, state, calls, amount in groups.annotate(Count("pk"), Sum("amount")):
            if purpose == NARRATIVE:
                self.narration += int(amount)
                continue
            self.work += int(amount)
            self.estimated += int(amount) if state == Charge.State.ESTIMATE else 0
            self.by_period[period] += int(amount)
            self.by_model[model] += int(amount)
            self.calls[model] += calls


def _edges(window: Window) -> list[datetime]:
    """Whole hours of the tenant's clock that enclose the window. In a long window a period is several hours."""
    local = window.since.astimezone(current_tenant().zone)
    first = local.replace(minute=0, second=0, microsecond=0).astimezone(UTC)
    hours = (window.until - first) // timedelta(hours=1) + 1
    step = next(step for step in (1, 2, 3, 6, 12, 24, 48, 168, 720) if hours <= step * MAX_BARS)
    return [first + timedelta(hours=hour) for hour in range(0, hours + step, step)]


def _missions(window: Window, spans: list[Span]) -> list[MissionLine]:
    missions = Mission.objects.only(
        "text", "name", "status", "reason", "caveat", "offline", "verified", "undone"
    ).in_bulk(span[0] for span in spans)
    # Narrowed to these missions' own time, so that the indexes skip the rest of a long window.
    theirs = window._replace(since=max(window.since, spans[0][1] - timedelta(hours=1))) if spans else window
    mine = Q(mission_id__in=list(missions))
    spent = dict(_charges(theirs).filter(mine).values_list("mission_id").annotate(Sum("amount")))
    lines = {
        mission_id: MissionLine(
            id=mission_id,
            title=mission.title,
            status=mission.status,
            reason=mission.reason or None,
            offline=mission.offline,
            verified=mission.verified and not mission.undone,
            undone=mission.undone,
            has_caveat=mission.has_caveat,
            first_at=first,
            last_at=last,
            events=events,
            spent_usd=usd_text(int(spent.get(mission_id, 0))),
        )
        for mission_id, first, last, events in spans
        if (mission := missions.get(mission_id))
    }
    marked = facts.events_in(theirs).filter(mine, kind__in=MARKED).order_by("-at")
    marks = marked.annotate(caveat=Q(data__has_key="caveats")).values_list("mission_id", "at", "kind", "caveat")
    for mission_id, at, kind, has_caveat in reversed(list(marks[:MAX_MARKS])):
        lines[mission_id].marks.append(Mark(at=at, kind=kind, has_caveat=bool(has_caveat)))
    return list(lines.values())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _title(totals: Totals) -> str:
    real, offline = totals.goals_done - totals.goals_done_offline, totals.goals_done_offline
    outcomes = {
        "done": real - totals.goals_done_with_caveat,
        "done with a caveat": totals.goals_done_with_caveat,
        "done offline": offline,
        "done and since undone": totals.goals_undone,
        "answered but unchecked": totals.goals_answered,
        "failed": totals.goals_failed,
    }
    parts: list[str] = []
    for words, number in outcomes.items():
        if number:
            parts.append(f"{number:,} {words}" if parts else f"{counted(number, 'goal')} {words}")
    goals = ", ".join(parts) or "No goal finished"
    if needs := totals.needs_attention:
        return f"{goals}; {counted(needs, 'thing')} need{'s' * (needs == 1)} attention"
    return f"{goals}; nothing needs you"


def _totals_text(totals: Totals, spend: _Spend) -> str:
    failed = f" and {totals.actions_failed:,} failed" if totals.actions_failed else ""
    estimated = f", of which {dollars(spend.estimated)} is an estimate" if spend.estimated else ""
    return (
        f"{counted(totals.missions, 'mission')}, {counted(totals.actions_done, 'action')} done{failed}, "
        f"{counted(totals.model_calls, 'model call')}. The work cost {dollars(spend.work)}{estimated}."
    )
