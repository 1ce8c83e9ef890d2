"""A mission's files: listed, added and zipped."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from foundation.errors import Invalid
from foundation.forms import Form
from missions.models import Mission
from missions.models.queries import get_mission
from missions.services import files
from missions.workspace.files import ancestors, path_parts
from tenants.access import Request

FILES_SHOWN = 200


def index(request: Request, mission_id: str) -> HttpResponse:
    mission, form = get_mission(mission_id), Form(request)
    with files.refusing():
        folder = "/".join(path_parts(request.GET.get("folder", "")))
    if form.posted and form.attempt(partial(_upload, request, mission, folder)):
        messages.success(request, f"Added {', '.join(form.result)}"[:300])
        return redirect(address_of(mission, folder))
    words, cursor = request.GET.get("q", "").strip(), request.GET.get("cursor", "")
    if words:
        found = files.listing(mission, cursor, FILES_SHOWN, folder, words)
    else:
        found = files.contents(mission, folder, cursor, FILES_SHOWN)
    context = {"mission": mission, "found": found, "folder": folder, "words": words, "crumbs": crumbs(mission, folder)}
    return form.render("missions/files.html", context | {"within": f"{len(folder) + bool(folder)}:"})


def address_of(mission: Mission, folder: str) -> str:
    return reverse("mission-files", args=[mission.id], query={"folder": folder} if folder else None)


def crumbs(mission: Mission, folder: str) -> list[tuple[str, str]]:
    """The name and the address of each folder on the way to one."""
    paths = ["", *ancestors(folder), folder] if folder else [""]
    return [(path.rpartition("/")[2] or "All files", address_of(mission, path)) for path in paths]


def _upload(request: Request, mission: Mission, folder: str) -> list[str]:
    if not (uploads := request.FILES.getlist("path")):
        raise Invalid("Choose a file first.", field="path")
    add = partial(files.upload, request.actor, mission, replace=False)
    return [add(f"./{folder}/{each.name}", files.whole(each.chunks(), each.size or 0)) for each in uploads]


def download_zip(request: Request, mission_id: str) -> StreamingHttpResponse:
    return files.download_zip(get_mission(mission_id), request.GET.get("folder", ""))
