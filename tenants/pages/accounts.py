"""The first owner, signing in and out, and a forgotten password."""

from functools import partial

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from foundation.errors import Invalid, NotFound
from foundation.forms import Form
from foundation.values import parse
from tenants import accounts, reset_links
from tenants.access import needs
from tenants.budget import TenantChange
from tenants.passwords import checked_user, start_session


@needs("anyone")
def setup(request: HttpRequest, code: str) -> HttpResponse:
    accounts.check_setup_code(code)
    form = Form(request)
    if form.submit(accounts.FirstOwner, partial(accounts.create_first_owner, code), timezone=_browser_zone(form)):
        return start_session(request, redirect("today"), form.result)
    return form.render("accounts/setup.html")


def _browser_zone(form: Form) -> str:
    try:
        return parse(TenantChange, {"timezone": form.typed.get("timezone")}).timezone or "UTC"
    except Invalid:
        return "UTC"


@needs("anyone")
def sign_in(request: HttpRequest) -> HttpResponse:
    form = Form(request)
    if form.posted and form.attempt(partial(_authenticate, form)):
        wanted = request.GET.get("next", "")
        is_here = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
        return start_session(request, redirect(wanted if is_here else "/"), form.result)
    return form.render("accounts/sign_in.html", {"no_users": not User.objects.exists()})


def _authenticate(form: Form) -> User:
    user = checked_user(form.request, form.typed.get("username", ""), form.typed.get("password", ""))
    if user is None:
        raise Invalid("That name and password don’t match.", field="password")
    return user


@needs("anyone")
def reset(request: HttpRequest, code: str) -> HttpResponse:
    """Opening the link changes nothing, so a chat program's preview can't use it up."""
    form = Form(request)
    try:
        user = reset_links.user_of(code)
        if form.submit(reset_links.NewPassword, partial(reset_links.use_link, code)):
            return start_session(request, redirect("today"), form.result)
    except NotFound as error:
        return render(request, "accounts/reset.html", {"gone": error}, status=404)
    return form.render("accounts/reset.html", {"username": user.username})


@needs("anyone")
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")
