"""The facts of a window. No fact holds a time or a cost, so a window that moves or a story that is paid for
changes none. However much happened there are at most MAX_FACTS: what is not listed is counted."""

from collections import Counter, defaultdict
from urllib.parse import quote

from django.db.models import Case, Count, Q, QuerySet, Value, When
from django.db.models.fields.json import KT
from django.urls import reverse

from foundation.event_kinds import EventKind
from journal.models import Event
from journal.search import permalink
from missions.lifecycle import cards
from missions.models import Action, Approval, Mission
from missions.tools.registry import OUTWARD, Effect
from nightshift.report.kinds import FAILED_THROUGH_GOALS, MEANINGS, SUCCEEDED, variants
from nightshift.report.schemas import Fact, Link, Window, Words
from nightshift.ticks.models import Autopilot

MAX_FACTS = 70
MAX_FILES = 5
MAX_PARTS = 3
ACTIVE = "mission:active"
STILL_PAUSED = "tick:still_paused"
# The text of these events quotes a model, a tool or a server.
_HEARSAY = (
    "mission.finished:failed",
    "mission.paused:brain_error",
    EventKind.MODEL_FAILED,
    EventKind.CLAIM_CONTRADICTED,
)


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


def count(window: Window) -> Counter[str]:
    """How often each key of MEANINGS occurred, and each other kind that the totals need."""
    varying = variants(events_in(window))
    kinds = {key for key in MEANINGS if ":" not in key} - set(varying) | {EventKind.ACTION_DONE}
    counts = Counter(dict(events_in(window).filter(kind__in=kinds).values_list("kind").annotate(Count("pk"))))
    variant = Case(*(When(kind=kind, then=case) for kind, case in varying.items()), default=Value(""))
    varied = events_in(window).filter(kind__in=varying).alias(reason=KT("data__reason")).annotate(variant=variant)
    for kind, name, number in varied.values_list("kind", "variant").annotate(Count("pk")):
        counts[f"{kind}:{name}" if name else kind] = number
    for kind, number in _waiting(window).values_list("kind").annotate(Count("pk")):
        counts[f"card:{kind}"] = number
    active = _active(window).annotate(key=Value(ACTIVE)).values_list("key").annotate(Count("pk"))
    paused = _still_paused(window).annotate(key=Value(STILL_PAUSED)).values_list("key").annotate(Count("pk"))
    counts.update(dict(active.union(paused, all=True)))
    return counts


def _shares(counts: Counter[str]) -> dict[str, int]:
    """How many to list of each key, so that these and one count for each remainder fit MAX_FACTS."""
    for most in range(MAX_FACTS, -1, -1):
        shares = {key: min(counts[key], meaning.most_listed, most) for key, meaning in MEANINGS.items() if counts[key]}
        if sum(share + (counts[key] > share) for key, share in shares.items()) <= MAX_FACTS:
            break
    return shares


def gather(window: Window, counts: Counter[str]) -> list[Fact]:
    shares = _shares(counts)
    events, waiting = _latest_events(window, shares), _oldest_cards(window, shares)
    active = list(_active(window).only("text", "name", "offline").order_by("pk")[: shares.get(ACTIVE, 0)])
    ids = {event.mission_id for _, event in events} | {card.mission_id for card in waiting}
    missions = Mission.objects.only("text", "name", "offline", "tainted_by", "errand", "errand_for").in_bulk(ids)
    work = _work_of([event.goal_id for _, event in events if event.kind in SUCCEEDED])
    parts = _parts_of(window, [event for _, event in events if event.kind == EventKind.GOAL_FAILED and event.goal_id])

    listed: defaultdict[str, list[Fact]] = defaultdict(list)
    for key, event in events:
        listed[key].append(fact := _of_event(key, event, missions.get(event.mission_id), work))
        if event.kind == EventKind.GOAL_FAILED:
            if mission := missions.get(event.mission_id):
                fact.text, fact.apart = _failure(event, mission, mission_failed=bool(parts[event.mission_id])), None
            _add_parts(fact, parts[event.goal_id])
    for card in waiting:
        listed[f"card:{card.kind}"].append(_of_card(card, missions[card.mission_id]))
    listed[ACTIVE] = [_fact(ACTIVE, "", mission, reverse("mission", args=[mission.id])) for mission in active]
    for pilot in _still_paused(window)[: shares.get(STILL_PAUSED, 0)]:
        what = "no tick has worked since before this report"
        listed[STILL_PAUSED].append(_fact(STILL_PAUSED, what, None, reverse("autonomy"), pilot.paused_because))

    facts: list[Fact] = []
    for key in shares:
        is_alarm = MEANINGS[key].attention and not key.startswith("card:")
        facts += _without_repeats(listed[key]) if is_alarm else listed[key]
        if (rest := counts[key] - len(listed[key])) > 0:
            facts.append(_remainder(key, rest, counts[key], window))
    for number, fact in enumerate(facts, 1):
        fact.id = f"F{number}"
    return facts


