"""Asking the brain what to do, and what code makes of its answer."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal

from django.db.models import Q
from django.utils import timezone
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from foundation.db import storable
from foundation.errors import Invalid, Refused
from foundation.guardrails import blocked
from foundation.values import JsonObject, Storable
from missions.brain import metered, offline, prompts
from missions.brain.choice import current_brain
from missions.brain.messages import Prompt, Reply, structured
from missions.config import Level
from missions.lifecycle import cards
from missions.loop.agent.asking import room_of
from missions.models import Action, Approval, Mission
from missions.services import errands
from missions.tools.registry import Context, Effect, Tool, Toolbox
from nightshift.ticks.claim import ClaimMission
from nightshift.ticks.lease import PURPOSE, TickLease
from nightshift.ticks.models import Autopilot
from nightshift.ticks.situation import Situation
from tenants import vault
from tenants.scoping import current_tenant

MOST_RUN = 3
MOST_ROOM = 96_000  # in bytes. What does not fit waits for the next tick.
MOST_ASKED_FOR = 5  # a weak model fills whatever the schema allows, until its reply is cut off
MOST_PROPOSED = 20
# Tools that need a mission's workspace, or a next turn to use their result, are of no use to a tick.
FOR_TICKS = ("claim_mission", "post_to_hive", "invoke_agent", "initiate_payment", "call_webhook")

Risk = Literal["low", "medium", "high"]
_RISKS: dict[Effect, Risk] = {Effect.WRITE: "low", Effect.EXTERNAL: "medium"}


def _object(value: Any) -> Any:
    """Some servers send the arguments as JSON inside a string."""
    return json.loads(value) if isinstance(value, str) else value or {}


class Suggestion(BaseModel):
    action: Annotated[str, Storable]
    arguments: Annotated[JsonObject, BeforeValidator(_object)] = {}
    rationale: Annotated[str, BeforeValidator(lambda text: storable(str(text or ""))[:2000])] = ""


class Answer(BaseModel):
    actions: list[Suggestion]


class Proposal(Suggestion):
    """Whatever the brain says of risk is ignored. What can't be judged counts as the worst."""

    title: str
    risk_level: Risk = "high"
    needs_approval: bool = True
    problem: str | None = Field(None, description="Why it would not run, or would fail.")


def ask(pilot: Autopilot, lease: TickLease) -> tuple[Situation, list[Suggestion]]:
    brain = current_brain()
    situation = Situation(pilot, min(room_of(brain), MOST_ROOM))
    context = Context(errands.blank(errands.TICK, Level(pilot.level)))
    tools = {name: tool for name, tool in Toolbox(context).tools.items() if name in FOR_TICKS}
    described = [(name, tool.description(context), json.dumps(tool.parameters())) for name, tool in tools.items()]
    now = f"{timezone.now().astimezone(current_tenant().zone):%A %Y-%m-%d %H:%M %Z}"
    prompt = Prompt(
        PURPOSE,
        [
            prompts.system(prompts.render("tick", tools=described, most=MOST_RUN)),
            prompts.user(f"It is {now}.\n\n{situation.describe()}"),
        ],
        schema=_schema(tools),
        offline=lambda: _claim_in_order(situation),
    )
    return situation, structured(metered.ask(brain, prompt, lease), Answer).actions[:MOST_PROPOSED]


def _schema(tools: dict[str, type[Tool]]) -> dict[str, Any]:
    def shape(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties)}

    rationale = {"type": "string", "maxLength": 200}
    choices = [
        shape(action={"type": "string", "enum": [name]}, arguments=tool.parameters(), rationale=rationale)
        for name, tool in tools.items()
    ]
    return shape(actions={"type": "array", "items": {"anyOf": choices}, "maxItems": MOST_ASKED_FOR})


def _claim_in_order(situation: Situation) -> Reply:
    why = f"{offline.LABEL} It is next in the backlog."
    claims = [
        Suggestion(action=ClaimMission.name, arguments={"mission_id": mission.id}, rationale=why)
        for mission in situation.new_missions
    ]
    return Reply(text=Answer(actions=claims).model_dump_json())


def judge(suggestions: list[Suggestion], level: Level, tainted_by: str) -> list[tuple[Proposal, errands.Draft | None]]:
    """Each suggestion as the gate sees it, with a draft for those that a tick puts through the gate."""
    judged: list[tuple[Proposal, errands.Draft | None]] = []
    chosen: set[tuple[str, str]] = set()
    for suggestion in suggestions:
        proposal = Proposal(**dict(suggestion), title=suggestion.action[:100])
        try:
            draft = _draft(proposal, level, tainted_by)
        except Invalid as error:
            proposal.problem = str(error)
            judged.append((proposal, None))
            continue
        passed_over, call = "", (draft.tool.name, cards.identity(draft.tool))
        if call in chosen or _is_under_way(draft.tool):
            passed_over = "The same action already waits, or is under way."
        elif len(chosen) == MOST_RUN:
            passed_over = f"A tick takes only its first {MOST_RUN} actions."
        else:
            chosen.add(call)
        proposal.problem = passed_over or _foreseen_failure(draft)
        judged.append((proposal, None if passed_over else draft))
    return judged


def _draft(proposal: Proposal, level: Level, tainted_by: str) -> errands.Draft:
    if proposal.action not in FOR_TICKS:
        raise Invalid(f"A tick has no such action. It has: {', '.join(FOR_TICKS)}.")
    if hit := blocked(proposal.rationale, vault.policy()):
        proposal.rationale = ""
        raise Invalid(f"A guardrail blocks its rationale, which holds {hit.what}.")
    draft = errands.parse(errands.blank(errands.TICK, level, tainted_by), proposal.action, proposal.arguments)
    tool = draft.tool
    proposal.title, proposal.needs_approval = tool.title(), draft.verdict.answer == "ask"
    proposal.risk_level = "medium" if tool.goes_beyond(draft.errand) else _RISKS.get(tool.effect, "high")
    if tainted_by and tool.reaches_outside:
        proposal.risk_level = "high"
    return draft


def _foreseen_failure(draft: errands.Draft) -> str | None:
    if draft.verdict.answer == "deny":
        return draft.verdict.why
    try:
        errands.check(draft)
    except Refused as error:
        return str(error)
    return None


def _is_under_way(tool: Tool) -> bool:
    """Whether an equal action has a card, may have happened, or is on its way to a card or a result."""
    if cards.pending_for(tool, Mission.objects.exclude(status=Mission.Status.FINISHED)):
        return True
    in_doubt = cards.pending().filter(kind=Approval.Kind.OUTCOME_UNKNOWN).values_list("action", flat=True)
    moving = Mission.objects.filter(errand=True, status__in=(Mission.Status.QUEUED, Mission.Status.RUNNING))
    among = Q(pk__in=list(in_doubt)) | Q(mission__in=list(moving.values_list("pk", flat=True)))
    for action in Action.objects.filter(among, tool=tool.name, status__in=Action.OPEN):
        with suppress(ValidationError):
            if cards.identity(tool.model_validate(action.arguments)) == cards.identity(tool):
                return True
    return False
