"""Asking the planner for goals."""

from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Any, Self

from django.template.defaultfilters import truncatechars
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from foundation.db import storable
from foundation.event_kinds import EventKind
from missions.brain import offline, prompts
from missions.brain.messages import Prompt, Unparsed, structured
from missions.brain.schemas import object_of
from missions.lifecycle.outcomes import end_goal
from missions.loop.agent import doom, escalation, review, scripts
from missions.loop.agent.asking import ask, brain_of, prompt_room
from missions.loop.agent.briefing import briefing
from missions.loop.agent.context import Conversation
from missions.loop.worker.endings import Finish, Pause
from missions.loop.worker.run import Run
from missions.models import Goal, Mission
from missions.models.values import Rung

Reason = Mission.Reason
PLAN_TRIES = 3
MAX_GOALS_IN_PLAN = 100
MAX_DOUBTS = 5


class PlannedGoal(BaseModel):
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    after: list[int] | None = None


class Plan(BaseModel):
    title: str | None = None
    doubts: list[str] | None = None  # None unless it is a review
    complete: bool = False
    goals: list[
        Annotated[PlannedGoal, BeforeValidator(lambda goal: {"title": goal} if isinstance(goal, str) else goal)]
    ] = Field([], max_length=MAX_GOALS_IN_PLAN)

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if self.complete == bool(self.goals):
            raise ValueError("Either `complete` is true and there are no goals, or it is false and there are some.")
        return self


def _schema(may_be_complete: bool, most_goals: int, **more: Any) -> dict[str, Any]:
    """Servers that enforce a schema then can't let a weak model call a mission complete before it has begun."""
    goal = object_of(title={"type": "string"}, after={"type": "array", "items": {"type": "integer"}, "maxItems": 10})
    goals = {"type": "array", "items": goal, "maxItems": most_goals}
    goes_on = object_of(complete={"type": "boolean", "enum": [False]}, goals=goals | {"minItems": 1}, **more)
    if not may_be_complete:
        return goes_on
    ends = object_of(complete={"type": "boolean", "enum": [True]}, goals=goals | {"maxItems": 0}, **more)
    return object_of(complete={"type": "boolean"}, goals=goals, **more) | {"anyOf": [ends, goes_on]}


def refill(run: Run) -> None:
    """No goal can run, so ask what comes next. After the last step this is asked once more, and nothing more runs."""
    mission, known = run.mission, list(run.goals)
    notes = len(mission.notes)
    plan = _next_plan(run, known)
    if plan is None:
        return
    at_cap = mission.steps >= mission.config.max_steps
    if not at_cap and _goes_in_circles(run, plan, known):
        return
    mission.plan_errors, mission.plan_advice, mission.notes_planned = [], "", notes
    not_started = run.open_goals
    named: dict[str, Any] = {}  # for the journal, which knows a mission only by its events
    if plan.title and not known:
        named["title"] = mission.name = _line(plan.title, 80)
    mission.reviewed = plan.complete and plan.doubts is not None
    mission.doubts = [_line(each, 400) for each in plan.doubts or () if each.strip()][:MAX_DOUBTS] * plan.complete
    if plan.complete:
        mission.phase, mission.checks_passed = Mission.Phase.CHECKING, 0
        if mission.config.enabled:
            who = "review" if mission.reviewed else "planner"
            run.record(EventKind.PLAN_COMPLETE, f"The {who} finds nothing left to do", **named)
            for doubt in mission.doubts:
                run.record(EventKind.REVIEW_DOUBTED, doubt)
            for goal in not_started:
                end_goal(run, goal, Goal.Status.SKIPPED, "It was no longer needed.")
        return
    mission.phase = Mission.Phase.WORKING
    if not_started:  # the new plan replaces them
        run.goals = [goal for goal in run.goals if goal not in not_started]
        run.at_next_commit(lambda: Goal.objects.filter(pk__in=[goal.pk for goal in not_started]).delete())
    add_goals(run, plan.goals, known, plan=max((goal.plan for goal in known), default=0) + 1)
    proposed = "; ".join(goal.title for goal in plan.goals)[:2000]
    run.record(EventKind.PLAN_PROPOSED, proposed, goals=len(plan.goals), **named)
    if at_cap:
        raise at_step_cap(run)


def _line(text: str, most: int) -> str:
    return truncatechars(" ".join(storable(text).split()), most)


def at_step_cap(run: Run) -> Finish:
    cap = run.mission.config.max_steps
    return Finish(Reason.MAX_STEPS, f"Stopped at its limit of {cap} step{'s' * (cap != 1)}, with more to do")


def add_goals(run: Run, planned: Sequence[PlannedGoal], known: Sequence[Goal], **fields: Any) -> None:
    first = max((goal.number for goal in known), default=0) + 1
    for place, each in enumerate(planned):
        # Places that make no sense give the safe order: after the one before.
        sensible = each.after is not None and all(0 <= earlier < place for earlier in each.after)
        places = each.after or [] if sensible else range(place)[-1:]
        after = sorted({first + earlier for earlier in places})
        goal = Goal(mission_id=run.mission.id, number=first + place, title=storable(each.title), after=after, **fields)
        run.goals.append(goal)
        run.stage(goal)


