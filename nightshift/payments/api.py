from datetime import datetime
from typing import Self

from ninja import Query, Router
from pydantic import BaseModel

from foundation.money import usd_text
from foundation.paging import Page, PageQuery, page_of
from nightshift.payments.models import Payment
from nightshift.payments.service import Confirmation, confirm
from tenants.access import OWNER, VIEWER, Request

router = Router(tags=["payments"])


class PaymentOut(BaseModel):
    id: str
    payee: str
    amount_usd: str
    memo: str
    status: str
    detail: str
    mission_id: str | None
    approved_by: str
    sent_at: datetime

    @classmethod
    def of(cls, payment: Payment) -> Self:
        return cls.model_validate(
            vars(payment) | {"amount_usd": usd_text(payment.amount), "mission_id": payment.mission_id or None}
        )


@router.get("/payments", auth=VIEWER, response=Page[PaymentOut])
def list_payments(request: Request, query: Query[PageQuery]) -> Page[PaymentOut]:
    """Those that an owner has approved, newest first. The others are cards."""
    rows, cursor = page_of(Payment.objects.all(), query)
    return Page(items=[PaymentOut.of(row) for row in rows], next=cursor)


@router.patch("/payments/{payment_id}", auth=OWNER, response=PaymentOut)
def confirm_payment(request: Request, payment_id: str, body: Confirmation) -> PaymentOut:
    return PaymentOut.of(confirm(request.actor, payment_id, body))
