"""The ladder that a mission climbs while the same trouble goes on."""

from foundation.errors import Refused
from foundation.event_kinds import EventKind
from missions.brain.choice import current_brain
from missions.loop.agent.scripts import script_of
from missions.loop.worker.run import Run
from missions.models import Goal, Mission
from missions.models.values import Escalation, Rung, Trouble

_STEPS = {
    Rung.NUDGE: "Told the agent what is going wrong",
    Rung.NEW_PLAN: "Asked for a new plan",
    Rung.STRONGER_MODEL: "Switched to the stronger model",
    Rung.PERSON: "Asked a person",
}


def climb(run: Run, trouble: Trouble, goal: Goal | None = None, symptom: str = "") -> Rung:
    """The rung to act on. A symptom that differs from the last is progress, and climbs no higher."""
    mission = run.mission
    reached, last_symptom = mission.trouble.get(trouble, Escalation(Rung.NONE, symptom))
    if not mission.config.auto_escalate:
        rung = Rung.PERSON
    elif symptom != last_symptom:
        mission.trouble = mission.trouble | {trouble: Escalation(reached, symptom)}
        return Rung.NUDGE
    else:
        rung = Rung(min(reached + 1, Rung.PERSON))
    if rung == Rung.STRONGER_MODEL and not _has_stronger_model(run):
        rung = Rung.PERSON
    mission.trouble = mission.trouble | {trouble: Escalation(rung, symptom)}
    run.record(EventKind.MISSION_ESCALATED, _STEPS[rung], goal, rung=rung.name.lower(), trouble=trouble)
    return rung


def _has_stronger_model(run: Run) -> bool:
    try:
        return not (run.mission.offline or script_of(run).execute) and current_brain().has_stronger_model
    except Refused:
        return False


def calm(mission: Mission, *troubles: Trouble) -> None:
    mission.trouble = {name: reached for name, reached in mission.trouble.items() if name not in troubles}


def wants_stronger_model(mission: Mission) -> bool:
    return any(reached == Rung.STRONGER_MODEL for reached, _ in mission.trouble.values())
