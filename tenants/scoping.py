"""The tenant in scope. With none, every query and write of a tenant's rows fails."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, cast

from django_scopes import ScopeError, get_scope, scope, scopes_disabled

if TYPE_CHECKING:
    from tenants.models import Tenant


def in_tenant(tenant: "Tenant") -> AbstractContextManager[None]:
    if tenant is None:  # django-scopes would take None to mean "every tenant"
        raise ScopeError("A scope needs a tenant.")
    return cast(AbstractContextManager[None], scope(tenant=tenant))


def across_tenants() -> AbstractContextManager[None]:
    """For the few jobs of the instance itself, such as the sweep."""
    return cast(AbstractContextManager[None], scopes_disabled())


def current_tenant() -> "Tenant":
    if (tenant := get_scope().get("tenant")) is None:
        raise ScopeError("No tenant is in scope.")
    return cast("Tenant", tenant)
