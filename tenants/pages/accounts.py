"""The first owner, signing in and signing out."""

from functools import partial

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from tenants import accounts
from tenants.access import actor_for_user, needs
from tenants.budget import TenantChange
from tenants.errors import Invalid
from tenants.pages.forms import Form
from tenants.values import parse


@needs("anyone")
def setup(request: HttpRequest, code: str) -> HttpResponse:
    accounts.check_setup_code(code)
    form = Form(request)
    if form.submit(accounts.FirstOwner, partial(accounts.create_first_owner, code), timezone=_browser_zone(form)):
        auth.login(request, form.result, "django.contrib.auth.backends.ModelBackend")
        return redirect("/")
    if "pattern" in form.errors.get("username", ""):
        form.errors["username"] = "Use letters, digits and @ . + - _ only, with no spaces."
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
        auth.login(request, form.result)
        wanted = request.GET.get("next", "")
        is_here = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
        return redirect(wanted if is_here else "/")
    return form.render("accounts/sign_in.html", {"no_users": not User.objects.exists()})


def _authenticate(form: Form) -> User:
    name, password = form.typed.get("username", "").strip(), form.typed.get("password", "")
    user = None if "\0" in name else auth.authenticate(form.request, username=name, password=password)
    if not isinstance(user, User):
        raise Invalid("That name and password don’t match.", field="password")
    if actor_for_user(user, None) is None:
        raise Invalid("This account is not a member of any tenant. Ask an owner to invite you.", field="username")
    return user


@needs("anyone")
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect(settings.LOGIN_URL)
