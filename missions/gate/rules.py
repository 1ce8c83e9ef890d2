"""Standing rules: making, listing and revoking them. The gate applies them."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Annotated, Any, Literal

from django.db.models import F, Q, QuerySet
from django.utils import timezone
from pydantic import Field

from foundation.db import after_commit, write
from foundation.errors import Conflict, Invalid, NotFound
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from foundation.paging import get_or_404
from foundation.values import Choice, Input, Storable
from journal.record import record
from missions.config import AutonomyConfig, Grant, Hours
from missions.gate import gate
from missions.lifecycle import cards, state
from missions.lifecycle.change import Change
from missions.lifecycle.outcomes import wake
from missions.models import Action, Approval, Mission, Rule
from missions.models.queries import get_mission
from missions.tools.registry import Context, Effect, Tool, Toolbox, ToolError, as_tool_errors, every_tool
from tenants import vault
from tenants.access import Actor
from tenants.models import Role
from tenants.signals import announce

MAX_IN_A_SCOPE = 500  # the gate reads them all for each action
# Adding one counts too, as 0.1.0 kept the rules of those that were removed.
CONNECTOR_REPLACED = (EventKind.CONNECTOR_REMOVED, EventKind.CONNECTOR_ADDED)
Scope = Literal["mission", "schedule", "tenant"]
Id = Annotated[str, Field(min_length=1, max_length=23), Storable]


class NewRule(Grant):
    mission_id: Id | None = Field(None, description="For this mission alone.")
    schedule_id: Id | None = Field(None, description="For the missions of this schedule. With neither: for all.")
    also_waiting: bool = Field(True, description="False: an allowing rule leaves the cards that wait as they are.")


class Terms(Input):
    """Those of the rule that "always" makes of a card."""

    scope: Annotated[Scope, Choice] = Field("mission", description="With `always`.")
    expires_in_hours: Hours | None = Field(None, description="With `always`: when the rule ends.")
    after_outside_content: bool = Field(False, description="With `always`: it holds for a tainted mission too.")
    also_waiting: bool = Field(True, description="With `always`. False: other cards that it covers go on waiting.")


# The app that has schedules adds a function that gives the tenant's, as names by id.
schedule_sources: list[Callable[[], dict[str, str]]] = []


def in_force() -> QuerySet[Rule]:
    return Rule.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), revoked_at=None)


def tool_names() -> list[str]:
    """The tools that a rule can name."""
    return sorted(name for name, tool in every_tool(Context(Mission())).items() if tool.effect != Effect.CONTROL)


def scopes_for(actor: Actor, mission: Mission) -> list[Scope]:
    """What "always" may offer this person on a card of this mission, narrowest first."""
    offered: dict[Scope, object] = {
        "mission": mission.shown_id,
        "schedule": mission.schedule_id,
        "tenant": actor.is_owner,
    }
    return [scope for scope, is_offered in offered.items() if is_offered]


def add_rule(actor: Actor, new: NewRule) -> Rule:
    if new.mission_id and new.schedule_id:
        raise Invalid("Give mission_id or schedule_id, not both.", field="schedule_id")
    _require_role(actor, not (new.mission_id or new.schedule_id), new.after_outside_content)
    mission = get_mission(new.mission_id) if new.mission_id else None
    if new.schedule_id and new.schedule_id not in schedule_names():
        raise NotFound("There is no such schedule.")
    rule = _checked(new)
    rule.mission, rule.schedule_id = mission, new.schedule_id or ""
    return _add(actor, rule, new.also_waiting)


def schedule_names() -> dict[str, str]:
    return {schedule_id: name for source in schedule_sources for schedule_id, name in source().items()}


def always(actor: Actor, mission: Mission, tool: Tool, terms: Terms) -> None:
    """Adds the narrowest useful rule that covers this call. A download may take two."""
    scope, after_outside = terms.scope, terms.after_outside_content
    _require_role(actor, scope == "tenant", after_outside)
    if scope == "mission" and not mission.shown_id:
        raise Invalid("This action belongs to no mission, so a rule for it needs the scope tenant.", field="scope")
    if scope == "schedule" and not mission.schedule_id:
        raise Invalid("No schedule started this mission.", field="scope")
    if tool.target_field and not tool.narrowest_rule():
        raise Invalid("This call names no target, so a rule for it would cover every call.", field="decision")
    for call in gate.calls_to_allow(tool, mission):
        hours = terms.expires_in_hours
        rule = _draft(Grant(tool=call.name, expires_in_hours=hours, after_outside_content=after_outside))
        rule.target = call.narrowest_rule()
        rule.mission_id = mission.shown_id if scope == "mission" else None
        rule.schedule_id = mission.schedule_id if scope == "schedule" else ""
        # The card counted the waiting cards of its own tool, and no others.
        _add(actor, rule, terms.also_waiting and call is tool)


def check_grants(actor: Actor, config: AutonomyConfig) -> list[Rule]:
    """The rules in a mission's settings, not saved yet. Call it wherever someone saves such settings."""
    drafts = []
    for place, grant in enumerate(config.rules):
        _require_role(actor, False, grant.after_outside_content)
        try:
            drafts.append(_checked(grant))
        except Invalid as error:
            raise Invalid(f"The rule for {grant.tool}: {error}", field=f"rules.{place}.target") from None
    return drafts


