"""The facts of a window. No fact holds a time or a cost, so a window that moves or a story that is paid for
changes none. However much happened there are at most MAX_FACTS: what is not listed is counted."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Case, Count, OuterRef, Q, QuerySet, Value, When
from django.db.models.fields.json import KT
from django.urls import reverse

from foundation.event_kinds import EventKind
from journal.models import Event
from missions.lifecycle import cards
from missions.models import Action, Approval, Goal, Handover, Mission
from missions.tools.control import FinishGoal
from missions.tools.registry import Effect
from nightshift.report import settling, wording
from nightshift.report import work as works
from nightshift.report.kinds import FAILED_THROUGH_GOALS, MEANINGS, RUNS, SUCCEEDED, any_of, can_be_dismissed, variants
from nightshift.report.schemas import Fact, Window
from nightshift.ticks.models import Autopilot

MAX_FACTS = 70
ACTIVE = "mission:active"
STILL_PAUSED = "tick:still_paused"


def events_in(window: Window) -> QuerySet[Event]:
    return Event.objects.filter(at__gte=window.since, at__lte=window.until)


def _waiting(window: Window) -> QuerySet[Approval]:
    """A card needs attention for as long as it waits, however long ago it was opened."""
    return cards.pending().filter(created_at__lte=window.until)


def _active(window: Window) -> QuerySet[Mission]:
    active = Mission.listed.filter(status__in=(Mission.Status.QUEUED, Mission.Status.RUNNING))
    return active if window.live else active.none()


def _still_paused(window: Window) -> QuerySet[Autopilot]:
    """A pause has one event, at its start. Every later report has to tell of it too."""
    paused = Autopilot.objects.filter(paused_since__lt=window.since)
    return paused if window.live else paused.none()


@dataclass(frozen=True)
class Counts:
    """How often each key of MEANINGS occurred, and each other kind that the totals need."""

    of: Counter[str]
    settled: Counter[str]  # of those


def _variants(window: Window, work: works.Work) -> dict[str, Case]:
    runs = Handover.objects.filter(at__gte=window.since).exclude(schedule_id="")
    routine = runs.filter(at__lte=window.until).exclude(pk__in=[each.pk for each in work.handovers])
    return variants(events_in(window), Q(mission_id__in=routine.values("mission")) if work.schedules else None)


def _with_settling(events: QuerySet[Event]) -> QuerySet[Event]:
    alarms = {key.partition(":")[0] for key in MEANINGS if can_be_dismissed(key)}
    settled = Case(When(Q(kind__in=alarms) & settling.is_settled(), Value(True)), default=Value(False))
    return events.alias(reason=KT("data__reason"), subject=settling.subject()).annotate(settled=settled)


def count(window: Window, work: works.Work) -> Counts:
    varying = _variants(window, work)
    kinds = {key for key in MEANINGS if ":" not in key} | set(varying)
    variant = Case(*(When(kind=kind, then=case) for kind, case in varying.items()), default=Value(""))
    rows = _with_settling(events_in(window).filter(kind__in=kinds)).annotate(variant=variant)
    counts: Counter[str] = Counter({RUNS: len(work.schedules)})
    # Apart, as most events are these. A goal's end is counted as that, and not as an action too.
    done = events_in(window).filter(kind=EventKind.ACTION_DONE)
    counts[EventKind.ACTION_DONE] = done.exclude(data__tool=FinishGoal.name).count()
    settled: Counter[str] = Counter()
    for kind, name, is_settled, number in rows.values_list("kind", "variant", "settled").annotate(Count("pk")):
        counts[key := f"{kind}:{name}" if name else kind] += number
        settled[key] += number * is_settled
    for kind, number in _waiting(window).values_list("kind").annotate(Count("pk")):
        counts[f"card:{kind}"] = number
    active = _active(window).annotate(key=Value(ACTIVE)).values_list("key").annotate(Count("pk"))
    paused = _still_paused(window).annotate(key=Value(STILL_PAUSED)).values_list("key").annotate(Count("pk"))
    counts.update(dict(active.union(paused, all=True)))
    return Counts(counts, settled)


def _shares(counts: Counter[str]) -> dict[str, int]:
    """How many to list of each key, so that these and one count for each remainder fit MAX_FACTS."""
    for most in range(MAX_FACTS, -1, -1):
        shares = {key: min(counts[key], meaning.most_listed, most) for key, meaning in MEANINGS.items() if counts[key]}
        if sum(share + (counts[key] > share) for key, share in shares.items()) <= MAX_FACTS:
            break
    return shares


def gather(window: Window, counts: Counts, work: works.Work) -> list[Fact]:
    shares = _shares(counts.of)
    events, waiting = _latest_events(window, shares, work), _oldest_cards(window, shares)
    active = list(_active(window).only("text", "name", "offline").order_by("pk")[: shares.get(ACTIVE, 0)])
    ids = {event.mission_id for _, event in events} | {card.mission_id for card in waiting}
    missions = Mission.objects.only("text", "name", "offline", "tainted_by", "errand", "errand_for").in_bulk(ids)
    deeds = _work_of([event.goal_id for _, event in events if event.kind in SUCCEEDED])
    parts = _parts_of(window, [event for _, event in events if event.kind == EventKind.GOAL_FAILED and event.goal_id])

    listed: defaultdict[str, list[Fact]] = defaultdict(list)
    for key, event in events:
        listed[key].append(fact := wording.of_event(key, event, missions.get(event.mission_id), deeds))
        if event.kind == EventKind.GOAL_FAILED:
            if mission := missions.get(event.mission_id):
                fact.text, fact.apart = (
                    wording.failure(event, mission, mission_failed=bool(parts[event.mission_id])),
                    None,
                )
            wording.add_parts(fact, parts[event.goal_id])
    for card in waiting:
        listed[f"card:{card.kind}"].append(wording.of_card(card, missions[card.mission_id]))
    listed[ACTIVE] = [wording.fact_of(ACTIVE, "", mission, reverse("mission", args=[mission.id])) for mission in active]
    listed[RUNS] = [wording.of_schedule(line) for line in work.schedules[: shares.get(RUNS, 0)]]
    for pilot in _still_paused(window)[: shares.get(STILL_PAUSED, 0)]:
        what = "no tick has worked since before this report"
        listed[STILL_PAUSED].append(
            wording.fact_of(STILL_PAUSED, what, None, reverse("autonomy"), pilot.paused_because)
        )

    facts: list[Fact] = []
    for key in shares:
        is_alarm = can_be_dismissed(key) and not key.startswith(SUCCEEDED)
        facts += _without_repeats(listed[key]) if is_alarm else listed[key]
        if (rest := counts.of[key] - len(listed[key])) > 0:
            still_open = counts.of[key] - counts.settled[key] - sum(fact.needs_attention for fact in listed[key])
            facts.append(wording.remainder(key, rest, counts.of[key], window, is_open=still_open > 0))
    for number, fact in enumerate(facts, 1):
        fact.id = f"F{number}"
    return facts


def _without_repeats(facts: list[Fact]) -> list[Fact]:
    """The last of those that say the same of the same mission or schedule stands for them all."""

    def gist(fact: Fact) -> tuple[object, ...]:
        is_of_schedule = bool(fact.about) and fact.kind.startswith("schedule.")  # whose texts differ in their times
        return (fact.about,) if is_of_schedule else (fact.mission_id, fact.in_full, fact.needs_attention)

    times, last = Counter(map(gist, facts)), {gist(fact): fact for fact in facts}
    for same, fact in last.items():
        fact.count = times[same]
        fact.text = wording.repeated(fact.text, fact.count)
        if fact.apart:
            fact.apart = wording.repeated(fact.apart[0], fact.count).removesuffix("."), fact.apart[1]
    return list(last.values())


def _latest_events(window: Window, shares: dict[str, int], work: works.Work) -> list[tuple[str, Event]]:
    varying, parts = _variants(window, work), []
    for key, share in shares.items():
        kind, _, variant = key.partition(":")
        if share and "." in kind:
            rows = events_in(window).filter(kind=kind)
            if kind in varying:
                rows = rows.alias(reason=KT("data__reason")).alias(variant=varying[kind]).filter(variant=variant)
            latest = rows.order_by("-at", "-pk").values("pk")[:share]
            # Unscoped, or SQLite walks the tenant's index in place of looking up these few. `latest` is scoped.
            parts.append(Event._base_manager.filter(pk__in=latest).annotate(key=Value(key)).values_list("pk", "key"))
    if not parts:
        return []
    keys = dict(parts[0].union(*parts[1:], all=True))
    # Its mission's checks come after a goal's event.
    is_verified = any_of(Goal.objects.filter(Q(verified=True) | Q(mission__verified=True), pk=OuterRef("goal_id")))
    found = _with_settling(Event._base_manager.filter(pk__in=keys)).annotate(verified=is_verified)
    return [(keys[event.pk], event) for event in found.order_by("pk")]


def _oldest_cards(window: Window, shares: dict[str, int]) -> list[Approval]:
    chosen = Q(pk__in=[])
    for kind in Approval.Kind:
        if share := shares.get(f"card:{kind}"):
            chosen |= Q(pk__in=_waiting(window).filter(kind=kind).order_by("pk").values("pk")[:share])
    return list(Approval._base_manager.filter(chosen).defer("arguments", "preview").order_by("pk"))


def _work_of(goal_ids: list[str]) -> dict[str, list[Action]]:
    """What each goal really changed or sent, whatever its summary says."""
    lasting = ~Q(changed_paths=[]) | Q(effect=Effect.EXTERNAL, status=Action.Status.DONE, same_as="")
    actions = Action.objects.filter(lasting, goal__in=goal_ids).only("goal", "tool", "title", "effect", "changed_paths")
    by_goal: defaultdict[str, list[Action]] = defaultdict(list)
    for action in actions.order_by("number"):
        by_goal[action.goal_id].append(action)
    return by_goal


def _parts_of(window: Window, failures: list[Event]) -> defaultdict[str, list[Event]]:
    """What failed in these goals, by the goal's id, and the missions' endings that they caused, by the mission's."""
    inside = Q(
        kind__in=(EventKind.ACTION_FAILED, EventKind.CHECK_FAILED), goal_id__in=[event.goal_id for event in failures]
    )
    theirs = events_in(window).filter(mission_id__in={event.mission_id for event in failures})
    parts = defaultdict(list)
    for event in theirs.filter(inside | FAILED_THROUGH_GOALS).order_by("mission_id", "-seq"):
        parts[event.goal_id or event.mission_id].append(event)
    return parts
