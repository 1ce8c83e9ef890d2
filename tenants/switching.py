"""Which of a user's tenants a request is for."""

import re
from collections.abc import Sequence

from django.apps import apps
from django.http import HttpRequest

from tenants.models import Member, PublicRow

# Every form and every htmx request names the tenant whose page it came from.
FORM_FIELD = "in_tenant"
HEADER = "X-Tenant"
_ROW_ID = re.compile(r"\b[0-9a-f]{23}\b")


def named_by_page(request: HttpRequest) -> str | None:
    return request.headers.get(HEADER) or request.POST.get(FORM_FIELD)


def linked_to(request: HttpRequest, members: Sequence[Member]) -> int | None:
    """The user's tenant that a link leads into: the one of its `?tenant=SLUG`, or of the row whose id it holds."""
    if len(members) < 2 or request.method != "GET":
        return None
    tenants = {member.tenant.slug: member.tenant_id for member in members}
    if named := tenants.get(request.GET.get("tenant", "")):
        return named
    row_id = _ROW_ID.search(request.get_full_path())
    if row_id is None:
        return None
    first, *others = (
        model._base_manager.filter(pk=row_id[0], tenant__in=tenants.values()).order_by().values_list("tenant")
        for model in apps.get_models()
        if issubclass(model, PublicRow)
    )
    return next((tenant_id for (tenant_id,) in first.union(*others)), None)