def grant(change: Change, actor: Actor, drafts: list[Rule]) -> None:
    """In the transaction that launches the mission."""
    for rule in drafts:
        rule.mission, rule.created_by = change.mission, actor.name
        rule.save(force_insert=True)
        change.record(EventKind.RULE_ADDED, _in_words(rule), by=actor.name, rule_id=rule.id)


def revoke_rule(actor: Actor, rule_id: str) -> None:
    actor.require(Role.OPERATOR)
    rule = get_or_404(Rule.objects.all(), pk=rule_id)
    _require_role(actor, rule.scope == "tenant", False)
    with write():
        if not Rule.objects.filter(pk=rule.pk, revoked_at=None).update(revoked_at=timezone.now()):
            raise Conflict("This rule was already revoked.")
        announce(EventKind.RULE_REVOKED, f"Revoked: {_in_words(rule)}", actor.name, rule_id=rule.id)


def is_for_connector(name: str, tool: str, target: str) -> bool:
    kind = every_tool(Context(Mission())).get(tool)
    return tool.startswith(f"{name}__") or (bool(kind and kind.target_field == "connector") and target.lower() == name)


def follow_connectors(kind: EventKind, data: dict[str, Any], **_: object) -> None:
    """A yes was for that connector, and never for another that later has its name."""
    if kind in CONNECTOR_REPLACED:
        named = Q(target=data["name"]) | Q(tool__startswith=data["name"])
        for rule in in_force().filter(named, allows=True):
            if is_for_connector(data["name"], rule.tool, rule.target):
                Rule.objects.filter(pk=rule.pk).update(revoked_at=timezone.now())
                record(EventKind.RULE_REVOKED, f"Ended with its connector: {_in_words(rule)}", rule_id=rule.id)


def count_use(rule: Rule) -> None:
    """In a transaction of its own: many missions share a rule, and its row has no place in the order of locks."""
    with write():
        Rule.objects.filter(pk=rule.pk).update(uses=F("uses") + 1, last_used_at=timezone.now())


def _require_role(actor: Actor, for_tenant: bool, after_outside_content: bool) -> None:
    actor.require(Role.OWNER if for_tenant or after_outside_content else Role.OPERATOR)


def _draft(grant: Grant) -> Rule:
    hours = grant.expires_in_hours
    return Rule(
        allows=grant.kind == "allow",
        tool=grant.tool,
        after_outside_content=grant.after_outside_content,
        expires_at=timezone.now() + timedelta(hours=hours) if hours else None,
    )


