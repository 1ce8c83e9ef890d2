from functools import partial

from django.http import FileResponse, HttpResponse, StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from foundation.paging import Page, PageQuery
from missions.models.queries import get_mission
from missions.services import files, undo
from tenants.access import OPERATOR, VIEWER, Request

router = Router(tags=["files"])

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_LEFT_OUT = "Folders that can be rebuilt, such as node_modules, whose files are not among these."


class FileOut(BaseModel):
    path: str
    size: int


class FileChangeOut(BaseModel, from_attributes=True):
    path: str
    status: str
    binary: bool
    added: int
    removed: int
    patch: str
    cut: bool
    counted: bool
    mixed: bool = Field(description="The diff also holds what someone else than the agent wrote.")
    ignored: bool = Field(description="Git ignores it. Such files come last, and only the first 100 are listed.")


class DiffOut(BaseModel, from_attributes=True):
    files: list[FileChangeOut]
    can_undo: bool
    can_redo: bool
    irreversible: list[str]
    ignored_count: int
    left_out: list[str] = Field(description=_LEFT_OUT)


class UndoneOut(BaseModel, from_attributes=True):
    changed: list[str]
    conflicts: list[str]
    irreversible: list[str]


class FileQuery(PageQuery):
    cursor: str | None = None
    folder: str = Field("", description="Only what is under this folder, which may be one that is left out otherwise.")
    q: str = Field("", description="Only paths that hold each of these words.")


class FilesOut(Page[FileOut]):
    left_out: list[str] = Field(description=_LEFT_OUT)


@router.get("/missions/{mission_id}/files", auth=VIEWER, response=FilesOut)
def list_files(request: Request, mission_id: str, query: Query[FileQuery]) -> FilesOut:
    found = files.listing(get_mission(mission_id), query.cursor or "", query.limit, query.folder, query.q)
    items = [FileOut(path=entry.path, size=entry.size) for entry in found.files]
    return FilesOut(items=items, next=found.next, left_out=found.left_out)


@router.get("/missions/{mission_id}/files/{path:path}", auth=VIEWER)
def read_file(request: Request, mission_id: str, path: str) -> FileResponse:
    return files.download(get_mission(mission_id), path)


@router.put(
    "/missions/{mission_id}/files/{path:path}",
    auth=OPERATOR,
    response=FileOut,
    openapi_extra={"requestBody": {"content": _BYTES}},
)
def write_file(request: Request, mission_id: str, path: str) -> FileOut:
    size = int(request.META.get("CONTENT_LENGTH") or 0)
    content = files.whole(iter(partial(request.read, 2**20), b""), size)
    return FileOut(path=files.upload(request.actor, get_mission(mission_id), path, content), size=size)


@router.get("/missions/{mission_id}/zip", auth=VIEWER)
def download_zip(request: Request, mission_id: str, folder: str = "") -> StreamingHttpResponse:
    return files.download_zip(get_mission(mission_id), folder)


@router.get("/missions/{mission_id}/diff", auth=VIEWER, response=DiffOut)
def read_diff(request: Request, mission_id: str, selection: Query[undo.Selection]) -> DiffOut:
    return DiffOut.model_validate(undo.diff(get_mission(mission_id), selection))


@router.get("/missions/{mission_id}/patch", auth=VIEWER)
def download_patch(request: Request, mission_id: str, selection: Query[undo.Selection]) -> HttpResponse:
    return undo.download_patch(get_mission(mission_id), selection)


@router.post("/missions/{mission_id}/undo", auth=OPERATOR, response=UndoneOut)
def undo_changes(
    request: Request, mission_id: str, in_url: Query[undo.Selection], body: undo.Selection | None = None
) -> UndoneOut:
    return UndoneOut.model_validate(undo.undo(request.actor, get_mission(mission_id), _either(body, in_url)))


@router.post("/missions/{mission_id}/redo", auth=OPERATOR, response=UndoneOut)
def redo_changes(
    request: Request, mission_id: str, in_url: Query[undo.Selection], body: undo.Selection | None = None
) -> UndoneOut:
    return UndoneOut.model_validate(undo.redo(request.actor, get_mission(mission_id), _either(body, in_url)))


def _either(body: undo.Selection | None, in_url: undo.Selection) -> undo.Selection:
    """A selection in the URL must not be overlooked: that would undo the whole mission."""
    return body if body and (body.goal_id or body.action_id) else in_url


@router.post("/missions/{mission_id}/restore", auth=OPERATOR, response=UndoneOut)
def restore_snapshot(request: Request, mission_id: str, reverse: bool = False) -> UndoneOut:
    return UndoneOut.model_validate(undo.restore(request.actor, get_mission(mission_id), reverse=reverse))


@router.post("/missions/{mission_id}/branch", auth=OPERATOR, response=undo.Branch)
def apply_as_branch(request: Request, mission_id: str, body: undo.Branch | None = None) -> undo.Branch:
    return undo.Branch(name=undo.apply_as_branch(request.actor, get_mission(mission_id), body or undo.Branch()))
