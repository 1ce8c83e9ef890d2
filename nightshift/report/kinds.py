"""What each kind of event means for the report. Every kind is in `MEANINGS` or in `NOT_TOLD`."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Case, CharField, Expression, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.fields.json import KT
from django.db.models.lookups import IsNull

from foundation.event_kinds import EventKind
from journal.models import Event
from missions.models import Approval, Goal, Mission
from missions.tools.registry import OUTWARD
from nightshift.report.schemas import Outcome

SUCCEEDED = (EventKind.GOAL_DONE, EventKind.GOAL_ANSWERED)
ROUTINE = "routine"
RUNS, TICKS_POST = "schedule:runs", "hive.posted:by_tick"
_TOLD_BY_SCHEDULE = (
    *SUCCEEDED,
    EventKind.GOAL_FAILED,
    EventKind.GOAL_STOPPED,
    EventKind.GOAL_SKIPPED,
    EventKind.MISSION_FINISHED,
    EventKind.CHECK_FAILED,
    EventKind.REVIEW_DOUBTED,
)
FAILED_THROUGH_GOALS = Q(kind=EventKind.MISSION_FINISHED, data__has_key="through_goals")


@dataclass(frozen=True)
class Meaning:
    outcome: Outcome
    status: str  # shown beside each fact, and before the event's text
    plural: str  # follows a count
    attention: bool = False
    remedy: str = ""  # the label of a button that leads to where it is mended
    most_listed: int = 60


def _alarm(status: str, plural: str, remedy: str = "", most_listed: int = 60) -> Meaning:
    return Meaning("bad", status, plural, attention=True, remedy=remedy, most_listed=most_listed)


def _ask(status: str, plural: str, remedy: str) -> Meaning:
    return Meaning("waiting", status, plural, attention=True, remedy=remedy)


def _with_goal(status: str, plural: str) -> Meaning:
    """A part of a goal's failure. The goal's own fact names it, and only that needs attention."""
    return Meaning("bad", status, plural, most_listed=3)


def _aside(status: str, plural: str, most_listed: int = 3) -> Meaning:
    return Meaning("neutral", status, plural, most_listed=most_listed)


# A key is an event's kind, with its `variant` after a colon. The report keeps this order.
MEANINGS: dict[str, Meaning] = {
    "card:outcome_unknown": _alarm("Outcome unknown", "actions have an unknown outcome", "Say what happened"),
    "card:action": _ask("Waiting for approval", "actions wait for approval", "Review"),
    "card:question": _ask("Waiting for an answer", "questions wait for an answer", "Answer"),
    "card:budget": _alarm("Paused", "missions are out of budget", "Raise the budget"),
    "card:doom_loop": _alarm("Paused", "missions are stuck", "Give advice"),
    "card:brain_error": _alarm("Paused", "missions can’t go on", "Fix and retry"),
    "machine.down": _alarm("Machine down", "times the machine was down"),
    "backup.restored": _alarm("Backup restored", "backups were restored"),
    "payment.failed": _alarm("Payment failed", "payments failed"),
    "mission.finished:failed": _alarm("Mission failed", "missions failed", "See why"),
    "mission.finished:guardrail": _alarm("Mission blocked", "missions were stopped by a guardrail", "See why"),
    "mission.finished:deadline": _alarm("Out of time", "missions ran out of time", "Give it more time"),
    "mission.finished:max_steps": _ask("Out of steps", "missions reached their step limit", "Give it more steps"),
    "goal.failed": _alarm("Goal failed", "goals failed", "See why"),
    "file.missing": _alarm("File missing", "missions ended without a file that they asked for", "See why"),
    "review.doubted": _alarm("The review doubts", "doubts were raised by reviews", "See why"),
    "action.failed": _alarm("Action failed", "actions failed"),
    "check.failed": _alarm("Check failed", "checks failed", most_listed=5),
    "loop.detected": _alarm("Loop", "loops were caught"),
    "mission.paused:budget": _alarm("Budget stop", "budget stops held up a mission"),
    "mission.paused:doom_loop": _alarm("Was stuck", "times a mission was stuck"),
    "mission.paused:brain_error": _alarm("Was paused", "times an error paused a mission"),
    "model.failed": _alarm("Model unavailable", "model calls failed", most_listed=1),
    "guardrail.blocked": _alarm("Blocked", "texts were blocked by a guardrail"),
    "charge.overrun": _alarm("Overbilled", "model calls were overbilled", most_listed=3),
    "charge.assumed": _alarm(
        "Price assumed", "times a model was used with no price of its own", "Set its price", most_listed=1
    ),
    "notification.failed": _alarm("Not sent", "messages could not be sent", "Check the channels", most_listed=3),
    "delivery.failed": _alarm("Not delivered", "results were not delivered", "Check the channels"),
    "card.expired": _alarm("Expired", "cards expired unanswered"),
    "schedule.missed": _alarm("Run missed", "scheduled runs were missed"),
    "schedule.failed": _alarm("Run not started", "scheduled runs could not start", "Fix the schedule"),
    "schedule.no_budget": _alarm("No budget", "scheduled runs had no budget", "Raise the budget"),
    "schedule.replaced": _alarm("Run replaced", "waiting runs were replaced", "See what it waits for"),
    "schedule.skipped": _alarm("Run skipped", "scheduled runs were skipped", "Open the schedule"),
    "tick.paused": _alarm("Ticks paused", "times the ticks were paused", most_listed=3),
    "tick:still_paused": _alarm("Ticks still paused", "pauses of the ticks go on", "See why"),
    "goal.done:caveat": Meaning("neutral", "Done, with a caveat", "goals were done with a caveat", attention=True),
    "goal.done:undone": Meaning("neutral", "Done, and since undone", "goals were done, and since undone"),
    "goal.done": Meaning("good", "Done", "goals were done"),
    "goal.done:offline": Meaning("good", "Done offline", "goals were done offline, from a template"),
    RUNS: _aside("Schedule", "schedules ran", 20),
    TICKS_POST: _aside("Posted", "posts were made by ticks", 5),
    "payment.settled": Meaning("good", "Paid", "payments were settled"),
    "goal.answered:caveat": Meaning(
        "neutral", "Answered, with a caveat", "goals were answered with a caveat", attention=True
    ),
    "goal.answered": Meaning("neutral", "Answered, unchecked", "goals were only answered, unchecked"),
    # Not good news by itself: a mission also completes when its goals were only answered.
    "mission.finished:completed": _aside("Mission ended", "missions ran to their end", 10),
    "mission:active": _aside("Still working", "missions are still working", 5),
    "action.failed:with_goal": _with_goal("Action failed", "actions failed in goals that then failed"),
    "check.failed:with_goal": _with_goal("Check failed", "checks failed in goals that then failed"),
    "mission.finished:failed_with_goal": _with_goal("Mission failed", "missions failed with their goals"),
    "mission.finished:stopped": _aside("Stopped", "missions were stopped"),
    "mission.paused:person": _aside("Paused", "times a mission was put on hold"),
    "goal.stopped": _aside("Stopped", "goals were stopped"),
    "goal.skipped": _aside("Skipped", "goals were skipped"),
    "action.rejected": _aside("Not approved", "actions were rejected or expired"),
    "changes.undone": _aside("Undone", "changes were undone"),
    "action.failed:overcome": _aside("Failed try", "tries failed in goals that were then done", 1),
    "action.failed:on_the_way": _aside("Failed try", "tries failed in goals that go on or were stopped", 1),
    "check.failed:overcome": _aside("Failed at first", "checks failed before the work was done", 1),
    "model.failed:overcome": _aside("Model failed for a while", "model calls failed and were tried again", 1),
    "model.cut_off": _aside("Reply cut off", "replies were cut off at their limit", 1),
    "claim.contradicted": _aside("Claim refused", "claims were refused because the record contradicts them", 1),
    "plan.rejected": _aside("Plan unusable", "plans could not be read", 1),
    "budget.warned": _aside("Budget running low", "budget warnings were given", 1),
    "tenant.halted": _aside("Halted", "times a person stopped everything", 1),
    "tick.interrupted": _aside("Interrupted", "ticks were interrupted", 1),
    "mission.interrupted": _aside("Interrupted", "times a worker was interrupted", 1),
}

# fmt: off
NOT_TOLD = {
    # Ordinary work, which the totals count or its ending tells of.
    "action.done", "action.shared", "action.skipped", "action.started", "cap.near", "charge.estimated", "check.passed",
    "check.tried", "context.reduced", "context.shortened", "delivery.queued", "errand.requested", "goal.replanned",
    "goal.started", "guardrail.masked", "mission.escalated", "mission.launched", "mission.resumed",
    "mission.started", "mission.waiting", "model.replied", "output.removed", "payment.pending", "plan.complete",
    "plan.proposed", "report.written", "schedule.ran", "tick.ended", "tick.proposed", "tick.resumed",
    "workspace.cloned", "workspace.set_up", "workspace.snapshot", "packages.installed", "command.queued",
    # Told through their card, for as long as it waits.
    "action.unknown", "card.decided", "card.opened", "card.shared", "card.withdrawn", "payment.unknown",
    # What a person did, or a change of settings.
    "autonomy.changed", "brain.changed", "budget.changed", "changes.applied", "changes.redone", "changes.restored",
    "channel.added", "channel.changed", "channel.removed", "connector.added", "connector.removed", "connector.tested",
    "connector.tool_marked", "connector.tools_changed", "file.attached", "goal.edited", "guardrails.changed",
    "hive.created", "hive.deleted", "invitation.created", "invitation.revoked", "member.joined",
    "member.password_changed", "member.removed", "member.role_changed", "message.sent", "mission.caps_changed",
    "notifications.changed", "payments.changed", "report.changed", "rule.added", "rule.revoked", "schedule.changed",
    "schedule.created", "schedule.deleted", "schedule.paused", "schedule.resumed", "tenant.created", "tenant.exported",
    "tenant.halt_lifted", "member.reset_link_made", "secret.entered",
    "mission.deleted", "handover.accepted", "attention.dismissed",
    # Told through the handover itself.
    "handover.made",
    "token.created", "token.revoked", "workspace.changed",
}
# fmt: on


def can_be_dismissed(key: str) -> bool:
    """What tells of an event, and not of a card or a state that lasts."""
    return MEANINGS[key].attention and "." in key.partition(":")[0]


def any_of(rows: QuerySet[Any]) -> Q:
    """Not EXISTS, which PostgreSQL may answer by reading the whole table once, in place of a few rows by their keys."""
    return Q(IsNull(Subquery(rows.order_by().values("pk")[:1]), False))


def variants(reported: QuerySet[Event], routine: Q | None) -> dict[str, Case]:
    """For the kinds whose meaning depends on the event's data, or on what has happened since: SQL for the variant.

    `routine` picks the events of runs that only their schedule's line tells of.
    """
    # Only a goal's failure that this very report tells can stand for another failure.
    failures = reported.filter(kind=EventKind.GOAL_FAILED).exclude(goal_id="")
    with_goal = Q(goal_id__in=failures.values("goal_id"))
    with_goals = FAILED_THROUGH_GOALS & Q(mission_id__in=failures.values("mission_id"))
    mission = Mission.objects.filter(pk=OuterRef("mission_id"))
    goal = Goal.objects.filter(pk=OuterRef("goal_id"))
    goal_done = any_of(goal.filter(status=Goal.Status.DONE))
    stays_here = ~Q(data__effect__in=[effect.value for effect in OUTWARD])
    completed = any_of(mission.filter(reason=Mission.Reason.COMPLETED))
    # A mission can complete with a goal that never passed its own check.
    passed_later = any_of(goal.filter(status__in=Goal.SUCCEEDED)) | (completed & Q(goal_id=""))
    capped = Q(data__reason__in=["max_steps", "deadline"])
    went_on = ~any_of(mission.filter(reason=OuterRef("reason")))
    # Unscoped, or for each pause SQLite would walk all the tenant's waiting cards. The event is scoped.
    its_cards = Approval._base_manager.filter(mission=OuterRef("mission_id"), kind=OuterRef("reason"))
    has_card = any_of(its_cards.filter(status=Approval.Status.PENDING))

    def case(condition: Q, variant: str, otherwise: Expression | None = None) -> Case:
        return Case(When(condition, Value(variant)), default=otherwise or Value(""), output_field=CharField())

    goes_on = any_of(goal.filter(status__in=(*Goal.OPEN, Goal.Status.STOPPED)))
    found: dict[str, Case] = {
        EventKind.HIVE_POSTED: case(Q(data__has_key="by_tick"), "by_tick"),
        EventKind.GOAL_DONE: case(
            any_of(goal.exclude(undone="")),
            "undone",
            case(Q(data__offline=True), "offline", case(Q(data__has_key="caveats"), "caveat")),
        ),
        EventKind.GOAL_ANSWERED: case(Q(data__has_key="caveats"), "caveat"),
        EventKind.CHANGES_UNDONE: case(any_of(mission.filter(undone="")), "redone"),
        EventKind.ACTION_FAILED: case(
            goal_done & stays_here, "overcome", case(with_goal, "with_goal", case(goes_on & stays_here, "on_the_way"))
        ),
        EventKind.CHECK_FAILED: case(passed_later, "overcome", case(with_goal, "with_goal")),
        EventKind.MODEL_FAILED: case(
            any_of(mission.filter(brain_failures=0).exclude(reason="brain_error")), "overcome"
        ),
        # "redone", "went_on" and "has_card" have no meaning, as a later event or the card tells of the mission.
        EventKind.MISSION_FINISHED: case(
            capped & went_on, "went_on", case(with_goals, "failed_with_goal", KT("data__reason"))
        ),
        EventKind.MISSION_PAUSED: case(has_card, "has_card", KT("data__reason")),
    }
    if routine:
        found |= {kind: case(routine, ROUTINE, found.get(kind)) for kind in _TOLD_BY_SCHEDULE}
        found[EventKind.GOAL_DONE] = case(
            routine & Q(data__offline=True), "routine_offline", found[EventKind.GOAL_DONE]
        )
        found[EventKind.ACTION_FAILED] = case(routine & stays_here, ROUTINE, found[EventKind.ACTION_FAILED])
    return found
