"""Ending a goal or a mission, on evidence."""

import re
from collections.abc import Sequence
from dataclasses import replace

from foundation.event_kinds import EventKind
from missions.brain import prompts
from missions.lifecycle.outcomes import end_goal
from missions.loop.agent import checks, escalation, planning, scripts
from missions.loop.agent.claims import caveats, contradiction, failed_runs
from missions.loop.agent.context import Conversation
from missions.loop.worker.endings import Finish, Pause
from missions.loop.worker.run import Run
from missions.models import Action, Goal, Mission
from missions.models.values import Claim, Rung
from missions.services import account
from missions.tools.registry import Effect

Reason = Mission.Reason
_NOT_YET = re.compile(r"(?i)(?:\b(?:not|never|cannot|until|when|once|if|before|will|would)\b|n['’]t|['’]ll)[^.!?:\n]*$")


def promised(text: str, promise: str | None) -> str | None:
    """The reply without the tag, if it ends by making the promise. Quoting the tag, or talking of it, is not that."""
    match = re.search(r"<promise>\s*([^<]*?)\s*</promise>$", text[-5000:]) if promise else None
    if not match or match[1].split() != (promise or "").split():
        return None
    before = text.removesuffix(match[0])
    line = before.rpartition("\n")[2][-300:]
    quoted = before.count("```") % 2 or line.endswith(("`", '"', "'", "“", "‘")) or line.lstrip().startswith(">")
    return None if quoted or _NOT_YET.search(line) else before.strip() or match[1]


def judge_claim(run: Run, conversation: Conversation, claim: Claim) -> None:
    """One step towards accepting how the model says that the goal ended. Each check's result is kept as it comes."""
    goal = conversation.goal
    hooks = run.mission.config.hooks("goal")
    run.stage(goal)
    if claim.status == "failed":
        goal.headline, goal.news = claim.headline, claim.news
        end_goal(run, goal, Goal.Status.FAILED, claim.summary, run.open_goals)
    elif claim.status == "done" and not claim.checks_passed and (objection := _objection(run, conversation, claim)):
        _contradict(run, conversation, objection)
    elif claim.status == "done" and not goal.told_of_failed_run and (failed := failed_runs(_actions_of(conversation))):
        goal.claim, goal.told_of_failed_run = None, True
        run.record(EventKind.CLAIM_CONTRADICTED, f"Its last run of this failed: {failed[0].target[:200]}", goal)
        conversation.say(prompts.render("failed_run", command=failed[0].target[:500]))
    elif claim.checks_passed < len(hooks):
        if failure := checks.check(run, hooks[claim.checks_passed], goal, claim.summary, claim.files):
            _send_back(run, conversation, failure)
        else:
            goal.claim = replace(claim, checks_passed=claim.checks_passed + 1)
            run.stage(goal)
    elif not goal.plan and run.mission.phase == Mission.Phase.CHECKING and run.open_goals == [goal]:
        _judge_repair(run, conversation, claim, claim.checks_passed - len(hooks))
    else:
        _accept(run, conversation, claim, verified=bool(hooks))


def _accept(run: Run, conversation: Conversation, claim: Claim, *, verified: bool, wanting: Sequence[str] = ()) -> None:
    goal = conversation.goal
    goal.verified, goal.headline, goal.news = verified, claim.headline, claim.news
    goal.files = [run.mission.workspace.folder.clean(path) for path in claim.files]
    goal.caveats = [*caveats(_actions_of(conversation)), *wanting]
    escalation.calm(run.mission, "loop", "goal_check")
    end_goal(run, goal, Goal.Status(claim.status), claim.summary)


def _judge_repair(run: Run, conversation: Conversation, claim: Claim, passed: int) -> None:
    """The mission's checks run before a goal that repairs one ends, so that its ending says whether it did."""
    goal, hooks = conversation.goal, _mission_hooks(run)
    if passed >= len(hooks):
        run.mission.checks_passed = passed
        _accept(run, conversation, claim, verified=bool(hooks), wanting=_tests_changed_in(run, conversation))
    elif failure := _check_mission(run, hooks[passed], claim):
        goal.repair_failed = goal.repairs_check is None or goal.repairs_check >= passed
        wanting = [f"Did not pass afterwards: {failure.check[:300].rstrip('.')}."] * goal.repair_failed
        _accept(run, conversation, claim, verified=False, wanting=wanting)
        _repair(run, failure, passed, list(run.goals))
    else:
        goal.claim = replace(claim, checks_passed=claim.checks_passed + 1)
        run.stage(goal)


def _tests_changed_in(run: Run, conversation: Conversation) -> list[str]:
    """A repair comes after the review, so no model has seen whether it only bent the tests."""
    own = {path for action in _actions_of(conversation) for path in action.changed_paths}
    changed = [path for path in account.net_change(run.mission).tests_changed if path in own]
    return [f"To make a check pass, it changed tests: {', '.join(changed[:5])}."] * bool(changed)


def _mission_hooks(run: Run) -> list[checks.AnyHook]:
    return [*run.mission.config.hooks("mission"), *scripts.script_of(run).hooks]


def _check_mission(run: Run, hook: checks.AnyHook, claim: Claim | None = None) -> checks.Failure | None:
    """`claim` stands for the goal that is still open."""
    lines, files = [], []
    for goal in run.goals:
        if claim and goal.status in Goal.OPEN:
            lines.append(f"{goal.title} ({claim.status}): {claim.summary}")
            files += claim.files
        else:
            lines.append(f"{goal.title} ({goal.status}): {goal.account}")
            files += goal.files
    return checks.check(run, hook, None, "\n".join(lines), files)


