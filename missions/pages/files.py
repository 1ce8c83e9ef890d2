"""A mission's files: listed, added, previewed and downloaded. None is ever served as active content."""

import csv
import io
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

from django.contrib import messages
from django.http import FileResponse, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from foundation.errors import Invalid, NotFound
from foundation.forms import Form
from foundation.guardrails import mask
from missions.models import Mission
from missions.models.queries import get_mission
from missions.services import files
from missions.tools.documents import is_document
from missions.tools.plain_text import Unreadable, decode
from missions.workspace.files import ancestors, path_parts
from tenants import vault
from tenants.access import Request

FILES_SHOWN = 200
MAX_PREVIEW_BYTES = 5 * 2**20
CHARACTERS_SHOWN = 100_000
ROWS_SHOWN, COLUMNS_SHOWN = 200, 50
# No SVG: it can hold script.
IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}


def index(request: Request, mission_id: str) -> HttpResponse:
    mission, form = get_mission(mission_id), Form(request)
    with files.refusing():
        folder = "/".join(path_parts(request.GET.get("folder", "")))
    if form.posted and form.attempt(partial(_upload, request, mission, folder)):
        messages.success(request, f"Added {', '.join(form.result)}"[:300])
        return redirect(_address_of(mission, folder))
    words, cursor = request.GET.get("q", "").strip(), request.GET.get("cursor", "")
    if words:
        found = files.listing(mission, cursor, FILES_SHOWN, folder, words)
    else:
        found = files.contents(mission, folder, cursor, FILES_SHOWN)
    context = {"mission": mission, "found": found, "folder": folder, "words": words, "crumbs": _crumbs(mission, folder)}
    return form.render("missions/files.html", context | {"within": f"{len(folder) + bool(folder)}:"})


def _address_of(mission: Mission, folder: str) -> str:
    return reverse("mission-files", args=[mission.id], query={"folder": folder} if folder else None)


def _crumbs(mission: Mission, folder: str) -> list[tuple[str, str]]:
    """The name and the address of each folder on the way to one."""
    paths = ["", *ancestors(folder), folder] if folder else [""]
    return [(path.rpartition("/")[2] or "All files", _address_of(mission, path)) for path in paths]


def _upload(request: Request, mission: Mission, folder: str) -> list[str]:
    if not (uploads := request.FILES.getlist("path")):
        raise Invalid("Choose a file first.", field="path")
    add = partial(files.upload, request.actor, mission, replace=False)
    return [add(f"./{folder}/{each.name}", files.whole(each.chunks(), each.size or 0)) for each in uploads]


def preview(request: Request, mission_id: str, path: str) -> HttpResponse:
    mission, suffix = get_mission(mission_id), PurePosixPath(path).suffix.lower()
    if path.endswith("/"):  # as a command's many ignored files are named
        return redirect(_address_of(mission, path.rstrip("/")))
    with files.open_file(mission, path) as file:
        content, size = file.read(MAX_PREVIEW_BYTES), file.seek(0, io.SEEK_END)
    context = {"mission": mission, "path": path, "size": size, "too_large": size > MAX_PREVIEW_BYTES}
    context["crumbs"] = _crumbs(mission, path.rpartition("/")[0])
    if suffix in IMAGES:
        context["kind"] = "image"
    elif size <= MAX_PREVIEW_BYTES and not is_document("", content):  # without its name, mail is text
        with suppress(Unreadable):
            context |= _shown(decode(content).text, suffix)
    return render(request, "missions/file.html", context)


def _shown(text: str, suffix: str) -> dict[str, object]:
    text, hits = mask(text, vault.policy())  # before it is cut: half a secret would not be recognised
    start = text[:CHARACTERS_SHOWN]
    shown = {"kind": "text", "text": start, "cut": len(start) < len(text), "masked": [hit.what for hit in hits]}
    if suffix in (".md", ".markdown"):
        return shown | {"kind": "markdown"}
    if suffix in (".csv", ".tsv"):
        with suppress(csv.Error):
            delimiter = max(",;\t", key=start.partition("\n")[0].count)
            rows = list(islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter), ROWS_SHOWN + 1))
            cut = shown["cut"] or len(rows) > ROWS_SHOWN or any(len(row) > COLUMNS_SHOWN for row in rows)
            return shown | {"kind": "table", "rows": [row[:COLUMNS_SHOWN] for row in rows[:ROWS_SHOWN]], "cut": cut}
    return shown


def download(request: Request, mission_id: str, path: str) -> FileResponse:
    return files.download(get_mission(mission_id), path)


def image(request: Request, mission_id: str, path: str) -> FileResponse:
    if not (content_type := IMAGES.get(PurePosixPath(path).suffix.lower())):
        raise NotFound("This file is not shown as an image.")
    response = files.download(get_mission(mission_id), path)
    response["Content-Type"] = content_type
    return response


def download_zip(request: Request, mission_id: str) -> StreamingHttpResponse:
    return files.download_zip(get_mission(mission_id), request.GET.get("folder", ""))
