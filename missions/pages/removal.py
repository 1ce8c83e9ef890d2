"""Says what goes and what stays, before a mission or a workspace is deleted."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.forms import Form
from missions.models.queries import get_mission
from missions.services import removal
from missions.workspace.service import find
from tenants.access import Request, needs
from tenants.models import Role


@needs(Role.OPERATOR, Role.OPERATOR)
def mission(request: Request, mission_id: str) -> HttpResponse:
    found, form = get_mission(mission_id), Form(request)
    if not form.posted:
        return form.render("missions/delete.html", {"mission": found, "removal": removal.of_mission(found)})
    deleted = form.attempt(partial(removal.delete_mission, request.actor, found))
    return _after(request, form, deleted, f"Deleted “{found.title}”.", "missions")


@needs(Role.OWNER, Role.OWNER)
def workspace(request: Request, workspace_id: str) -> HttpResponse:
    found, form = find(workspace_id), Form(request)
    if not form.posted:
        return form.render(
            "settings/delete_workspace.html", {"workspace": found, "removal": removal.of_workspace(found)}
        )
    deleted = form.attempt(partial(removal.delete_workspace, request.actor, found))
    return _after(request, form, deleted, f"Deleted the workspace {found.name}.", "workspaces")


def _after(request: Request, form: Form, deleted: bool, news: str, listing: str) -> HttpResponse:
    if not deleted:
        form.flash_errors()
        return redirect(request.path)
    messages.success(request, news)
    return redirect(listing)