def _next_plan(run: Run, known: Sequence[Goal]) -> Plan | None:
    if not run.mission.config.enabled:
        return _without_planner(run.mission, known)
    if proposer := scripts.script_of(run).propose:
        titles = scripts.propose(run, proposer, known)[:MAX_GOALS_IN_PLAN]
        return Plan(complete=not titles, goals=[PlannedGoal.model_construct(title=title) for title in titles])
    return _propose(run, known)


def titles_from_model(run: Run) -> list[str]:
    """For a script's proposer that builds on the model's."""
    while (plan := _propose(run, run.goals)) is None:
        pass  # `_propose` pauses the mission after a few tries
    return [goal.title for goal in plan.goals]


def _without_planner(mission: Mission, known: Sequence[Goal]) -> Plan:
    """The text is the one goal, and each follow-up another."""
    if not known:
        return Plan(goals=[PlannedGoal.model_construct(title=mission.text)])
    unheard = mission.notes[max(mission.notes_planned, *(goal.notes_seen for goal in known)) :]
    if unheard and mission.steps < mission.config.max_steps:
        return Plan(goals=[PlannedGoal.model_construct(title="\n".join(unheard))])
    return Plan(complete=True)


def _propose(run: Run, known: Sequence[Goal]) -> Plan | None:
    mission = run.mission
    steps_left = max(mission.config.max_steps - mission.steps, 0)
    room, started = prompt_room(run), [goal.title for goal in known if goal.status != Goal.Status.QUEUED]
    reviews = bool(started) and not brain_of(run).offline
    request = prompts.render(
        "plan_request",
        briefing=briefing(run, room),
        record=review.record_of(run, room) if reviews else "",
        not_started=run.open_goals,
        steps_left=steps_left,
        advice=mission.plan_advice,
        errors=mission.plan_errors[-1:],
    )
    doubts = {"type": "array", "items": {"type": "string"}, "maxItems": MAX_DOUBTS}
    more = {"doubts": doubts} if reviews else {} if known else {"title": {"type": "string"}}
    schema = _schema(bool(started), min(steps_left or 5, MAX_GOALS_IN_PLAN), **more)
    reply = ask(run, _prompt(run, request, schema, started))
    try:
        plan = structured(reply, Plan)
        plan.doubts = plan.doubts or [] if reviews else None
        return plan
    except Unparsed as error:
        mission.plan_errors = [*mission.plan_errors, storable(str(error))]
        run.record(
            EventKind.PLAN_REJECTED, f"The plan could not be read. {mission.plan_errors[-1]}", reply=reply.text[:2000]
        )
        if len(mission.plan_errors) >= PLAN_TRIES:
            why = f"The model gave no usable plan in {PLAN_TRIES} tries. {mission.plan_errors[-1]}"
            raise Pause(Reason.BRAIN_ERROR, why, [f"Its last reply: {reply.text[:2000]}"]) from None
        return None


def _prompt(run: Run, request: str, schema: dict[str, Any], started: Sequence[str] = ()) -> Prompt:
    instructions = prompts.render(
        "plan",
        tools=", ".join(spec.name for spec in run.tools.specs),
        is_first="title" in schema["properties"],
        reviews="doubts" in schema["properties"],
    )
    messages = [prompts.system(instructions), prompts.user(request)]
    recipe = brain_of(run).script or offline
    return Prompt("plan", messages, schema, offline=lambda: recipe.plan(run.mission.text, started))


def _goes_in_circles(run: Run, plan: Plan, known: Sequence[Goal]) -> bool:
    mission = run.mission
    earlier = [[goal.title for goal in goals] for number, goals in groupby(known, lambda goal: goal.plan) if number]
    # The first offer of a goal is no repeat.
    loop = doom.same_goals([goal.title for goal in plan.goals], earlier, mission.config.doom_loop_threshold + 1)
    if loop is None:
        escalation.calm(mission, "plans")
        return False
    run.record(EventKind.LOOP_DETECTED, loop.summary, loop=loop.kind, evidence=loop.evidence)
    rung = escalation.climb(run, "plans")
    mission.plan_advice = prompts.render("same_goals", loop=loop, from_scratch=rung >= Rung.NEW_PLAN)
    if rung == Rung.PERSON:
        raise Pause(Reason.DOOM_LOOP, loop.summary, loop.evidence)
    return True


def rethink(run: Run, conversation: Conversation) -> None:
    """A goal that is stuck starts afresh, on an approach from a planner that has not been stuck with it."""
    goal = conversation.goal
    request = prompts.render("rethink", briefing=briefing(run, prompt_room(run)), goal=goal)
    reply = ask(run, _prompt(run, request, _schema(may_be_complete=False, most_goals=5)), goal)
    try:
        steps = [storable(step.title) for step in structured(reply, Plan).goals]
    except Unparsed:
        steps = []
    goal.advice, goal.stuck_on = prompts.render("new_approach", trouble=goal.stuck_on, steps=steps), ""
    conversation.start_afresh()
    run.record(EventKind.GOAL_REPLANNED, "; ".join(steps)[:2000] or "Starting afresh, to find another way", goal)