def _without_repeats(facts: list[Fact]) -> list[Fact]:
    """The last of those that say the same of the same mission stands for them all."""
    times = Counter((fact.mission_id, fact.in_full) for fact in facts)
    last = {(fact.mission_id, fact.in_full): fact for fact in facts}
    for same, fact in last.items():
        fact.count = times[same]
        fact.text = repeated(fact.text, fact.count)
        if fact.apart:
            fact.apart = repeated(fact.apart[0], fact.count).removesuffix("."), fact.apart[1]
    return list(last.values())


def _latest_events(window: Window, shares: dict[str, int]) -> list[tuple[str, Event]]:
    varying, parts = variants(events_in(window)), []
    for key, share in shares.items():
        kind, _, variant = key.partition(":")
        if share and "." in kind:
            rows = events_in(window).filter(kind=kind)
            if kind in varying:
                rows = rows.alias(reason=KT("data__reason")).alias(variant=varying[kind]).filter(variant=variant)
            latest = rows.order_by("-at", "-pk").values("pk")[:share]
            # Unscoped, or SQLite walks the tenant's index in place of looking up these few. `latest` is scoped.
            parts.append(Event._base_manager.filter(pk__in=latest).annotate(key=Value(key)))
    if not parts:
        return []
    found = sorted(parts[0].union(*parts[1:], all=True), key=lambda event: event.pk)
    return [(event.key, event) for event in found]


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


