from datetime import datetime
from typing import Self

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from foundation.paging import Page, PageQuery, get_or_404, page_of
from missions.gate import rules
from missions.models import Rule
from tenants.access import OPERATOR, VIEWER, Request

router = Router(tags=["rules"])


class RuleQuery(PageQuery):
    all: bool = Field(False, description="Also those that have expired or were revoked.")


class RuleOut(BaseModel):
    id: str
    kind: str
    tool: str
    target: str
    scope: str
    mission_id: str | None
    schedule_id: str | None
    after_outside_content: bool
    uses: int
    last_used_at: datetime | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    @classmethod
    def of(cls, rule: Rule) -> Self:
        derived = {"kind": "allow" if rule.allows else "deny", "scope": rule.scope}
        return cls.model_validate(vars(rule) | derived | {"schedule_id": rule.schedule_id or None})


@router.get("/rules", auth=VIEWER, response=Page[RuleOut])
def list_rules(request: Request, query: Query[RuleQuery]) -> Page[RuleOut]:
    rows, cursor = page_of(Rule.objects.all() if query.all else rules.in_force(), query, "pk")
    return Page(items=[RuleOut.of(row) for row in rows], next=cursor)


@router.post("/rules", auth=OPERATOR, response={201: RuleOut})
def create_rule(request: Request, body: rules.NewRule) -> Status[RuleOut]:
    """A rule for every mission, or one that holds after outside content, needs an owner."""
    return Status(201, RuleOut.of(rules.add_rule(request.actor, body)))


@router.get("/rules/{rule_id}", auth=VIEWER, response=RuleOut)
def read_rule(request: Request, rule_id: str) -> RuleOut:
    return RuleOut.of(get_or_404(Rule.objects.all(), pk=rule_id))


@router.delete("/rules/{rule_id}", auth=OPERATOR, response={204: None})
def revoke_rule(request: Request, rule_id: str) -> Status[None]:
    rules.revoke_rule(request.actor, rule_id)
    return Status(204, None)
