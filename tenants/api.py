from ninja import Query, Router, Status
from pydantic import BaseModel

from tenants import ledger
from tenants.access import OWNER, VIEWER, Request
from tenants.budget import TenantChange, change_tenant
from tenants.connectors import NewConnector, add_connector, remove_connector
from tenants.models import Budget, Connector
from tenants.money import usd_text
from tenants.paging import Page, PageQuery, page_of

router = Router(tags=["tenant"])


class TenantOut(BaseModel):
    slug: str
    budget_usd: str
    budget_period: str
    spent_usd: str
    reserved_usd: str
    allowance_usd: str
    allowance_spent_usd: str
    timezone: str
    blocked_phrases: list[str]
    mask_cards: bool
    mask_national_ids: bool


@router.get("/tenant", auth=VIEWER, response=TenantOut)
def read_tenant(request: Request) -> TenantOut:
    tenant, budgets = request.actor.tenant, ledger.budgets()
    ceiling, allowance = budgets[Budget.Kind.CEILING], budgets[Budget.Kind.ALLOWANCE]
    return TenantOut(
        slug=tenant.slug,
        budget_usd=usd_text(ceiling.limit),
        budget_period=ceiling.period,
        spent_usd=usd_text(ceiling.spent),
        reserved_usd=usd_text(ceiling.reserved),
        allowance_usd=usd_text(allowance.limit),
        allowance_spent_usd=usd_text(allowance.spent),
        timezone=tenant.timezone,
        blocked_phrases=tenant.blocked_phrases,
        mask_cards=tenant.mask_cards,
        mask_national_ids=tenant.mask_national_ids,
    )


@router.patch("/tenant", auth=OWNER, response=TenantOut)
def patch_tenant(request: Request, body: TenantChange) -> TenantOut:
    change_tenant(request.actor, body)
    return read_tenant(request)


class ConnectorOut(BaseModel):
    id: str
    name: str
    kind: str
    url: str
    generated_secret: str | None = None

    @classmethod
    def of(cls, row: Connector, generated_secret: str | None = None) -> "ConnectorOut":
        return cls(id=row.id, name=row.name, kind=row.kind, url=row.url, generated_secret=generated_secret)


@router.get("/connectors", auth=OWNER, response=Page[ConnectorOut])
def list_connectors(request: Request, query: Query[PageQuery]) -> Page[ConnectorOut]:
    """For owners alone, because a webhook's address is often its password too."""
    rows, cursor = page_of(Connector.objects.all(), query, "pk")
    return Page(items=[ConnectorOut.of(row) for row in rows], next=cursor)


@router.post("/connectors", auth=OWNER, response={201: ConnectorOut})
def create_connector(request: Request, body: NewConnector) -> Status[ConnectorOut]:
    return Status(201, ConnectorOut.of(*add_connector(request.actor, body)))


@router.delete("/connectors/{connector_id}", auth=OWNER, response={204: None})
def delete_connector(request: Request, connector_id: str) -> Status[None]:
    remove_connector(request.actor, connector_id)
    return Status(204, None)