def brief(text: object, limit: int) -> str:
    line = " ".join(str(text)[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def repeated(sentence: str, times: int) -> str:
    often = "twice" if times == 2 else f"{times} times"
    return sentence if times == 1 else f"{sentence.removesuffix('.')}, {often}."


def _stop(text: str) -> str:
    return text if not text or text.endswith(tuple(".!?…。\uff01\uff1f؟")) else f"{text}."


def _fact(key: str, what: str, mission: Mission | None, url: str, detail: str = "") -> Fact:
    meaning, what = MEANINGS[key], brief(what, 200)
    text = what if what.startswith((f"{meaning.status} by ", f"{meaning.status}: ")) else f"{meaning.status}: {what}"
    title, apart = brief(mission.title, 60) if mission else "", None
    if mission:
        if what in ("", mission.title):
            text = f"{meaning.status}: “{title}”{' (offline)' * mission.offline}"
        else:
            apart = text.rstrip("."), title + " (offline)" * mission.offline
            text = f"{apart[0]} ({'offline ' * mission.offline}mission “{title}”)"
    return Fact(
        kind=key,
        outcome=meaning.outcome,
        status=meaning.status,
        text=_stop(text),
        detail=_stop(brief(detail, 240)),
        mission_id=mission.id if mission else None,
        url=url,
        needs_attention=meaning.attention,
        remedy=Link(label=meaning.remedy, url=url) if meaning.remedy else None,
        apart=apart,
        words=Words(what=what, mission=title),
    )


def _of_card(card: Approval, mission: Mission) -> Fact:
    why = card.why_it_asks if card.action_id is None else ""
    fact = _fact(
        f"card:{card.kind}", card.title, None if mission.errand else mission, reverse("card", args=[card.id]), why
    )
    fact.mission_id = mission.shown_id
    fact.tainted = bool(mission.tainted_by)
    return fact


def _of_event(key: str, event: Event, mission: Mission | None, work: dict[str, list[Action]]) -> Fact:
    said = str(event.data.get("result") or "")
    succeeded = event.kind in SUCCEEDED
    detail = f"The agent says: {said}" if said and succeeded else said
    what, detail = ("", event.text) if key.startswith(_HEARSAY) and mission else (event.text, detail)
    fact = _fact(key, what, mission, permalink(event), detail)
    fact.tainted = event.tainted
    if event.mission_id and mission is None:
        fact.text += " Its mission has been deleted."
    elif succeeded:
        _add_evidence(fact, event, work.get(event.goal_id, []))
    return fact


def _add_evidence(fact: Fact, event: Event, actions: list[Action]) -> None:
    paths = dict.fromkeys(event.data.get("files", []), True)
    for action in actions:
        paths |= dict.fromkeys(action.changed_paths, action.tool != "delete_file")
    kept = [path for path, exists in paths.items() if exists]
    folder = reverse("mission-files", args=[event.mission_id])
    fact.files = [Link(label=brief(path, 100), url=folder + quote(path)) for path in kept[:MAX_FILES]]
    verified, caveats, work = bool(event.data.get("verified")), brief(" ".join(event.data.get("caveats", [])), 240), ""
    if caveats:
        fact.text += f" {caveats}"
    if fact.kind == "goal.done:undone":  # neither its checks nor its files speak for it now
        verified, kept, fact.files = False, [], []
    if verified:
        status = fact.status.removesuffix(", unchecked")
        fact.text = f"{status}{fact.text.removeprefix(fact.status)} Verified: its checks passed."
        fact.status = f"{status}, verified"
    if kept:
        more = f" and {len(kept) - MAX_FILES:,} more" if len(kept) > MAX_FILES else ""
        names = f"{', '.join(file.label for file in fact.files)}{more}"
        fact.text += f" Files: {names}."
        work = f"See {names}."
    if sent := [action.title for action in actions if action.effect == Effect.EXTERNAL]:
        outward = f" Sent: {_stop(brief('; '.join(sent), 120))}"
        fact.text += outward
        work += outward
    if fact.words:
        fact.words.verified, fact.words.caveats, fact.words.work = verified, caveats, work.strip()


def _failure(event: Event, mission: Mission, *, mission_failed: bool) -> str:
    goal = f"“{brief(event.text, 200)}”"
    whole = f"{'offline ' * mission.offline}mission “{brief(mission.title, 60)}”"
    if mission_failed:
        return f"The {whole} failed." if event.text == mission.text else f"The {whole} failed at {goal}."
    return f"The goal {goal} failed, in the {whole}."


def _add_parts(fact: Fact, latest_first: list[Event]) -> None:
    """A goal's failure is told once, with all that belongs to it. What was meant for the outside comes first."""
    parts = sorted(latest_first, key=lambda event: event.data.get("effect") not in OUTWARD)
    if names := list(dict.fromkeys(brief(event.text, 80) for event in parts)):
        more = f" and {len(names) - MAX_PARTS:,} more" if len(names) > MAX_PARTS else ""
        fact.text += f" Failed on the way: {_stop('; '.join(names[:MAX_PARTS]) + more)}"
        if error := parts[0].data.get("result"):
            fact.detail = (
                f"{fact.detail} {_stop(brief(error.removesuffix(parts[0].data.get('advice', '')), 240))}".strip()
            )


def _remainder(key: str, rest: int, total: int, window: Window) -> Fact:
    meaning = MEANINGS[key]
    unlisted = "" if rest == total else f" in all, {rest:,} of them not listed here"
    return Fact(
        kind=key,
        outcome=meaning.outcome,
        status=meaning.status,
        text=f"{total:,} {meaning.plural}{unlisted}." if total > 1 else f"{meaning.status}: once.",
        url=window.url_of_all(key),
        count=rest,
        needs_attention=meaning.attention,
    )
