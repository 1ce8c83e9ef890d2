"""Checking, changing and resetting passwords. django-axes counts the wrong ones."""

import ipaddress
import secrets
from contextlib import suppress
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth import authenticate, login, update_session_auth_hash
from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpRequest, HttpResponse

from foundation.db import write
from foundation.errors import Invalid, NotFound, Throttled
from foundation.event_kinds import EventKind
from foundation.rates import Rate
from foundation.values import Input
from tenants.access import memberships
from tenants.accounts import Password, plain_username, set_password
from tenants.scoping import in_tenant
from tenants.signals import announce

BROWSER_COOKIE = "known_browser"
BROWSER_KNOWN_SEC = 365 * 86_400
# Each guess costs a slow hash, whatever name it is for.
GUESSES = Rate("wrong passwords from one address", a_minute=60)


class PasswordChange(Input):
    current_password: Password
    password: Password


def counted_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """What wrong passwords are counted under. A browser in which the user has signed in before has a count of its
    own, so a stranger at the same address, such as a proxy's, can't use that one up."""
    name = plain_username((credentials or {}).get("username") or "")[:150]
    browser = request.get_signed_cookie(BROWSER_COOKIE, None, salt=name, max_age=BROWSER_KNOWN_SEC)
    return f"{name} {browser}" if browser else name


def counted_address(request: HttpRequest) -> str:
    """The client's address, as uvicorn took it from a trusted proxy. One IPv6 client has a whole /64."""
    with suppress(ValueError):
        address = ipaddress.ip_address(request.META.get("REMOTE_ADDR", ""))
        if address.version == 4:
            return str(address)
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False)[0])
    return "0.0.0.0"


def checked_user(request: HttpRequest, username: str, password: str) -> User | None:
    name, address = plain_username(username), counted_address(request)
    if counted_name(request, {"username": name}) == name[:150]:  # a browser that is not known for this name
        GUESSES.check(address)
    user = authenticate(request, username=name, password=password)
    if getattr(request, "axes_locked_out", False):
        minutes = settings.AXES_COOLOFF_TIME.seconds // 60
        raise Throttled(f"Too many wrong passwords. Try again in {minutes} minutes.", minutes * 60)
    if user is None:
        GUESSES.count(address)
    return user


def as_the_form_said(request: HttpRequest, response: HttpResponse, credentials: object) -> HttpResponse:
    """django-axes would replace the page, which already tells of the lock-out."""
    return response


def start_session(request: HttpRequest, response: HttpResponse, user: User) -> HttpResponse:
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    response.set_signed_cookie(
        BROWSER_COOKIE,
        secrets.token_hex(8),
        salt=user.username,
        max_age=BROWSER_KNOWN_SEC,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def change_password(request: HttpRequest, change: PasswordChange) -> None:
    """Every other session ends, because each holds a hash of the old password."""
    user = checked_user(request, request.user.get_username(), change.current_password)
    if user is None:
        raise Invalid("That is not your current password.", field="current_password")
    _store(user, change.password, f"{user.username} changed their password", user.username)
    request.user = user
    update_session_auth_hash(request, user)


def reset_password(username: str) -> str:
    """For whoever can run commands on the host. Returns a new random password, and lifts any lock-out."""
    name = plain_username(username)
    user = User.objects.filter(username=name).first()
    if user is None:
        raise NotFound(f"There is no user named {name}.")
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    replace_password(user, password, f"Reset the password of {name}", "the command line")
    return password


def replace_password(user: User, password: str, text: str, by: str) -> None:
    """For one that was forgotten, so it also lifts any lock-out."""
    _store(user, password, text, by)
    with write():
        AccessAttempt.objects.filter(Q(username=user.username) | Q(username__startswith=f"{user.username} ")).delete()


def _store(user: User, password: str, text: str, by: str) -> None:
    set_password(user, password)
    with write():
        user.save(update_fields=["password"])
        tell_their_tenants(user, EventKind.MEMBER_PASSWORD_CHANGED, text, by)


def tell_their_tenants(user: User, kind: EventKind, text: str, by: str) -> None:
    for member in sorted(memberships(user), key=lambda each: each.tenant_id):
        with in_tenant(member.tenant):
            announce(kind, text, by, user=user.username)
