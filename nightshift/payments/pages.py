from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.forms import Form
from foundation.money import usd_text
from foundation.paging import PageQuery, page_of
from nightshift.payments import service as service
from nightshift.payments.models import Payment
from tenants.access import Request, needs
from tenants.budget import TenantChange, change_tenant
from tenants.models import Connector, Role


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
    context = {
        "standing": standing,
        "payments": rows,
        "older": older,
        "in_the_loop": service.in_the_loop(rows),
        "cards": service.awaiting_approval()[:50],
        "has_payee": Connector.objects.filter(kind=Connector.Kind.PAYEE).exists(),
    }
    return form.render("settings/payments.html", context)
