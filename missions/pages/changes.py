"""What a mission changed, and undoing it."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.errors import Invalid
from foundation.forms import Form
from foundation.values import parse
from journal.models import Event
from missions.models import Action, Goal, Mission
from missions.models.queries import get_mission
from missions.services import undo
from tenants.access import Request

FILES_SHOWN = 100
ACTIONS_SHOWN = 100
OTHERS_NAMED = 5


def changes(request: Request, mission_id: str) -> HttpResponse:
    mission, form, selection = get_mission(mission_id), Form(request), _selection(request)
    if form.posted and _act(request, form, mission, selection):
        return redirect(request.get_full_path())
    changing = Action.objects.filter(mission=mission).exclude(changed_paths=[]).order_by("-number")
    actions = changing.values("id", "title", "goal_id", "goal__title")
    if selection.goal_id:
        actions = actions.filter(goal=selection.goal_id.replace("\0", ""))
    rewrites = Event.objects.filter(mission_id=mission.id, kind__startswith="changes.").order_by("-seq")
    context: dict[str, object] = {"mission": mission, "selection": selection, "last": rewrites.first()}
    context["others"] = undo.others_since(mission).only("text", "name").order_by("-pk")[:OTHERS_NAMED]
    if mission.config.track_changes:
        try:
            diff = undo.diff(mission, selection, FILES_SHOWN)
        except undo.Forgotten as forgotten:
            context["forgotten"] = str(forgotten)
        else:
            real, ignored = ([file for file in diff.files if file.ignored == kind] for kind in (False, True))
            context |= {"diff": diff, "files": real[:FILES_SHOWN], "file_count": len(real), "ignored": ignored}
            context["subject"] = _subject(selection)
    return form.render("missions/changes.html", context | {"actions": list(actions[:ACTIONS_SHOWN])[::-1]})


def _subject(selection: undo.Selection) -> str:
    if selection.goal_id:
        return Goal.objects.get(pk=selection.goal_id).title
    return Action.objects.get(pk=selection.action_id).title if selection.action_id else ""


def _act(request: Request, form: Form, mission: Mission, selection: undo.Selection) -> bool:
    who, doing = (request.actor, mission), form.typed.get("do", "")
    if doing == "branch":
        if form.submit(undo.Branch, partial(undo.apply_as_branch, *who)):
            messages.success(request, f"Applied as the branch {form.result}.")
        return not form.errors
    rewrites = {
        "undo": partial(undo.undo, *who, selection),
        "redo": partial(undo.redo, *who, selection),
        "restore": partial(undo.restore, *who),
        "unrestore": partial(undo.restore, *who, reverse=True),
    }
    if doing not in rewrites:
        raise Invalid("There is no such control.")
    return form.attempt(rewrites[doing])


def patch(request: Request, mission_id: str) -> HttpResponse:
    return undo.download_patch(get_mission(mission_id), _selection(request))


def _selection(request: Request) -> undo.Selection:
    return parse(undo.Selection, {name: request.GET.get(name) for name in undo.Selection.model_fields})
