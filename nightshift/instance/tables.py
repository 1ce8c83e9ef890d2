"""Every kind of row that a tenant has, found by introspection so that a new model is never forgotten."""

from graphlib import TopologicalSorter

from django.apps import apps
from django.db.models import QuerySet

from tenants.models import Tenant, TenantRow


def tenant_models() -> list[type[TenantRow]]:
    """Each comes after those that its rows can't do without."""
    models = [model for model in apps.get_models() if issubclass(model, TenantRow) and not model._meta.proxy]
    needed = {
        model: [
            other
            for other in models
            if any(field.related_model is other and not field.null for field in model._meta.concrete_fields)
        ]
        for model in models
    }
    return list(TopologicalSorter(needed).static_order())


def rows_of(model: type[TenantRow], tenant: Tenant) -> QuerySet[TenantRow]:
    """By the plain manager, which hides no row, needs no scope and lets events be deleted."""
    return model._base_manager.filter(tenant=tenant).order_by()
