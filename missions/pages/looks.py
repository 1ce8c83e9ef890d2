"""How each status looks: its words, tone and icon. These are template tags too."""

from typing import NamedTuple

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from foundation.components import badge, icon
from foundation.event_kinds import EventKind
from journal.models import Event
from missions.config import Level
from missions.gate.gate import LEVEL_NAMES
from missions.models import Approval, Goal, Handover, Mission
from missions.models.handovers import ENDINGS
from missions.models.values import Undone

register = template.Library()


class Look(NamedTuple):
    words: str
    tone: str
    symbol: str


VERIFIED = Look("Verified", "good", "verified")
PLAIN = Look("", "neutral", "dot")
STATUSES = {
    "backlog": Look("In the backlog", "neutral", "backlog"),
    "queued": Look("Queued", "neutral", "queued"),
    "running": Look("Running", "active", "running"),
    "waiting": Look("Needs you", "waiting", "clock"),
    "paused": Look("Paused", "neutral", "paused"),
    "finished": Look("Finished", "neutral", "stopped"),
    "done": Look("Done", "good", "done"),
    "answered": Look("Answered, unchecked", "neutral", "message"),
    "failed": Look("Failed", "bad", "failed"),
    "stopped": Look("Stopped", "neutral", "stopped"),
    "skipped": Look("Skipped", "neutral", "skipped"),
}
REASONS = {
    "budget": Look(ENDINGS["budget"], "waiting", "dollar"),
    "doom_loop": Look("Stuck in a loop", "waiting", "loop"),
    "brain_error": Look("Model trouble", "bad", "alert"),
    "completed": Look("Completed", "good", "done"),
    "max_steps": Look(ENDINGS["max_steps"], "neutral", "stopped"),
    "deadline": Look(ENDINGS["deadline"], "waiting", "clock"),
    "failed": STATUSES["failed"],
    "guardrail": Look(ENDINGS["guardrail"], "bad", "shield"),
    "stopped": STATUSES["stopped"],
}
CARDS = REASONS | {
    "question": Look("Question", "active", "question"),
    "outcome_unknown": Look("Outcome unknown", "bad", "alert"),
}
RISKS = {
    "write": Look("Low risk", "neutral", "edit"),
    "execute": Look("Medium risk", "waiting", "terminal"),
    "fetch": Look("Medium risk", "waiting", "globe"),
    "external": Look("High risk", "bad", "send"),
    "payment": Look("Payment", "bad", "dollar"),
}
# By an event's kind or, failing that, by the part before its dot.
EVENTS = {
    EventKind.ACTION_STARTED: Look("Started", "active", "play"),
    EventKind.ACTION_DONE: Look("", "good", "check"),
    EventKind.ACTION_FAILED: Look("Failed", "bad", "x"),
    EventKind.ACTION_REJECTED: Look("Not run", "neutral", "skipped"),
    EventKind.ACTION_SHARED: Look("Same as an earlier call", "neutral", "redo"),
    EventKind.ACTION_SKIPPED: STATUSES["skipped"],
    EventKind.ACTION_UNKNOWN: CARDS["outcome_unknown"],
    EventKind.CARD_OPENED: Look("Asked", "waiting", "inbox"),
    "card": Look("", "neutral", "user"),
    "changes": Look("", "neutral", "undo"),
    EventKind.CHECK_PASSED: Look("Check passed", "good", "verified"),
    EventKind.CHECK_FAILED: Look("Check failed", "bad", "failed"),
    EventKind.FILE_MISSING: Look("File missing", "bad", "alert"),
    EventKind.CLAIM_CONTRADICTED: Look("Claim sent back", "bad", "alert"),
    EventKind.COMMAND_QUEUED: Look("", "neutral", "queued"),
    EventKind.PACKAGES_INSTALLED: Look("", "neutral", "download"),
    "file": Look("", "neutral", "file"),
    EventKind.GOAL_STARTED: Look("Goal", "neutral", "flag"),
    EventKind.GOAL_EDITED: Look("Goal edited", "neutral", "edit"),
    EventKind.GOAL_REPLANNED: Look("New plan", "waiting", "flag"),
    "guardrail": Look("", "waiting", "shield"),
    "handover": Look("", "neutral", "inbox"),
    EventKind.HANDOVER_MADE: Look("Handed over", "neutral", "inbox"),
    EventKind.REVIEW_DOUBTED: Look("The review doubts", "waiting", "alert"),
    "loop": Look("Loop", "waiting", "loop"),
    "message": Look("Message", "active", "message"),
    EventKind.MISSION_LAUNCHED: Look("Launched", "neutral", "flag"),
    EventKind.MISSION_PAUSED: STATUSES["paused"],
    EventKind.MISSION_INTERRUPTED: Look("Interrupted", "bad", "alert"),
    EventKind.MODEL_REPLIED: Look("", "neutral", "spark"),
    EventKind.MODEL_CUT_OFF: Look("", "waiting", "alert"),
    EventKind.CAP_NEAR: Look("Near a limit", "waiting", "alert"),
    EventKind.MODEL_FAILED: Look("Model call failed", "bad", "alert"),
    EventKind.PLAN_PROPOSED: Look("Planned", "neutral", "flag"),
    EventKind.PLAN_REJECTED: Look("", "bad", "alert"),
} | {f"goal.{status}": STATUSES[status] for status in ("done", "answered", "failed", "stopped", "skipped")}


