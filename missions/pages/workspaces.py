from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.forms import Form
from foundation.paging import PageQuery, page_of
from foundation.values import parse
from missions.workspace import service
from missions.workspace.service import HostWorkspace
from tenants.access import Request, needs
from tenants.models import Role


@needs(Role.VIEWER, "administrator")
def workspaces(request: Request) -> HttpResponse:
    query = parse(PageQuery, {"cursor": request.GET.get("cursor")})
    lasting, cursor = page_of(service.lasting(), query, "name")
    form = Form(request, next((vars(each) for each in lasting if each.name == request.GET.get("edit")), None))
    is_edit = form.typed.get("name") == request.GET.get("edit")
    if form.submit(HostWorkspace, partial(service.register if is_edit else service.create, request.actor)):
        messages.success(request, f"Saved the workspace {form.result.name}.")
        return redirect(request.path)
    return form.render("settings/workspaces.html", {"workspaces": lasting, "cursor": cursor})
