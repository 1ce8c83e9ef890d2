from dataclasses import replace
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from foundation.paging import Page, PageQuery, get_or_404, page_of
from missions.services import connectors
from tenants.access import OWNER, Request
from tenants.connectors import NewConnector, remove_connector
from tenants.models import Connector

router = Router(tags=["connectors"])


class ConnectorIn(NewConnector):
    allow_private: bool = Field(
        False, description="With the administrator's own token: let this connector reach its private host and port."
    )


class ToolOut(BaseModel):
    name: str
    description: str
    input_schema: dict[str, Any]
    digest: str
    read_only: bool
    offered: bool


class TrialOut(BaseModel, from_attributes=True):
    ok: bool
    detail: str


class ConnectorOut(BaseModel):
    id: str
    name: str
    kind: str
    url: str
    command: str
    allowed_host: str
    tools: list[ToolOut]
    generated_secret: str | None = None
    test: TrialOut | None = None

    @classmethod
    def of(cls, row: Connector, **more: Any) -> "ConnectorOut":
        own = {name: getattr(row, name) for name in ("id", "name", "kind", "url", "command", "allowed_host")}
        tools = [tool | {"input_schema": tool["schema"]} for tool in row.tools]
        return cls.model_validate({**own, "tools": tools, **more})


@router.get("/connectors", auth=OWNER, response=Page[ConnectorOut])
def list_connectors(request: Request, query: Query[PageQuery]) -> Page[ConnectorOut]:
    """For owners alone, because a webhook's address is often its password too."""
    rows, cursor = page_of(Connector.objects.all(), query, "pk")
    return Page(items=[ConnectorOut.of(row) for row in rows], next=cursor)


@router.post("/connectors", auth=OWNER, response={201: ConnectorOut})
def create_connector(request: Request, body: ConnectorIn) -> Status[ConnectorOut]:
    """An MCP server's tools are listed at once, and `test` says how that went."""
    actor = request.actor
    # No token can start a program on the host. The administrator's own may allow one address.
    if body.allow_private and not body.command and actor.member and actor.member.user.is_superuser:
        actor = replace(actor, is_administrator=True)
    added = connectors.add(actor, body, allow_private=body.allow_private)
    return Status(201, ConnectorOut.of(added.connector, generated_secret=added.generated_secret, test=added.trial))


@router.get("/connectors/{connector_id}", auth=OWNER, response=ConnectorOut)
def read_connector(request: Request, connector_id: str) -> ConnectorOut:
    return ConnectorOut.of(get_or_404(Connector.objects.all(), pk=connector_id))


@router.delete("/connectors/{connector_id}", auth=OWNER, response={204: None})
def delete_connector(request: Request, connector_id: str) -> Status[None]:
    remove_connector(request.actor, connector_id)
    return Status(204, None)


@router.post("/connectors/{connector_id}/test", auth=OWNER, response=TrialOut)
def test_connector(request: Request, connector_id: str) -> TrialOut:
    """Sends a webhook or a payee a signed test event, runs one search, reads an agent's card, or lists MCP tools."""
    return TrialOut.model_validate(connectors.try_out(request.actor, connector_id))


@router.patch("/connectors/{connector_id}/tools", auth=OWNER, response=ConnectorOut)
def change_tool(request: Request, connector_id: str, body: connectors.ToolChange) -> ConnectorOut:
    return ConnectorOut.of(connectors.change_tool(request.actor, connector_id, body))
