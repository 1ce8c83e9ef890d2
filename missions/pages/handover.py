"""A handover's card: what it shows of the work, and its buttons."""

from dataclasses import dataclass
from functools import partial

from django import template
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from foundation.errors import Conflict, Invalid
from foundation.forms import Form, way_back
from missions.models import Handover, Mission
from missions.models.handovers import Deliverable
from missions.models.queries import get_mission
from missions.pages.reading.tags import is_image
from missions.services import handovers, undo
from tenants.access import Actor, Request

register = template.Library()

FILES_SHOWN, IMAGES_SHOWN, NAMES_SHOWN = 8, 4, 8
SHORT_DIFF_LINES = 40
_REMEDIES: dict[str, str] = {
    Mission.Reason.MAX_STEPS: "Give it more steps",
    Mission.Reason.DEADLINE: "Give it more time",
    Mission.Reason.BUDGET: "Raise the budget",
}


@dataclass(frozen=True)
class Shown:
    excerpt: bool
    images: list[str]
    files: list[Deliverable]
    change: bool
    patches: list[tuple[str, str]]
    other_files: list[str]
    says_why: bool  # it failed, and its summary is the cause
    remedy: str


@register.simple_tag
def shown_of(handover: Handover, whole: bool) -> Shown:
    """Work on what was there is shown as its diff, and new work as itself."""
    changed = handover.change.files
    is_change = any(file.status != "added" for file in changed) and not handover.schedule_id
    is_change |= bool(changed) and handover.mission.workspace.is_clone
    main = handover.deliverables[0].path if handover.deliverables else ""
    room, patches = SHORT_DIFF_LINES, {}
    for file in changed if is_change else ():
        lines = file.patch[file.patch.find("\n@@") + 1 :] if "\n@@" in file.patch else ""
        if lines and lines.count("\n") <= room:
            room, patches[file.path] = room - lines.count("\n"), lines
    return Shown(
        excerpt=bool(handover.excerpt) and main not in patches,
        images=[each.path for each in handover.deliverables if is_image(each.path)][:IMAGES_SHOWN],
        files=handover.deliverables if whole else handover.deliverables[:FILES_SHOWN],
        change=is_change,
        patches=list(patches.items()),
        other_files=[file.path for file in changed if file.path not in patches][:NAMES_SHOWN],
        says_why=handover.outcome == Mission.Reason.FAILED and bool(handover.summary),
        remedy=_REMEDIES.get(handover.outcome, ""),
    )


@require_POST
def act(request: Request, mission_id: str) -> HttpResponse:
    mission, form = get_mission(mission_id), Form(request)
    if form.attempt(partial(_do, request.actor, mission, form)):
        messages.success(request, form.result)
    form.flash_errors()
    return redirect(way_back(request, reverse("mission", args=[mission.id])))


def _do(actor: Actor, mission: Mission, form: Form) -> str:
    handover = handovers.require_latest(mission, form.typed.get("handover", ""))
    match form.typed.get("do"):
        case "accept":
            return f"{'Accepted' if handovers.accept(actor, mission).is_completed else 'Dismissed'} “{mission.title}”."
        case "branch":
            return f"It is the branch {handovers.take_branch(actor, handover)} of your repository."
        case "undo" if mission.undone:
            return "It has been undone already."
        case "redo":
            if mission.undone and (conflicts := undo.redo(actor, mission, undo.Selection()).conflicts):
                raise Conflict(f"Redone, but for what someone else has changed since: {', '.join(conflicts[:10])}.")
            return f"The changes of “{mission.title}” are back."
        case "undo":
            if conflicts := undo.undo(actor, mission, undo.Selection()).conflicts:
                raise Conflict(f"Undone, but for what someone else has changed since: {', '.join(conflicts[:10])}.")
            return f"Undid the changes of “{mission.title}”."
    raise Invalid("There is no such control.")
