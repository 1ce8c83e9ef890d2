from ninja import Router
from pydantic import BaseModel

from foundation.money import usd_text
from tenants import ledger
from tenants.access import OWNER, VIEWER, Request
from tenants.budget import TenantChange, change_tenant
from tenants.models import Budget

router = Router(tags=["tenant"])


class TenantOut(BaseModel):
    slug: str
    budget_usd: str
    budget_period: str
    payments_budget_usd: str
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
        payments_budget_usd=usd_text(tenant.payments_limit),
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
