"""What every prompt of a mission says about it: its text and checks, the date, its messages, results and files."""

from contextlib import suppress

from django.db.models import QuerySet
from django.utils import timezone

from missions import taint
from missions.brain import prompts
from missions.loop.worker.run import Run
from missions.models import Action, Goal
from missions.tools.finding import listing
from missions.workspace.files import WorkspaceError
from missions.workspace.models import Workspace
from tenants.prepared import prepared
from tenants.scoping import current_tenant

GOALS_SHOWN = 25
FILES_SHOWN = 40
ANSWERS_SHOWN = 10
_STATES = {
    Goal.Status.DONE: "done",
    Goal.Status.ANSWERED: "answered, unchecked",
    Goal.Status.FAILED: "FAILED",
    Goal.Status.STOPPED: "stopped before it ended",
    Goal.Status.SKIPPED: "skipped",
}


def catch_taint(run: Run) -> None:
    """Reading a workspace that outside content has reached flags the reader."""
    mission = run.mission
    if mission.workspace.name or mission.workspace.host_folder:
        mission.tainted_by = taint.joined(mission.tainted_by, *_taint_of(mission.workspace_id))


@prepared
def _taint_of(workspace_id: str) -> QuerySet[Workspace, str]:
    return Workspace.objects.filter(pk=workspace_id).values_list("tainted_by", flat=True)


@prepared
def _last_answers(mission_id: str) -> QuerySet[Action]:
    answered = Action.objects.filter(mission=mission_id, tool="ask_human", status=Action.Status.DONE)
    return answered.order_by("-number")[:ANSWERS_SHOWN]


def briefing(run: Run, room: int) -> str:
    mission, zone = run.mission, current_tenant().zone
    ended = [goal for goal in run.goals if goal.status in _STATES]
    shown = ended[-GOALS_SHOWN:]
    each = max(200, min(4000, room // 4 // max(len(shown), 1)))
    files = ""
    with suppress(WorkspaceError):
        files = listing(run.tools.context, "", FILES_SHOWN)
    if files:
        mission.has_read = True
        catch_taint(run)
    answered = reversed(_last_answers(mission.id))
    return prompts.render(
        "briefing",
        mission=mission,
        now=f"{timezone.now().astimezone(zone):%A %-d %B %Y, %H:%M} ({zone.key})",
        files_last=mission.workspace.name or mission.workspace.host_folder,
        checks=[(hook.in_words, hook.when) for hook in mission.config.verification_hooks],
        last_run=prompts.shorten(mission.last_run, room // 5),
        notes=prompts.shorten("\n".join(f"- {note}" for note in mission.notes), room // 6),
        answers=[prompts.shorten(f"{a.arguments.get('question')} {a.result}", each) for a in answered],
        left_out=len(ended) - len(shown),
        results=[
            (goal.title, _STATES[Goal.Status(goal.status)], prompts.shorten(goal.account, each)) for goal in shown
        ],
        files=prompts.shorten(files, room // 10),
    )
