"""Who is asking, and what they may do. Every request passes through here."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from django.contrib.auth.models import AnonymousUser, User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails
from ninja.security import HttpBearer

from tenants.errors import Forbidden, NotFound
from tenants.models import Member, Role, Tenant, Token
from tenants.scoping import across_tenants, in_tenant

API_PREFIX = "/v1/"
SESSION_TENANT = "tenant"
Need = Role | Literal["anyone", "administrator"]
ViewT = TypeVar("ViewT", bound=Callable[..., Any])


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
            raise Forbidden("Only the instance's administrator can do this.")
        if isinstance(need, Role) and not self.role.covers(need):
            raise Forbidden(f"This needs the {need} role, and yours is {self.role}.")


class Request(HttpRequest):
    """A request that has passed `AccessMiddleware`."""

    actor: Actor
    htmx: HtmxDetails


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def actor_for_token(authorization: str) -> Actor | None:
    scheme, _, secret = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        return None
    with across_tenants():
        live = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()))
        token = live.select_related("tenant", "member").filter(digest=token_digest(secret.strip())).first()
    if token is None:
        return None
    role = Role(token.role)
    if token.member and not Role(token.member.role).covers(role):  # a demoted member's tokens are demoted too
        role = Role(token.member.role)
    return Actor(token.tenant, role, f"token {token.name}", token.member)


def actor_for_user(user: User | AnonymousUser, tenant_id: int | None) -> Actor | None:
    """The user in the tenant they chose or, failing that, in their first."""
    if not isinstance(user, User):
        return None
    with across_tenants():
        members = list(Member.objects.filter(user_id=user.pk).select_related("tenant").order_by("pk"))
    if not members:
        return None
    member = next((each for each in members if each.tenant_id == tenant_id), members[0])
    return Actor(member.tenant, Role(member.role), user.get_username(), member, user.is_superuser)


def needs(read: Need, write: Need | None = None) -> Callable[[ViewT], ViewT]:
    """Who may open a page, and who may post to it. An unmarked page needs a viewer, and an operator to post."""

    def mark(view: ViewT) -> ViewT:
        vars(view)["needs"] = (read, write or read)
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
            actor = actor_for_user(request.user, request.session.get(SESSION_TENANT))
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
            if request.htmx:
                return HttpResponseClientRedirect(redirect_to_login(request.htmx.current_url_abs_path or "/").url)
            return redirect_to_login(request.get_full_path())
        try:
            request.actor.require(need)
        except Forbidden as error:
            raise PermissionDenied(str(error)) from None
        return None

    def process_exception(self, request: Request, error: Exception) -> None:
        if isinstance(error, NotFound):
            raise Http404(str(error))
        if isinstance(error, Forbidden):
            raise PermissionDenied(str(error))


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
