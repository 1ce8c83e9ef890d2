"""The ceiling of payments, and each one's way from pending to settled or failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from foundation.db import storable, write
from foundation.errors import Conflict, Invalid
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from foundation.money import dollars, usd_text
from foundation.paging import get_or_404
from foundation.values import Choice, Input
from journal import record as journal
from journal.models import Event
from missions.lifecycle import cards
from missions.models import Action, Approval
from missions.tools.registry import Effect
from nightshift.payments.models import Payment
from tenants import ledger, vault
from tenants.access import Actor
from tenants.models import Budget, Role, Tenant
from tenants.scoping import current_tenant

Status = Payment.Status
PER = {"day": "a day", "month": "a month", "total": "in total"}


@dataclass(frozen=True)
class Standing:
    limit: int
    used: int
    per: str


class Confirmation(Input):
    status: Annotated[Literal["settled", "failed"], Choice]


def standing(without: str = "") -> Standing:
    """What is settled counts in the period in which it was sent. What may yet be paid counts until that is known."""
    tenant = Tenant.objects.get(pk=current_tenant().pk)
    period = Budget.objects.get(kind=Budget.Kind.CEILING).period
    since = ledger.period_bounds(period, timezone.now(), tenant.zone)[0]
    counted = Payment.objects.filter(Q(status__in=Payment.OPEN) | Q(status=Status.SETTLED, sent_at__gte=since))
    used = counted.exclude(pk=without).aggregate(used=Sum("amount", default=0))["used"]
    return Standing(tenant.payments_limit, int(used), PER[period])


def require_room(payment_id: str, amount: int) -> None:
    now = standing(without=payment_id)
    if now.used + amount > now.limit:
        raise Invalid(
            f"{dollars(amount)} does not fit under the payments ceiling of {dollars(now.limit)} {now.per}, of which "
            f"{dollars(now.used)} is paid or may yet be. An owner sets it under Settings, in Payments.",
            field="arguments",
        )


def awaiting_approval() -> QuerySet[Approval]:
    return cards.pending().filter(kind=Approval.Kind.ACTION, action__effect=Effect.PAYMENT).order_by("pk")


def reserve(draft: Payment) -> Payment:
    """Count it against the ceiling, just before it is sent. One that the payee has already taken is left as it is."""
    with write():
        _lock_ceiling()
        payment = Payment.objects.select_for_update().filter(pk=draft.pk).first() or draft
        if payment.status == Status.SETTLED or (payment.accepted and payment.status == Status.PENDING):
            return payment
        require_room(payment.id, payment.amount)
        payment.attempts, payment.accepted, payment.sent_at = payment.attempts + 1, False, timezone.now()
        _move(payment, Status.PENDING, "Being sent.")
    return payment


def _lock_ceiling() -> None:
    Tenant.objects.select_for_update(no_key=True).get(pk=current_tenant().pk)


def note_answer(payment_id: str, status: Status, detail: str, *, outside: bool = False) -> Payment:
    with write():
        payment = Payment.objects.select_for_update().get(pk=payment_id)
        if status == Status.FAILED and payment.attempts > 1:
            status, detail = Status.UNKNOWN, f"{detail} An earlier attempt may still have got through."
        if payment.status != Status.SETTLED:
            payment.accepted = status == Status.PENDING
            _move(payment, status, detail, outside=outside)
    return payment


def note_doubt(draft: Payment, why: str) -> None:
    """Its action's outcome is unknown. If the payee's answer was noted before the worker died, that stands."""
    payment = Payment.objects.select_for_update().filter(pk=draft.pk).first() or draft
    if payment.status == Status.PENDING and not payment.accepted:
        payment.attempts = max(payment.attempts, 1)  # after a restore, one may have been made that no row tells of
        _move(payment, Status.UNKNOWN, why)


def note_happened(payment_id: str) -> None:
    """Its action is done. If no answer of the payee's says so, an owner did."""
    unconfirmed = Payment.objects.select_for_update().filter(status__in=(Status.UNKNOWN, Status.FAILED))
    if payment := unconfirmed.filter(pk=payment_id).first():
        _move(payment, Status.SETTLED, "An owner confirmed that it was paid.")


def in_the_loop(payments: Sequence[Payment]) -> set[str]:
    """The ids of those whose action is still under way, or has a card in the inbox."""
    actions = Action.objects.filter(pk__in=[payment.id for payment in payments], status__in=Action.OPEN)
    return set(actions.values_list("pk", flat=True))


def cards_in_doubt(payments: Sequence[Payment]) -> dict[str, str]:
    """The card that asks what became of each, by the payment's id."""
    unknown = [payment.id for payment in payments if payment.status == Status.UNKNOWN]
    return dict(cards.pending().filter(action__in=unknown).values_list("action", "pk"))


def confirm(actor: Actor, payment_id: str, confirmation: Confirmation) -> Payment:
    """An owner says what became of a payment that the payee left pending, or whose outcome was never known."""
    actor.require(Role.OWNER)
    with write():
        payment = get_or_404(Payment.objects.select_for_update(), pk=payment_id)
        if payment.status not in Payment.OPEN:
            raise Conflict(f"Nothing was done: this payment has already {payment.status}.")
        if in_the_loop([payment]):
            raise Conflict("Nothing was done: this payment is being sent, or its card waits in the inbox.")
        _move(payment, Status(confirmation.status), f"Marked as {confirmation.status} by {actor.name}.")
    return payment


def _move(payment: Payment, status: Status, detail: str, *, outside: bool = False) -> None:
    payment.status, payment.detail = status, mask(storable(detail), vault.policy())[0][:600]
    payment.save()
    data = {"payment_id": payment.id, "amount_usd": usd_text(payment.amount), "result": payment.detail}
    text = f"{dollars(payment.amount)} to {payment.payee}"
    journal.append([Event(kind=EventKind(f"payment.{status}"), text=text, data=data, tainted=outside)])
