"""What a mission's record says of its work, whatever the agent says. The review reads it, and the handover keeps it."""

import re
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import QuerySet

from foundation.errors import Refused
from foundation.event_kinds import EventKind
from journal.models import Event
from missions.brain.prompts import shorten
from missions.models import Action, Goal, Mission
from missions.models.handovers import ChangedFile, CheckResult, NetChange, RanCommand
from missions.models.values import News
from missions.services import shell, undo
from missions.tools.registry import Effect
from tenants.prepared import prepared

FILES_COMPARED = 50
COMMANDS_KEPT, COMMANDS_SEARCHED = 5, 30
COMMAND_KEPT, OUTPUT_KEPT = 900, 1200  # in bytes
MAX_DELIVERABLES = 100
UNNAMED_DELIVERABLES = 5
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec)/|(?:^|/)(?:test_[^/]*|conftest\.py)$|[._](?:test|spec)\.\w+$"
)


def telling_order(goals: Sequence[Goal]) -> list[Goal]:
    """Those that have a result, with the one that speaks for the mission first.

    That is of the latest request, succeeded if any did, has the most news, and is the last that is no mere repair.
    """

    def weight(goal: Goal) -> tuple[object, ...]:
        has_succeeded, is_important = goal.status in Goal.SUCCEEDED, goal.news == News.IMPORTANT
        return not goal.handed_over, has_succeeded, is_important, goal.repairs_check is None, goal.number

    return sorted((g for g in goals if g.status in (*Goal.SUCCEEDED, Goal.Status.FAILED)), key=weight, reverse=True)


def deliverables(mission: Mission, goals: Sequence[Goal], change: NetChange) -> list[str]:
    """The files that the agent named, the main one first. If it named none, those that it made."""
    named = [path for goal in telling_order(goals) if not goal.undone for path in goal.files]
    if not named and not mission.workspace.repository:
        named = [file.path for file in change.files if file.status == "added"][:UNNAMED_DELIVERABLES]
    return list(dict.fromkeys(named))[:MAX_DELIVERABLES]


def net_change(mission: Mission) -> NetChange:
    with suppress(Refused):  # its changes were not recorded, or are forgotten
        diff = undo.diff(mission, undo.Selection(), FILES_COMPARED)
        files = [file for file in diff.files if not file.ignored]
        return NetChange(
            [
                ChangedFile(each.path, each.status, each.added, each.removed, each.patch)
                for each in files[:FILES_COMPARED]
            ],
            len(files),
            sum(each.added for each in files),
            sum(each.removed for each in files),
            [each.path for each in files if each.removed and _TEST_FILE.search(each.path)],
            diff.left_out[:UNNAMED_DELIVERABLES],
        )
    return NetChange()


@prepared
def _latest_commands(mission_id: str) -> QuerySet[Action]:
    ran = Action.objects.filter(mission=mission_id, effect=Effect.EXECUTE.value).exclude(allowed_by="")
    return ran.exclude(ended_at=None).defer("arguments").order_by("-number")[:COMMANDS_SEARCHED]


def has_failed(command: Action) -> bool:
    return command.status != Action.Status.DONE and not shell.found_no_match(command.target, command.exit_code)


def last_runs(commands: Sequence[Action]) -> list[Action]:
    """Of commands, oldest first: the last run of tests, and the last that did more than look."""
    tests = [each for each in commands if shell.runs_tests(each.target)]
    work = [each for each in commands if not shell.only_looks(each.target)]
    return list({each.id: each for each in [*tests[-1:], *work[-1:]]}.values())


def last_commands(mission: Mission) -> list[RanCommand]:
    latest = list(reversed(_latest_commands(mission.id)))
    kept = {each.id for each in [*last_runs(latest), *latest[-COMMANDS_KEPT:]]}
    return [
        RanCommand(
            shorten(each.target or each.title, COMMAND_KEPT),
            has_failed(each),
            each.exit_code,
            shorten(each.result, OUTPUT_KEPT),
        )
        for each in latest
        if each.id in kept
    ]


def checks(mission: Mission) -> list[CheckResult]:
    """How each ended the last time that it ran."""
    if not (mission.config.verification_hooks or mission.scripted):
        return []
    events = Event.objects.filter(mission_id=mission.id, kind__in=(EventKind.CHECK_PASSED, EventKind.CHECK_FAILED))
    commands = {hook.in_words: getattr(hook, "command", "") for hook in mission.config.verification_hooks}
    last = dict(events.order_by("seq").values_list("text", "kind"))
    return [CheckResult(name, kind == EventKind.CHECK_PASSED, commands.get(name, "")) for name, kind in last.items()]


def shortfalls(mission: Mission, goals: Sequence[Goal]) -> list[str]:
    """What the goals since the last follow-up went without, and what the review doubts."""
    # Once every check has passed, a repair that fell short takes nothing from the mission.
    kept = (
        goal.caveats[: -1 if goal.repair_failed and mission.verified else None]
        for goal in goals
        if not goal.handed_over
    )
    return [
        *dict.fromkeys(line for lines in kept for line in lines),
        *(f"The review doubts: {each}" for each in mission.doubts),
    ]
