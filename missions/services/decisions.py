"""A person's decision on a card. It is taken once, under the lock on the card's mission."""

from enum import StrEnum
from typing import Annotated

from django.utils import timezone
from pydantic import Field

from foundation.errors import Conflict, Invalid
from foundation.paging import get_or_404
from foundation.values import Choice, JsonObject, Storable, parse
from missions.gate import gate, rules
from missions.lifecycle import cards, state
from missions.lifecycle.change import Change
from missions.lifecycle.outcomes import close_action, wake
from missions.models import Action, Approval, Goal, Mission
from missions.services import control
from missions.services.launch import screened, screened_arguments
from missions.tools.registry import OUTWARD, Context, Effect, Tool, Toolbox, ToolError
from tenants.access import Actor
from tenants.models import Role

Kind = Approval.Kind


class Verb(StrEnum):
    APPROVE = "approve"
    EDIT = "edit"
    REJECT = "reject"
    RESPOND = "respond"
    ALWAYS = "always"
    HAPPENED = "happened"
    RETRY = "retry"
    SKIP = "skip"


PAST = {
    Verb.APPROVE: "Approved",
    Verb.EDIT: "Edited and approved",
    Verb.REJECT: "Rejected",
    Verb.RESPOND: "Answered",
    Verb.ALWAYS: "Always allowed",
    Verb.HAPPENED: "Confirmed",
    Verb.RETRY: "Retried",
    Verb.SKIP: "Skipped",
}


class Decision(rules.Terms):
    version: int
    decision: Annotated[Verb, Choice]
    note: Annotated[str, Field(max_length=4000), Storable] = ""
    arguments: JsonObject | None = Field(None, description="With `edit`, or `always`: the arguments that change.")


def verbs_for(card: Approval) -> list[Verb]:
    """The decisions that apply to a card."""
    if card.kind == Kind.QUESTION:
        return [Verb.RESPOND]
    if card.action is None:
        return [Verb.RETRY]
    if card.kind == Kind.OUTCOME_UNKNOWN:
        # Only its goal could run it again, and a follow-up reopens the mission but not its goals.
        over = card.mission.status == Mission.Status.FINISHED or card.action.goal.status not in Goal.OPEN
        return [Verb.HAPPENED, Verb.SKIP] if over else [Verb.HAPPENED, Verb.RETRY, Verb.SKIP]
    verbs = [Verb.APPROVE, Verb.EDIT, Verb.REJECT, Verb.RESPOND]
    return verbs if card.action.effect == Effect.PAYMENT else [*verbs, Verb.ALWAYS]


def decide(actor: Actor, card_id: str, decision: Decision) -> Approval:
    actor.require(Role.OPERATOR)
    with state.changing(get_or_404(Approval.objects.only("mission"), pk=card_id).mission_id, or_errand=True) as change:
        card = Approval.objects.select_related("action").get(pk=card_id)
        card.mission = change.mission
        _check(actor, card, decision)
        verb, note = decision.decision, screened(decision.note, "note")[0]
        card.decision, card.note, card.decided_by = verb, note, actor.name
        text = f"{PAST[verb]} by {actor.name}: {card.title}"
        cards.close_card(change, card, Approval.Status.DECIDED, text, decision=verb, note=note, by=actor.name)
        if card.action:
            _settle_action(change, actor, card, card.action, decision)
            wake(change, card.action)
        else:
            if note:
                control.add_note(change, actor, note)
            state.resume(change, f"Resumed by {actor.name}")
    return card


def obstacle(card: Approval) -> str:
    """Why a yes would not make this action run now, if it would not."""
    if card.kind != Kind.ACTION or card.action is None:
        return ""
    if card.action.effect in OUTWARD:
        toolbox = Toolbox(Context(card.mission, action_id=card.action.id))
        try:
            toolbox.checked(card.tool, card.action.arguments)
        except ToolError as error:
            cause = error if card.tool in toolbox.tools else "Its connector or its tool is gone."
            return f"As things stand, it will fail. {cause}"
    return "Its mission is paused, so it runs only once that goes on." * (card.mission.status == Mission.Status.PAUSED)


def _check(actor: Actor, card: Approval, decision: Decision) -> None:
    if card.action and card.action.effect == Effect.PAYMENT:
        actor.require(Role.OWNER)
    if card.status == Approval.Status.DECIDED:
        raise Conflict(f"Nothing was done: this was already {PAST[Verb(card.decision)].lower()} by {card.decided_by}.")
    if card.status == Approval.Status.WITHDRAWN:
        raise Conflict("Nothing was done: this card was withdrawn, because its mission ended or went on.")
    if card.status == Approval.Status.EXPIRED or (card.expires_at and card.expires_at <= timezone.now()):
        raise Conflict("Nothing was done: this card has expired.")
    if decision.version != card.version:
        raise Conflict("Nothing was done: this card has changed since you saw it. Look at it again.")
    if decision.decision not in (verbs := verbs_for(card)):
        raise Invalid(f"This card takes: {', '.join(verbs)}.", field="decision")
    if decision.decision == Verb.RESPOND and not decision.note:
        raise Invalid("Write your answer.", field="note")
    if decision.decision != Verb.ALWAYS and (decision.decision == Verb.EDIT) != (decision.arguments is not None):
        raise Invalid("`edit` needs `arguments`, and only `always` may have them too.", field="arguments")


def _settle_action(change: Change, actor: Actor, card: Approval, action: Action, decision: Decision) -> None:
    verb, said = decision.decision, f" They say: {card.note}" if card.note else ""
    if card.kind == Kind.QUESTION:
        close_action(change, action, Action.Status.DONE, f"The owner answers: {card.note}")
    elif verb in (Verb.REJECT, Verb.RESPOND):
        what = "rejected this action" if verb == Verb.REJECT else "responded instead of approving"
        close_action(change, action, Action.Status.REJECTED, f"Not run: the owner {what}.{said}")
    elif verb == Verb.HAPPENED:
        close_action(change, action, Action.Status.DONE, f"No answer came, but the owner confirms it happened.{said}")
    elif verb == Verb.SKIP:
        result = f"It is not known whether this happened. The owner says to go on without repeating it.{said}"
        close_action(change, action, Action.Status.SKIPPED, result)
    else:
        if decision.arguments is not None:
            _edit(change, action, decision.arguments)
            card.gist = cards.gist_of(action)
        if verb == Verb.ALWAYS:
            rules.always(actor, change.mission, _parse(change, action.tool, action.arguments), decision)
        if card.note:
            control.add_note(change, actor, card.note)
        action.status, action.allowed_by = Action.Status.APPROVED, actor.name
        change.stage(action)


def _parse(change: Change, name: str, arguments: JsonObject) -> Tool:
    toolbox = Toolbox(Context(change.mission))
    if name in toolbox.tools:
        parse(toolbox.tools[name], arguments)  # the toolbox's own error is worded for a model
    try:
        return toolbox.checked(name, arguments)
    except ToolError as error:
        raise Invalid(str(error), field="arguments") from None


def _edit(change: Change, action: Action, changes: JsonObject) -> None:
    arguments = screened_arguments(action.arguments | changes)
    tool = _parse(change, action.tool, arguments)
    verdict = gate.judge(tool, change.mission, gate.rules_for(change.mission))
    if verdict.answer == "deny":
        raise Invalid(verdict.why, field="arguments")
    if tool.target() != action.target and not tool.changes_files():
        # The person named the new target themselves. A file there, though, is one whose content they have not seen.
        action.state_digest = tool.preview(Context(change.mission)).state_digest
    action.arguments, action.title, action.target, action.edited = arguments, tool.title(), tool.target(), True
