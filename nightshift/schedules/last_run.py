"""What a run is told about the runs before it."""

from missions import taint
from missions.brain import prompts
from missions.models import Goal, Mission
from nightshift.schedules.models import Schedule, Slot

RUNS_SEARCHED = 30
GOALS_SHOWN = 10
BYTES_EACH = 4000


def hand_over(schedule: Schedule, mission: Mission) -> None:
    """The last run and, if that achieved nothing, the last that did. Their taint comes with their words."""
    slots = Slot.objects.filter(schedule=schedule).exclude(mission_id="").order_by("-number")
    recent = list(slots.values_list("mission_id", flat=True)[:RUNS_SEARCHED])
    fruitful = set(Goal.objects.filter(mission__in=recent, status__in=Goal.SUCCEEDED).values_list("mission", flat=True))
    shown = [schedule.last_mission_id, *[each for each in recent if each in fruitful][:1]]
    runs = list(Mission.objects.filter(pk__in=shown).order_by("-pk"))
    if not runs:
        return
    text = prompts.render("last_run", runs=[(run, _results(run)) for run in runs])
    source = taint.joined(*(run.tainted_by for run in runs))
    mission.last_run, mission.tainted_by, mission.has_read = prompts.outside(text, source), source, True


def _results(run: Mission) -> list[tuple[Goal, str]]:
    ended = Goal.objects.filter(mission=run, status__in=(*Goal.SUCCEEDED, Goal.Status.FAILED)).defer("brief")
    return [(goal, prompts.shorten(goal.account, BYTES_EACH)) for goal in ended.order_by("-number")[:GOALS_SHOWN]][::-1]