def _objection(run: Run, conversation: Conversation, claim: Claim) -> str | None:
    return contradiction(claim, _actions_of(conversation), run.mission.workspace.folder)


def _actions_of(conversation: Conversation) -> list[Action]:
    """Without the reads that are out of view: no claim rests on those, and a long goal has many."""
    goal = conversation.goal
    in_view = [action for turn in conversation.turns for action in turn.actions]
    if not goal.first_message:
        return in_view
    set_aside = Action.objects.filter(goal=goal, message_number__lt=goal.first_message).exclude(effect=Effect.READ)
    return [*set_aside.order_by("number").defer("arguments"), *in_view]


def _contradict(run: Run, conversation: Conversation, objection: str) -> None:
    goal = conversation.goal
    run.record(EventKind.CLAIM_CONTRADICTED, objection, goal)
    if goal.contradicted:
        result = f"The model said that it was done, but the record says otherwise. It was told: {objection}"
        end_goal(run, goal, Goal.Status.FAILED, result, run.open_goals)
    else:
        goal.claim, goal.contradicted = None, True
        conversation.say(prompts.render("contradicted", objection=objection))


def _send_back(run: Run, conversation: Conversation, failure: checks.Failure) -> None:
    goal = conversation.goal
    goal.claim, goal.advice = None, _advice(failure)
    run.stage(goal)
    # The ladder for checks watches these tries, so the one for loops need not.
    goal.unwatched_for = run.mission.config.doom_loop_threshold
    rung = escalation.climb(run, "goal_check", goal, failure.symptom)
    if rung == Rung.NEW_PLAN:
        goal.stuck_on = goal.advice
    elif run.mission.config.clear_context:
        conversation.start_afresh()
    else:
        conversation.say(f"{goal.advice}\n\nYour goal is still: {goal.title}")
    if rung == Rung.PERSON:
        raise _pause_for_advice(failure)


def _advice(failure: checks.Failure) -> str:
    return prompts.render("check_failed", check=failure.check, output=prompts.shorten(failure.output, 6000))


def _pause_for_advice(failure: checks.Failure) -> Pause:
    return Pause(Reason.DOOM_LOOP, f"It can't get this check to pass: {failure.check}", [failure.output[-4000:]])


def conclude(run: Run) -> None:
    """The planner calls the mission complete. One step towards seeing whether it is."""
    mission, goals = run.mission, list(run.goals)
    hooks, passed = _mission_hooks(run), mission.checks_passed
    succeeded = [goal for goal in goals if goal.status in Goal.SUCCEEDED]
    if run.open_goals:
        raise planning.at_step_cap(run)
    if passed < len(hooks):
        if failure := _check_mission(run, hooks[passed]):
            _repair(run, failure, passed, goals)
        else:
            mission.checks_passed = passed + 1
    elif not succeeded:
        why = next((goal.result for goal in goals if goal.status == Goal.Status.FAILED), "The planner proposed none.")
        raise Finish(Reason.FAILED, f"No goal succeeded. {why[:300]}", event_data={"through_goals": True})
    else:
        raise _completed(run, goals, verified=bool(hooks))


def _completed(run: Run, goals: list[Goal], *, verified: bool) -> Finish:
    mission, last = run.mission, goals[-1]
    mission.verified = verified
    # The mission's checks vouch for a goal only if it was all the work, or was there to make them pass.
    if verified and last.status in Goal.SUCCEEDED and (len(goals) == 1 or not last.plan):
        last.verified = True
        run.stage(last)
    # What a follow-up has dealt with is no longer held against the mission.
    failed = sum(goal.status == Goal.Status.FAILED and not goal.handed_over for goal in goals)
    clauses = [f"with {failed} failed goal{'s' * (failed != 1)}"] if failed else []
    caveat = ", ".join(clauses)
    if wanting := account.shortfalls(mission, goals):
        count = "a caveat" if len(wanting) == 1 else f"{len(wanting)} caveats"
        clauses.append(f"{'and with' if clauses else 'with'} {count}. {wanting[-1]}")
        caveat = f"{caveat}, {clauses[-1]}" if caveat else wanting[-1] if len(wanting) == 1 else clauses[-1]
    return Finish(Reason.COMPLETED, ", ".join(["Completed", *clauses]), caveat=caveat)


def _repair(run: Run, failure: checks.Failure, place: int, goals: list[Goal]) -> None:
    """`place` is that of the failed check among the mission's."""
    mission = run.mission
    mission.checks_passed, mission.reviewed, mission.doubts = 0, False, []
    at_cap = mission.steps >= mission.config.max_steps
    rung = Rung.NUDGE if at_cap else escalation.climb(run, "mission_check", symptom=failure.symptom)
    if rung == Rung.NEW_PLAN and mission.config.enabled:
        mission.phase = Mission.Phase.WORKING
        mission.plan_advice = f"{_advice(failure)}\nRepairs have not helped. Plan another way."
        return
    repair = planning.PlannedGoal(title=f"Make this check pass: {failure.check}"[:2000])
    advice = _advice(failure)
    planning.add_goals(
        run, [repair], goals, repairs_check=place, advice=advice, stuck_on=advice if rung == Rung.NEW_PLAN else ""
    )
    if rung == Rung.PERSON:
        raise _pause_for_advice(failure)
