"""The pages that reach across every app: the instance, and a tenant's stop switch, export and deletion."""

from datetime import date, timedelta
from functools import partial

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from foundation.db import write
from foundation.errors import NotFound
from foundation.event_kinds import EventKind
from foundation.forms import Form
from foundation.paging import get_or_404
from foundation.values import Input, Usd
from nightshift.instance.deletion import Deletion, delete_tenant
from nightshift.instance.export import export_tenant
from nightshift.instance.overview import monthly_csv, standings
from tenants.access import Actor, Request, needs
from tenants.accounts import NewTenant, create_tenant, local_actor
from tenants.budget import set_allowance
from tenants.carry_over import this_month
from tenants.invitations import NewInvitation, invite, revoke_invitation
from tenants.models import SAMPLE_PREFIX, Role, Tenant
from tenants.pages.once import redirect_showing_once
from tenants.pages.people import full_link, show_invitation
from tenants.reset_links import Forgetful, make_link
from tenants.scoping import in_tenant
from tenants.signals import announce

OWNER_INVITATION = NewInvitation(role=Role.OWNER)


class Allowance(Input):
    allowance_usd: Usd


@needs("administrator", tenant=False)
def instance(request: Request) -> HttpResponse:
    action, slug = request.POST.get("action"), request.POST.get("of", "")
    administrator = f"{request.user.get_username()} (administrator)"
    create = Form(request, posted=action == "create", prefix="new")
    change = Form(request, posted=action in ("allowance", "invite", "revoke"))
    delete = Form(request, posted=action == "delete", prefix="delete")
    reset = Form(request, posted=action == "reset", prefix="reset")
    if isinstance(request.user, User) and reset.submit(Forgetful, partial(make_link, request.user)):
        title, link = f"Send this link to {reset.typed['username'].strip()}", full_link(request, reset.result)
        lasts = "It works once, for a day, and ends if they sign in before that."
        return redirect_showing_once(request, "instance", title=title, value=link, help=lasts)
    if create.submit(NewTenant, partial(_create, administrator)):
        slug, link = create.result
        return show_invitation(request, "instance", link, f"the owner of {slug}")
    if change.posted or delete.posted:
        tenant = get_or_404(Tenant.objects.filter(deleted_at=None).exclude(slug__startswith=SAMPLE_PREFIX), slug=slug)
        with in_tenant(tenant):
            actor = local_actor(tenant, administrator)
            if delete.submit(Deletion, partial(delete_tenant, actor)):
                messages.success(request, f"Deleted {slug}.")
                return redirect(request.path)
            done = change.posted and _change(change, action, actor)
        if done and action == "invite":
            return show_invitation(request, "instance", change.result, f"the owner of {slug}")
        if done:
            messages.success(request, "Saved.")
            return redirect(request.path)
    month = _month(request)
    context = {
        "create": create,
        "change": change,
        "delete": delete,
        "reset": reset,
        "changed": slug,
        "standings": standings(month),
        "month": month,
        "earlier": (month - timedelta(days=1)).replace(day=1)
        if Tenant.objects.filter(created_at__date__lt=month).exists()
        else None,
        "later": month + timedelta(days=31) if month < this_month() else None,
        "keep_days": settings.KEEP_OUTPUT_DAYS,
    }
    status = max(form.status for form in (create, change, delete, reset))
    return render(request, "people/instance.html", context, status=status)


def _create(administrator: str, new: NewTenant) -> tuple[str, str]:
    with write():
        tenant = create_tenant(new)
        with in_tenant(tenant):
            announce(EventKind.TENANT_CREATED, f"Created the tenant {tenant.slug}", administrator)
            return tenant.slug, invite(local_actor(tenant, administrator), OWNER_INVITATION)


def _change(form: Form, action: str | None, actor: Actor) -> bool:
    if action == "allowance":
        return form.submit(Allowance, lambda given: set_allowance(actor, given.allowance_usd))
    if action == "invite":
        return form.attempt(lambda: invite(actor, OWNER_INVITATION))
    return form.attempt(lambda: revoke_invitation(actor, form.typed.get("invitation", "")))


def _month(request: Request) -> date:
    try:
        month = date.fromisoformat(f"{request.GET['month']}-01") if request.GET.get("month") else this_month()
    except ValueError:
        raise NotFound("Write the month as YYYY-MM.") from None
    if not date(2000, 1, 1) <= month <= this_month():
        raise NotFound("There are no figures for that month.")
    return month


@needs("administrator", tenant=False)
def instance_csv(request: Request) -> HttpResponse:
    month = _month(request)
    body = monthly_csv(month).encode("utf-8-sig")  # the mark tells Excel that it is UTF-8
    return HttpResponse(body, "text/csv; charset=utf-8", headers=_attachment(f"autonomy-{month:%Y-%m}.csv"))


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, name) or ""}


@needs(Role.OWNER)
def data(request: Request) -> HttpResponse:
    form = Form(request)
    if form.submit(Deletion, partial(delete_tenant, request.actor)):
        messages.success(request, f"Deleted {request.actor.tenant.slug}.")
        return redirect("account")
    return form.render("people/data.html", {"keep_days": settings.KEEP_OUTPUT_DAYS})


@needs(Role.OWNER)
@require_POST
def export(request: Request) -> StreamingHttpResponse:
    name = f"autonomy-{request.actor.tenant.slug}-{timezone.localdate()}.zip"
    return StreamingHttpResponse(export_tenant(request.actor), "application/zip", headers=_attachment(name))


@require_POST
def remove_sample(request: Request) -> HttpResponse:
    tenant = request.actor.tenant
    if tenant.is_sample:
        delete_tenant(local_actor(tenant, request.actor.name), Deletion(confirmation=tenant.slug))
        messages.success(request, "Removed the sample night.")
    return redirect("today")
