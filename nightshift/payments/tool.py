"""A signed, idempotent request that asks a registered payee's endpoint for a payment."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from django.utils import timezone
from pydantic import AfterValidator, Field, WithJsonSchema

from foundation.event_kinds import EventKind
from foundation.money import PER_USD, dollars, from_usd, usd_text
from foundation.values import Storable, Usd
from journal.models import Event
from missions.models import Action
from missions.tools.registry import Context, Effect, OutcomeUnknown, Preview, Result, ToolError, register
from missions.tools.webhooks import ConnectorTool, post_signed
from nightshift.payments import service as service
from nightshift.payments.models import Payment
from tenants.models import Connector

Status = Payment.Status
_ACCEPTED = 202
_NOT_TAKEN_UP = (501, 503)  # after any other 5xx, the payee may have paid before it broke
_WORDS = {
    **dict.fromkeys(("pending", "processing"), Status.PENDING),
    **dict.fromkeys(("failed", "declined", "rejected"), Status.FAILED),
}


def _whole_cents(usd: Usd) -> Usd:
    if not usd or from_usd(usd) % (PER_USD // 100):
        raise ValueError("Give whole cents, and at least 0.01.")
    return round(usd, 2)


@register
class InitiatePayment(ConnectorTool):
    """Pay a registered payee, in US dollars. An owner has to approve each payment."""

    name = "initiate_payment"
    effect = Effect.PAYMENT
    connector_kind = Connector.Kind.PAYEE

    amount_usd: Annotated[Usd, AfterValidator(_whole_cents), WithJsonSchema({"type": "string"})]
    memo: Annotated[str, Field(max_length=500), Storable] = ""

    @property
    def amount(self) -> int:
        return from_usd(self.amount_usd)

    def title(self) -> str:
        return f"Pay {dollars(self.amount)} to {self.target()}"

    def check(self, context: Context) -> None:
        super().check(context)
        service.require_room(context.action_id, self.amount)

    def preview(self, context: Context) -> Preview:
        payee = self.find(context)
        memo = " ".join(self.memo.split())  # on one line, so that it can't pass for another amount
        return Preview("text", f"Amount: {dollars(self.amount)}\nPayee: {payee.name}\nMemo: {memo}", payee.id)

    def run(self, context: Context) -> Result:
        payee = self.find(context)
        payment = service.reserve(_draft(context.action_id))
        if payment.status == Status.PENDING and not payment.accepted:
            payment = self._send(payee, context)
        # The payee's own words stay on the payment, so they can't steer the mission.
        said = {
            Status.SETTLED: "It is settled.",
            Status.PENDING: "The payee accepted it, and it is pending. Don't send it again.",
            Status.FAILED: "The payee refused it, and nothing was paid.",
            Status.UNKNOWN: "The payee refused this attempt, but an earlier one may be paid. Don't send it again.",
        }[Status(payment.status)]
        return Result(f"{self.title()}: {said}", failed=payment.status in (Status.FAILED, Status.UNKNOWN))

    def _send(self, payee: Connector, context: Context) -> Payment:
        request = {
            "type": "payment.requested",
            "id": context.action_id,
            "payee": payee.name,
            "amount_usd": usd_text(self.amount),
            "memo": self.memo,
        }
        try:
            code, answer = post_signed(payee, request, context)
        except ToolError as error:
            service.note_answer(context.action_id, Status.FAILED, str(error))
            raise
        if code >= 500 and code not in _NOT_TAKEN_UP:
            raise OutcomeUnknown(f"The payee answered {code}, so it may have paid before it broke.")
        detail = f"The payee answered {code}. {answer}".strip()
        return service.note_answer(context.action_id, _status_of(code, answer), detail, outside=bool(answer))


def _status_of(code: int, answer: str) -> Status:
    if not 200 <= code < 300:
        return Status.FAILED
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return _WORDS[str(json.loads(answer)["status"]).strip().lower()]
    return Status.PENDING if code == _ACCEPTED else Status.SETTLED


def _draft(action_id: str) -> Payment:
    action = Action.objects.select_related("mission").get(pk=action_id)
    call = InitiatePayment.model_validate(action.arguments)
    return Payment(
        id=action.id,
        payee=call.target(),
        amount=call.amount,
        memo=call.memo,
        mission_id=action.mission.shown_id or "",
        approved_by=action.allowed_by,
        sent_at=timezone.now(),
    )


def follow_actions(events: Sequence[Event], **_: object) -> None:
    """What the sender can't note itself: that no answer came or it died, and what an owner then said."""
    for event in events:
        if event.data.get("tool") != InitiatePayment.name:
            continue
        if event.kind == EventKind.ACTION_UNKNOWN:
            service.note_doubt(_draft(event.data["action_id"]), event.data["why"])
        elif event.kind == EventKind.ACTION_DONE:
            service.note_happened(event.data["action_id"])
