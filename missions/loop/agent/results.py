"""What a tool gave back becomes the action's result: masked, traced to its source, and watched for loops."""

from datetime import timedelta

from django.utils import timezone

from foundation.db import storable
from foundation.event_kinds import EventKind
from foundation.guardrails import blocked, mask
from missions import taint
from missions.brain import prompts
from missions.lifecycle.outcomes import close_action
from missions.loop.agent import doom, waiting
from missions.loop.agent.briefing import catch_taint
from missions.loop.agent.context import Conversation
from missions.loop.worker.run import Run
from missions.models import Action, Goal, Picture
from missions.models.values import Claim
from missions.services.launch import note_hits
from missions.tools import urls
from missions.tools.registry import INWARD, Outcome, Question, Result, Sleep
from tenants import vault

Status = Action.Status
MAX_RESULT_BYTES = 4 * 2**20


def take(run: Run, conversation: Conversation, action: Action, outcome: Outcome) -> None:
    goal = conversation.goal
    match outcome:
        case Question(text):
            waiting.ask_question(run, goal, action, text)
        case Sleep(seconds):
            goal.status, goal.wake_at = Goal.Status.WAITING, timezone.now() + timedelta(seconds=seconds)
            record(run, conversation, action, Result(f"Waited {seconds:g} seconds."))
        case Claim():
            goal.claim = outcome
            record(run, conversation, action, Result("Received. It is being checked."))
        case _:
            record(run, conversation, action, Result(outcome) if isinstance(outcome, str) else outcome)


def record(run: Run, conversation: Conversation, action: Action, result: Result) -> None:
    mission, policy = run.mission, vault.policy()
    context = run.tools.context
    text = prompts.shorten(context.masked(storable(result.text)), MAX_RESULT_BYTES)
    note_hits(run, list(dict.fromkeys(context.hits)), f"the result of {action.tool}")
    context.hits = []
    if hit := blocked(text, policy):
        # Only withheld: text from outside must not be able to end a mission.
        run.record(
            EventKind.GUARDRAIL_BLOCKED, f"Withheld a result that holds {hit.what}", action.goal_id, matched=hit.what
        )
        text = "A guardrail withheld this result, because it holds a blocked phrase."
    if action.effect in INWARD:
        catch_taint(run)  # only now, since another mission may have written there while this one read
    if result.outside:
        action.outside = mask(storable(result.outside), policy)[0]
        mission.tainted_by = taint.joined(mission.tainted_by, action.outside)
    if result.image:
        picture = Picture(mission_id=mission.id, **vars(result.image))
        action.picture_id, action.image = picture.id, result.image
        run.stage(picture)
    action.links, action.exit_code = urls.keys(result.links), result.exit_code
    mission.crashes = 0
    action.fingerprint = conversation.remember(doom.Exchange(action.tool, action.arguments, text, result.failed))
    close_action(run, action, Status.FAILED if result.failed else Status.DONE, text, result.advice)
