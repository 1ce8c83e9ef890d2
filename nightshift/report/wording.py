"""One event, card or schedule, put into words as a fact."""

from urllib.parse import quote

from django.urls import reverse

from foundation.event_kinds import EventKind
from foundation.values import cut
from journal.models import Event
from journal.search import permalink
from missions.models import Action, Approval, Mission
from missions.tools.registry import OUTWARD, Effect
from nightshift.report import settling
from nightshift.report.kinds import MEANINGS, RUNS, SUCCEEDED, TICKS_POST, can_be_dismissed
from nightshift.report.schemas import Fact, Link, ScheduleLine, Window, Words

MAX_FILES = 5
MAX_PARTS = 3
_REMEDY_PAGES: dict[str, str] = {
    EventKind.SCHEDULE_NO_BUDGET: "budget",
    EventKind.CHARGE_ASSUMED: "model",
    EventKind.NOTIFICATION_FAILED: "channels",
    EventKind.DELIVERY_FAILED: "channels",
}
# The text of these events quotes a model, a tool or a server.
_HEARSAY = (
    "mission.finished:failed",
    "mission.paused:brain_error",
    EventKind.MODEL_FAILED,
    EventKind.CLAIM_CONTRADICTED,
)


def brief(text: object, limit: int) -> str:
    return cut(" ".join(str(text)[: limit * 4].split()), limit)


def repeated(sentence: str, times: int) -> str:
    often = "twice" if times == 2 else f"{times} times"
    return sentence if times == 1 else f"{sentence.removesuffix('.')}, {often}."


def _stop(text: str) -> str:
    return text if not text or text.endswith(tuple(".!?…。\uff01\uff1f؟")) else f"{text}."


def fact_of(key: str, what: str, mission: Mission | None, url: str, detail: str = "") -> Fact:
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


def of_card(card: Approval, mission: Mission) -> Fact:
    why = card.why_it_asks if card.action_id is None else ""
    fact = fact_of(
        f"card:{card.kind}", card.title, None if mission.errand else mission, reverse("card", args=[card.id]), why
    )
    fact.mission_id = mission.shown_id
    fact.tainted = bool(mission.tainted_by)
    return fact


def of_event(key: str, event: Event, mission: Mission | None, work: dict[str, list[Action]]) -> Fact:
    headline = event.data.get("headline", "")
    said = f"{_stop(headline)} {event.data.get('result') or ''}".strip()
    succeeded = event.kind in SUCCEEDED
    detail = f"The agent says: {said}" if said and succeeded else said
    what, detail = ("", event.text) if key.startswith(_HEARSAY) and mission else (event.text, detail)
    fact = fact_of(key, what, mission, permalink(event), detail)
    fact.tainted = event.tainted
    if said and (succeeded or headline):
        who = "The agent, having read outside content, says" if event.tainted else "The agent says"
        fact.quote = f"{who}: “{_stop(brief(headline or said, 200))}”"
    if vars(event)["settled"] and fact.needs_attention:
        fact.needs_attention, fact.remedy = False, None
        fact.text += " That has been dealt with."
    elif can_be_dismissed(key):
        fact.about = settling.about(event)
        if fact.remedy:
            fact.remedy.url = _remedy_at(key, event) or fact.url
    if key == TICKS_POST:
        fact.url = reverse("hive", args=[event.data["hive_id"]])
        fact.text, fact.detail = f"A tick posted to the hive {event.data['hive']}.", brief(event.text, 400)
    if event.mission_id and mission is None:
        fact.text += " Its mission has been deleted."
    elif succeeded:
        _add_evidence(fact, event, work.get(event.goal_id, []))
    return fact


def _remedy_at(key: str, event: Event) -> str:
    if key in _REMEDY_PAGES:
        return reverse(_REMEDY_PAGES[key])
    if key in ("mission.finished:max_steps", "mission.finished:deadline"):
        return reverse("mission", args=[event.mission_id], fragment="caps")
    if key == EventKind.SCHEDULE_REPLACED and (run_id := event.data.get("run_id")):
        return reverse("mission", args=[run_id])
    page = "schedule-edit" if key == EventKind.SCHEDULE_FAILED else "schedule"
    return reverse(page, args=[event.data["schedule_id"]]) if "schedule_id" in event.data else ""


def of_schedule(line: ScheduleLine) -> Fact:
    fact = fact_of(RUNS, line.in_words, None, line.url)
    fact.text, fact.outcome = f"{line.in_words}.", "bad" if line.with_trouble else "neutral"
    return fact


def _add_evidence(fact: Fact, event: Event, actions: list[Action]) -> None:
    paths = dict.fromkeys(event.data.get("files", []), True)
    for action in actions:
        paths |= dict.fromkeys(action.changed_paths, action.tool != "delete_file")
    kept = [path for path, exists in paths.items() if exists]
    folder = reverse("mission-files", args=[event.mission_id])
    fact.files = [Link(label=brief(path, 100), url=folder + quote(path)) for path in kept[:MAX_FILES]]
    verified, caveats, work = bool(vars(event)["verified"]), brief(" ".join(event.data.get("caveats", [])), 240), ""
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
        fact.words.has_headline = "headline" in event.data
        fact.words.verified, fact.words.caveats, fact.words.work = verified, caveats, work.strip()


def failure(event: Event, mission: Mission, *, mission_failed: bool) -> str:
    goal = f"“{brief(event.text, 200)}”"
    whole = f"{'offline ' * mission.offline}mission “{brief(mission.title, 60)}”"
    if mission_failed:
        return f"The {whole} failed." if event.text == mission.text else f"The {whole} failed at {goal}."
    return f"The goal {goal} failed, in the {whole}."


def add_parts(fact: Fact, latest_first: list[Event]) -> None:
    """A goal's failure is told once, with all that belongs to it. What was meant for the outside comes first."""
    parts = sorted(latest_first, key=lambda event: event.data.get("effect") not in OUTWARD)
    if names := list(dict.fromkeys(brief(event.text, 80) for event in parts)):
        more = f" and {len(names) - MAX_PARTS:,} more" if len(names) > MAX_PARTS else ""
        fact.text += f" Failed on the way: {_stop('; '.join(names[:MAX_PARTS]) + more)}"
        if error := parts[0].data.get("result"):
            fact.detail = (
                f"{fact.detail} {_stop(brief(error.removesuffix(parts[0].data.get('advice', '')), 240))}".strip()
            )


def remainder(key: str, rest: int, total: int, window: Window, *, is_open: bool) -> Fact:
    meaning = MEANINGS[key]
    unlisted = "" if rest == total else f" in all, {rest:,} of them not listed here"
    return Fact(
        kind=key,
        outcome=meaning.outcome,
        status=meaning.status,
        text=f"{total:,} {meaning.plural}{unlisted}." if total > 1 else f"{meaning.status}: once.",
        url=window.url_of_all(key),
        count=rest,
        needs_attention=meaning.attention and is_open,
        about=settling.EVERYTHING if can_be_dismissed(key) else None,
    )