@register.filter
def look(thing: Mission | Goal | Approval | Event) -> Look:
    plain = _plain_look(thing)
    return with_caveat(plain) if _has_caveat(thing) else plain


def undone(how: str) -> Look:
    return Look(Undone(how).words, "neutral", "undo")


def with_caveat(plain: Look) -> Look:
    return Look(f"{plain.words}, with a caveat", "waiting", "alert")


def _has_caveat(thing: Mission | Goal | Approval | Event) -> bool:
    if isinstance(thing, Event):
        return "caveats" in thing.data
    return thing.has_caveat if isinstance(thing, Mission) else isinstance(thing, Goal) and bool(thing.caveats)


def _plain_look(thing: Mission | Goal | Approval | Event) -> Look:
    if isinstance(thing, Event):
        if thing.kind == EventKind.GOAL_DONE and thing.data.get("verified"):
            return VERIFIED
        return EVENTS.get(thing.kind) or EVENTS.get(thing.kind.partition(".")[0], PLAIN)
    if isinstance(thing, Approval):
        return CARDS.get(thing.kind) or RISKS.get(thing.action.effect if thing.action else "", RISKS["external"])
    if thing.undone and (isinstance(thing, Goal) or thing.status == Mission.Status.FINISHED):
        return undone(thing.undone)
    if thing.verified:
        return VERIFIED
    if isinstance(thing, Mission):
        return REASONS.get(thing.reason) or STATUSES[thing.status]
    if thing.status == Goal.Status.WAITING and not thing.needs_person:
        return Look("Waiting", "neutral", "clock")
    return STATUSES[thing.status]


@register.filter
def worth(handover: Handover) -> Look:
    if handover.state == Handover.State.UNDONE:
        return undone(handover.mission.undone)
    completed = {"verified": VERIFIED, "reviewed": REASONS["completed"], "unreviewed": STATUSES["answered"]}
    plain = (completed.get(handover.outcome) or REASONS[handover.outcome])._replace(words=handover.worth)
    return with_caveat(plain) if handover.caveats and handover.is_completed else plain


@register.filter
def look_within(goal: Goal, mission: Mission) -> Look:
    """A goal keeps its status while its mission stands still, but it is not at work then."""
    if mission.status == Mission.Status.FINISHED and goal.status in Goal.OPEN:
        return Look("Not started" if goal.status == Goal.Status.QUEUED else "Not finished", "neutral", "stopped")
    if mission.status == Mission.Status.PAUSED and goal.status == Goal.Status.RUNNING:
        return STATUSES["paused"]
    return look(goal)


@register.simple_tag
def status(look: Look) -> SafeString:
    return badge(*look)


@register.simple_tag
def status_icon(look: Look) -> SafeString:
    return format_html('<span class="status-icon toned tone-{}">{}</span>', look.tone, icon(look.symbol))


@register.filter
def detail(mission: Mission) -> str:
    """Its reason in plain words, without what its badge has just said."""
    if mission.reason == Mission.Reason.COMPLETED:
        return mission.caveat
    return "" if mission.detail == look(mission).words else mission.detail


@register.filter
def level_name(level: str) -> str:
    return LEVEL_NAMES[Level(level)]
