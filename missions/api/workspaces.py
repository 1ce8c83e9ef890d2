from datetime import datetime

from ninja import Query, Router, Status
from pydantic import BaseModel

from foundation.paging import Page, PageQuery, page_of
from missions.models import Workspace
from missions.services import removal
from missions.workspace import service
from tenants.access import OPERATOR, OWNER, VIEWER, Request

router = Router(tags=["workspaces"])


class WorkspaceOut(BaseModel):
    id: str
    name: str
    created_at: datetime
    clones: bool
    tainted_by: str

    @classmethod
    def of(cls, row: Workspace) -> "WorkspaceOut":
        return cls(
            id=row.id, name=row.name, created_at=row.created_at, clones=bool(row.repository), tainted_by=row.tainted_by
        )


@router.get("/workspaces", auth=VIEWER, response=Page[WorkspaceOut])
def list_workspaces(request: Request, query: Query[PageQuery]) -> Page[WorkspaceOut]:
    rows, cursor = page_of(service.lasting(), query)
    return Page(items=[WorkspaceOut.of(row) for row in rows], next=cursor)


@router.post("/workspaces", auth=OPERATOR, response={201: WorkspaceOut})
def create_workspace(request: Request, body: service.HostWorkspace) -> Status[WorkspaceOut]:
    return Status(201, WorkspaceOut.of(service.create(request.actor, body)))


@router.delete("/workspaces/{workspace_id}", auth=OWNER, response={204: None})
def delete_workspace(request: Request, workspace_id: str) -> Status[None]:
    """By its id or its name."""
    removal.delete_workspace(request.actor, service.find(workspace_id))
    return Status(204, None)