def _checked(grant: Grant) -> Rule:
    """A rule that could never do anything is refused, because its maker would rely on it."""
    rule, context = _draft(grant), Context(Mission())
    tools = every_tool(context)
    tool = tools.get(grant.tool) or next((t for t in tools.values() if t.name.lower() == grant.tool.lower()), None)
    if tool is None:
        raise Invalid(f"There is no tool named {grant.tool}. Use one of: {', '.join(tool_names())}.", field="tool")
    if tool.effect == Effect.CONTROL:
        raise Invalid(f"{tool.name} only steers the mission, and no rule applies to it.", field="tool")
    if rule.allows and tool.effect == Effect.PAYMENT:
        raise Invalid("No rule can allow a payment: each one needs an owner's approval.", field="tool")
    if rule.allows and tool.effect == Effect.READ:
        raise Invalid(f"{tool.name} never asks, so there is nothing to allow. A rule can deny it.", field="tool")
    if grant.after_outside_content and not rule.allows:
        raise Invalid("A rule that denies holds after outside content in any case.", field="after_outside_content")
    if mask(grant.target, vault.policy())[1]:
        raise Invalid("The target holds a secret, which no call of a tool can hold.", field="target")
    rule.tool = tool.name
    try:
        with as_tool_errors():
            rule.target = tool.rule_target(grant.target, context) if grant.target not in ("", "*") else ""
    except ToolError as error:
        raise Invalid(str(error), field="target") from None
    return rule


def _add(actor: Actor, rule: Rule, also_waiting: bool) -> Rule:
    rule.created_by = actor.name
    with write():
        in_scope = in_force().filter(mission=rule.mission_id, schedule_id=rule.schedule_id)
        fields = ("allows", "tool", "target", "after_outside_content", "expires_at")
        if same := in_scope.filter(**{name: getattr(rule, name) for name in fields}).first():
            rule = same
        elif in_scope.count() >= MAX_IN_A_SCOPE:
            raise Conflict(f"There are {MAX_IN_A_SCOPE} rules of this scope already. Revoke some first.")
        else:
            rule.save(force_insert=True)
            announce(EventKind.RULE_ADDED, _in_words(rule), actor.name, rule_id=rule.id)
        if also_waiting or not rule.allows:
            # Afterwards, since each mission is locked in turn, and the caller may hold the lock of one.
            after_commit(partial(_settle_waiting_cards, rule))
    return rule


def _settle_waiting_cards(rule: Rule) -> None:
    waiting = cards.pending().filter(kind=Approval.Kind.ACTION)
    if rule.allows:
        waiting = waiting.filter(Q(tool=rule.tool) | Q(arguments__has_key="save_to"))
    if rule.mission_id:
        waiting = waiting.filter(Q(mission=rule.mission_id) | Q(mission__errand_for=rule.mission_id))
    if rule.schedule_id:
        waiting = waiting.filter(mission__schedule_id=rule.schedule_id)
    for mission_id in sorted(set(waiting.values_list("mission", flat=True))):
        with state.changing(mission_id, or_errand=True) as change:
            toolbox = Toolbox(Context(change.mission))
            # An older rule must not take along the cards that its maker chose to leave waiting.
            standing = gate.rules_for(change.mission)
            rules = [each for each in standing if each.pk == rule.pk or not each.allows or each.tool != rule.tool]
            for card in waiting.filter(mission=mission_id).select_related("action"):
                _settle_if_covered(change, card, toolbox, rules, rule)


def _settle_if_covered(change: Change, card: Approval, toolbox: Toolbox, rules: list[Rule], new: Rule) -> None:
    """The action is not approved, but goes through the gate again. So revoking the rule at once still stops it."""
    if card.action is None or (card.expires_at and card.expires_at <= timezone.now()):
        return
    try:
        deciding = gate.judge(toolbox.parse(card.tool, card.arguments), change.mission, rules).rules
    except ToolError:
        return
    rule = next((each for each in deciding if each.pk == new.pk or not each.allows), None)
    if rule is None:
        return
    card.decision, card.decided_by = "always" if rule.allows else "reject", rule.created_by
    text = f"{'Allowed' if rule.allows else 'Denied'} by {rule.created_by}’s rule: {card.title}"
    data = {"decision": card.decision, "by": rule.created_by, "rule_id": rule.id}
    cards.close_card(change, card, Approval.Status.DECIDED, text, **data)
    card.action.status = Action.Status.PROPOSED
    change.stage(card.action)
    wake(change, card.action)


def _in_words(rule: Rule) -> str:
    scope = {"mission": "one mission", "schedule": "one schedule", "tenant": "every mission"}[rule.scope]
    also = ", also after outside content" if rule.after_outside_content else ""
    return f"{'Always' if rule.allows else 'Never'} allow {gate.describe(rule)}, for {scope}{also}"
