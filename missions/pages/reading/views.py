"""The viewer's pages, and the images, frames and downloads that they ask for."""

from functools import partial

from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.clickjacking import xframe_options_sameorigin

from foundation import media
from foundation.errors import Invalid, NotFound
from foundation.guardrails import mask
from missions.models.queries import get_mission
from missions.pages.files import address_of, crumbs
from missions.pages.reading import showing
from missions.pages.reading.sources import Frozen, Live, Source
from missions.services import files
from missions.tools import documents, html_page
from missions.tools.plain_text import Unreadable
from tenants import vault
from tenants.access import Request

# No script, no origin and so no cookie, and nothing loaded but what the file itself holds.
SEALED = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'"
)


def live_page(request: Request, mission_id: str, path: str) -> HttpResponse:
    mission = get_mission(mission_id)
    if path.endswith("/"):  # as a command's many ignored files are named
        return redirect(address_of(mission, path.rstrip("/")))
    context = {"crumbs": crumbs(mission, path.rpartition("/")[0]), "not_frozen": "not-frozen" in request.GET}
    return render(request, "missions/file.html", context | _viewer(request, Live(mission), path))


def frozen_page(request: Request, mission_id: str, path: str) -> HttpResponse:
    source = Frozen(get_mission(mission_id))
    try:
        context = _viewer(request, source, path)
    except NotFound:
        return redirect(reverse(Live.page, args=[mission_id, path], query={"not-frozen": 1}))
    others = [each for each in source.handover.deliverables if each.path != path]
    return render(request, "missions/deliverable.html", context | {"handover": source.handover, "others": others})


def _viewer(request: Request, source: Source, path: str) -> dict[str, object]:
    as_text = request.GET.get("as") == "text"
    shown = showing.show(source, path, as_text)
    return {"mission": source.mission, "source": source, "path": path, "shown": shown, "as_text": as_text}


def download(request: Request, mission_id: str, path: str, kind: type[Source]) -> FileResponse:
    return files.as_download(kind(get_mission(mission_id)).open(path), path)


def image(request: Request, mission_id: str, path: str, kind: type[Source]) -> HttpResponse | FileResponse:
    """An image stays an attachment: a page can show it, but an SVG opened by its address is only saved."""
    source = kind(get_mission(mission_id))
    if page := request.GET.get("page"):
        return _pdf_page(source, path, page)
    if not (content_type := media.image_type(path)):
        raise NotFound("This file is not shown as an image.")
    response = files.as_download(source.open(path), path)
    response["Content-Type"], response["Content-Security-Policy"] = content_type, SEALED
    return response


def _pdf_page(source: Source, path: str, page: str) -> HttpResponse:
    content = _read(source, path, showing.MAX_DOCUMENT_BYTES)
    if content is None or not (page.isdecimal() and len(page) < 6):
        raise NotFound("There is no such page to show.")
    try:
        drawn = documents.page_image(content, int(page))
    except Unreadable as error:
        raise NotFound(str(error)) from None
    return HttpResponse(drawn.data, drawn.media_type)


@xframe_options_sameorigin
def frame(request: Request, mission_id: str, path: str, kind: type[Source]) -> HttpResponse:
    source = kind(get_mission(mission_id))
    if (content := _read(source, path, html_page.MAX_BYTES)) is None:
        raise NotFound("This file is missing, or too large to show.")
    try:
        text = mask(showing.text_of(content), vault.policy())[0]
        page = html_page.self_contained(text, path, partial(_read, source))
    except Unreadable as error:  # an error's usual page may not be framed
        page = format_html("<p>{} Download it to open it.</p>", error)
    return HttpResponse(page, headers={"Content-Security-Policy": SEALED, "X-DNS-Prefetch-Control": "off"})


def _read(source: Source, path: str, most: int) -> bytes | None:
    try:
        with source.open(path) as file:
            content = file.read(most + 1)
    except (NotFound, Invalid):
        return None
    return content if len(content) <= most else None
