"""The one gate: may this action run unasked?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from django.db.models import Q, QuerySet
from django.utils import timezone

from missions.config import Level
from missions.gate import url_rule
from missions.models import Mission, Rule
from missions.tools.registry import Effect, Tool
from missions.tools.web import FetchUrl
from tenants.prepared import prepared

UNASKED = {
    Level.SUGGEST: {Effect.READ},
    Level.AUTO_EDIT: {Effect.READ, Effect.WRITE},
    Level.FULL_AUTO: {Effect.READ, Effect.WRITE, Effect.EXECUTE, Effect.FETCH},
}
LEVEL_NAMES = {Level.SUGGEST: "Suggest", Level.AUTO_EDIT: "Auto-edit", Level.FULL_AUTO: "Full auto"}
_WHY = {
    Effect.WRITE: "At the level {level}, every change asks first.",
    Effect.EXECUTE: "At the level {level}, every command asks first.",
    Effect.FETCH: "At the level {level}, every request to the outside asks first.",
    Effect.EXTERNAL: "It acts outside this machine, and can't be undone.",
    Effect.PAYMENT: "A payment always needs an owner's approval.",
}


@dataclass(frozen=True)
class Verdict:
    answer: Literal["run", "ask", "deny"]
    why: str
    rules: tuple[Rule, ...] = ()  # those that decided
    advice: str = ""  # with "ask": tell the model this first, and ask a person only if it insists


def rules_for(mission: Mission) -> list[Rule]:
    """The tenant's and its schedule's, and then its own."""
    return sorted(_rules(mission.shown_id, mission.schedule_id), key=lambda rule: (bool(rule.mission_id), rule.id))


@prepared
def _rules(mission_id: str | None, schedule_id: str) -> QuerySet[Rule]:
    standing = Rule.objects.filter(revoked_at=None)
    shared = standing.filter(Q(schedule_id="") | Q(schedule_id=schedule_id), mission=None)
    return shared.union(standing.filter(mission=mission_id), all=True)  # with OR, SQLite reads every mission's rules


def calls_in(tool: Tool) -> list[Tool]:
    """A download is a fetch and a write, and must pass as each."""
    return [tool, write] if isinstance(tool, FetchUrl) and (write := tool.as_write()) else [tool]


def judge(tool: Tool, mission: Mission, rules: Sequence[Rule]) -> Verdict:
    verdicts = [_judge_one(call, mission, rules) for call in calls_in(tool)]
    answer = max((verdict.answer for verdict in verdicts), key=["run", "ask", "deny"].index)
    deciding = [verdict for verdict in verdicts if verdict.answer == answer]
    why = (" and " if answer == "run" else " ").join(dict.fromkeys(verdict.why for verdict in deciding))
    by = tuple(rule for verdict in deciding for rule in verdict.rules)
    return Verdict(answer, why, by, deciding[0].advice if len(deciding) == 1 else "")


def _judge_one(tool: Tool, mission: Mission, rules: Sequence[Rule]) -> Verdict:
    if tool.effect == Effect.CONTROL:
        return Verdict("run", "")
    matching = [rule for rule in rules if _matches(rule, tool)]
    if denial := next((rule for rule in matching if not rule.allows), None):
        return Verdict("deny", f"A rule forbids {describe(denial)}.", (denial,))
    level = mission.config.level
    if is_suspended(tool, mission.tainted_by) and tool.effect != Effect.PAYMENT:
        if trusted := next((rule for rule in matching if rule.after_outside_content), None):
            return _by_rule(trusted)
        return Verdict("ask", f"This mission has read outside content from {mission.tainted_by}, which may steer it.")
    if url_rule.is_made_up(tool, mission):
        if names_host := next((rule for rule in matching if rule.target), None):
            return _by_rule(names_host)
        asks_anyway = not matching and tool.effect not in UNASKED[level]
        insists = asks_anyway or mission.errand or url_rule.was_turned_back(tool, mission)  # an errand has one try
        return Verdict("ask", url_rule.WHY, advice="" if insists else url_rule.ADVICE)
    goes_further = tool.goes_beyond(mission)
    if tool.effect in UNASKED[level] and not goes_further:
        return Verdict("run", f"the level {LEVEL_NAMES[level]}")
    if matching and tool.effect != Effect.PAYMENT:
        return _by_rule(matching[0])
    return Verdict("ask", goes_further or _WHY[tool.effect].format(level=LEVEL_NAMES[level]))


def calls_to_allow(tool: Tool, mission: Mission) -> list[Tool]:
    """The calls for which "always" makes a rule: the call itself, and any other in it at which the level would ask."""
    return [call for call in calls_in(tool) if call is tool or call.effect not in UNASKED[mission.config.level]]


def reaches_outside(tool: Tool) -> bool:
    return tool.reaches_outside or tool.effect == Effect.EXTERNAL


def is_suspended(tool: Tool, tainted_by: str) -> bool:
    """Whether an ordinary rule for this call has stopped holding, because of what was read."""
    return reaches_outside(tool) and tainted_by not in ("", tool.own_source())


def denial_of(tool: Tool, mission: Mission) -> str:
    """For a tool that is led somewhere else part way, as a fetch is by a redirect."""
    verdict = judge(tool, mission, rules_for(mission))
    return verdict.why if verdict.answer == "deny" else ""


def denied_targets(tool: type[Tool], mission: Mission) -> list[str]:
    return [rule.target for rule in rules_for(mission) if not rule.allows and _applies(rule, tool)]


def describe(rule: Rule) -> str:
    return f"{rule.tool} on {rule.target}" if rule.target else rule.tool


def _by_rule(rule: Rule) -> Verdict:
    return Verdict("run", f"{rule.created_by}’s rule for {describe(rule)}", (rule,))


def _applies(rule: Rule, tool: type[Tool]) -> bool:
    names_it = rule.tool == tool.name or (not rule.allows and rule.tool in tool.denied_with)
    return names_it and is_in_force(rule)


def is_in_force(rule: Rule) -> bool:
    return rule.expires_at is None or rule.expires_at > timezone.now()


def _matches(rule: Rule, tool: Tool) -> bool:
    covers = tool.covered_by if rule.allows else tool.forbidden_by
    return _applies(rule, type(tool)) and (not rule.target or covers(rule.target))
