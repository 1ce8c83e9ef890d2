from collections.abc import Sequence
from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.forms import Form
from foundation.money import usd_text
from foundation.paging import PageQuery, page_of
from missions.models import Action
from missions.pages.looks import Look
from missions.tools.registry import Effect
from nightshift.payments import service
from nightshift.payments.models import Payment
from tenants.access import Request, needs
from tenants.budget import TenantChange, change_tenant
from tenants.models import Connector, Role

_LOOKS: dict[str, Look] = {
    Payment.Status.SETTLED: Look("It was paid", "good", "check"),
    Payment.Status.PENDING: Look("The payee has yet to confirm it", "waiting", "clock"),
    Payment.Status.FAILED: Look("It was not paid", "bad", "x"),
    Payment.Status.UNKNOWN: Look("It may have been paid", "waiting", "question"),
}


def outcomes(actions: Sequence[Action]) -> dict[str, Look]:
    """For the inbox: an owner may have said since what became of a payment."""
    ids = [action.id for action in actions if action.effect == Effect.PAYMENT]
    return {pk: _LOOKS[status] for pk, status in Payment.objects.filter(pk__in=ids).values_list("pk", "status")}


@needs(Role.VIEWER, Role.OWNER)
def payments(request: Request) -> HttpResponse:
    standing, payment_id = service.standing(), request.POST.get("payment", "")
    form = Form(request, {"payments_budget_usd": usd_text(standing.limit)}, posted=not payment_id)
    marking = Form(request, posted=bool(payment_id))
    saved = form.submit(TenantChange, partial(change_tenant, request.actor))
    if saved or marking.submit(service.Confirmation, partial(service.confirm, request.actor, payment_id)):
        messages.success(request, "Saved.")
        return redirect(request.path)
    marking.flash_errors()
    rows, older = page_of(Payment.objects.all(), PageQuery(cursor=request.GET.get("before", "")[:30], limit=50))
    in_doubt = service.cards_in_doubt(rows)
    context = {
        "standing": standing,
        "payments": [(payment, in_doubt.get(payment.id)) for payment in rows],
        "older": older,
        "in_the_loop": service.in_the_loop(rows),
        "cards": service.awaiting_approval()[:50],
        "has_payee": Connector.objects.filter(kind=Connector.Kind.PAYEE).exists(),
    }
    return form.render("settings/payments.html", context)
