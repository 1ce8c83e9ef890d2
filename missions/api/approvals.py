from ninja import Query, Router

from foundation.paging import Page, PageQuery, page_of
from missions.api.schemas import ApprovalOut
from missions.lifecycle import cards
from missions.services.decisions import Decision, decide
from tenants.access import OPERATOR, VIEWER, Request

router = Router(tags=["approvals"])


@router.get("/approvals", auth=VIEWER, response=Page[ApprovalOut])
def list_approvals(request: Request, query: Query[PageQuery]) -> Page[ApprovalOut]:
    waiting = cards.pending().select_related("mission", "action__goal").defer("action__goal__brief")
    rows, cursor = page_of(waiting, query, "pk")
    return Page(items=[ApprovalOut.of(row) for row in rows], next=cursor)


@router.post("/approvals/{approval_id}/decision", auth=OPERATOR, response=ApprovalOut)
def decide_approval(request: Request, approval_id: str, body: Decision) -> ApprovalOut:
    return ApprovalOut.of(decide(request.actor, approval_id, body))
