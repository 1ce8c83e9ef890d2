"""Who is asking, and what they may do. Every request passes through here."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar

from django.contrib import messages
from django.contrib.auth.models import AnonymousUser, User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails
from ninja.security import HttpBearer

from foundation.errors import Forbidden, NotFound, Refused
from tenants import switching
from tenants.models import Member, Role, Tenant, Token
from tenants.prepared import first, prepared
from tenants.scoping import across_tenants, in_tenant

API_PREFIX = "/v1/"
SESSION_TENANT = "tenant"
Need = Role | Literal["anyone", "administrator"]
ViewT = TypeVar("ViewT", bound=Callable[..., Any])


class AdministratorOnly(Forbidden):
    def __init__(self) -> None:
        super().__init__("Only the instance's administrator can do this.")


@dataclass(frozen=True)
class Actor:
    tenant: Tenant
    role: Role
    name: str
    member: Member | None = None
    is_administrator: bool = False

    @property
    def can_operate(self) -> bool:
        return self.role.covers(Role.OPERATOR)

    @property
    def is_owner(self) -> bool:
        return self.role == Role.OWNER

    def require(self, need: Need) -> None:
        if need == "administrator" and not self.is_administrator:
            raise AdministratorOnly
        if isinstance(need, Role) and not self.role.covers(need):
            raise Forbidden(f"This needs the {need} role, and yours is {self.role}.")


class Request(HttpRequest):
    """A request that has passed `AccessMiddleware`."""

    actor: Actor
    memberships: list[Member]
    htmx: HtmxDetails


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def actor_for_token(authorization: str) -> Actor | None:
    scheme, _, secret = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        return None
    token = first(_live_token(token_digest(secret.strip()), timezone.now()))
    return Actor(token.tenant, token.role_now, f"token {token.name}", token.member) if token else None


@prepared
def _live_token(digest: str, now: datetime) -> QuerySet[Token]:
    with across_tenants():
        live = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now))
        return live.select_related("tenant", "member").filter(digest=digest)


def memberships(user: User | AnonymousUser) -> list[Member]:
    return _members(user.pk) if isinstance(user, User) else []


@prepared
def _members(user_id: int) -> QuerySet[Member]:
    with across_tenants():
        return Member.objects.filter(user_id=user_id).select_related("tenant").order_by("pk")


def actor_for_user(user: User | AnonymousUser, tenant_id: int | None) -> Actor | None:
    """The user in the tenant they chose or, failing that, in their first."""
    return _actor_among(memberships(user), user, tenant_id)


def _actor_among(members: list[Member], user: User | AnonymousUser, tenant_id: int | None) -> Actor | None:
    if not members:
        return None
    member = next((each for each in members if each.tenant_id == tenant_id), members[0])
    return Actor(member.tenant, Role(member.role), user.get_username(), member, user.is_superuser)


def _actor_for_page(request: Request) -> Actor | None:
    """A form acts in the tenant whose page showed it, or nowhere, whatever the user has switched to since."""
    members = request.memberships = memberships(request.user)
    if not members:
        return None
    if named := switching.named_by_page(request):
        wanted = next((member.tenant_id for member in members if str(member.tenant_id) == named), None)
        if wanted is None:
            return None
    else:
        wanted = switching.linked_to(request, members)
    chosen = request.session.get(SESSION_TENANT, members[0].tenant_id)
    if wanted and wanted != chosen and not (request.htmx and request.method == "GET"):
        request.session[SESSION_TENANT] = wanted
    return _actor_among(members, request.user, wanted or chosen)


def _without_actor(request: Request) -> HttpResponse:
    if not request.user.is_authenticated:
        back = (request.htmx.current_url_abs_path or "/") if request.htmx else request.get_full_path()
        target = redirect_to_login(back).url
    else:
        if request.method == "POST":
            messages.error(request, "Nothing was done: that page belonged to a tenant that you are no longer in.")
        target = reverse("today" if request.memberships else "account")
    return HttpResponseClientRedirect(target) if request.htmx else HttpResponseRedirect(target)


def needs(read: Need, write: Need | None = None, *, tenant: bool = True) -> Callable[[ViewT], ViewT]:
    """Who may open a page, and who may post to it. An unmarked page needs a viewer, and an operator to post.

    With `tenant=False` it also serves a signed-in user who belongs to no tenant, and so has no `request.actor`.
    """

    def mark(view: ViewT) -> ViewT:
        vars(view).update(needs=(read, write or read), needs_tenant=tenant)
        return view

    return mark


class AccessMiddleware:
    """Finds the actor, checks what the page needs, and runs the view in the actor's tenant."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponseBase:
        if request.path_info.startswith(API_PREFIX):  # tokens only, so a cookie can't be used across sites
            actor = actor_for_token(request.headers.get("Authorization", ""))
        else:
            actor = _actor_for_page(request)
        if actor is None:
            return self.get_response(request)
        request.actor = actor
        with in_tenant(actor.tenant), timezone.override(actor.tenant.timezone):
            return self.get_response(request)

    def process_view(self, request: Request, view: Callable[..., Any], *_: object) -> HttpResponse | None:
        if request.path_info.startswith(API_PREFIX):
            return None  # each route names its `Bearer`
        to_read, to_write = getattr(view, "needs", (Role.VIEWER, Role.OPERATOR))
        need = to_read if request.method in ("GET", "HEAD") else to_write
        if need == "anyone":
            return None
        if not hasattr(request, "actor"):
            if getattr(view, "needs_tenant", True) or not request.user.is_authenticated:
                return _without_actor(request)
            if need == "administrator" and not request.user.is_superuser:
                raise _denied(AdministratorOnly())
            return None
        try:
            request.actor.require(need)
        except Forbidden as error:
            raise _denied(error) from None
        return None

    def process_exception(self, request: Request, error: Exception) -> None:
        if isinstance(error, NotFound):
            raise Http404(str(error))
        if isinstance(error, Forbidden):
            raise _denied(error)
        if isinstance(error, Refused):
            raise BadRequest(str(error))


def _denied(error: Forbidden) -> PermissionDenied:
    helper = "Ask them" if isinstance(error, AdministratorOnly) else "Ask an owner to change your role, or"
    return PermissionDenied(f"{error} {helper} to do it for you.")


class Bearer(HttpBearer):
    """An API route's least role."""

    def __init__(self, role: Role) -> None:
        super().__init__()
        self.role = role

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        actor: Actor | None = getattr(request, "actor", None)
        if actor:
            actor.require(self.role)
        return actor


VIEWER, OPERATOR, OWNER = Bearer(Role.VIEWER), Bearer(Role.OPERATOR), Bearer(Role.OWNER)
