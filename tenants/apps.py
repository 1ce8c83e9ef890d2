from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from tenants import planner


class TenantsConfig(AppConfig):
    name = "tenants"

    def ready(self) -> None:
        import_module("tenants.notifications.models")
        post_migrate.connect(planner.install, sender=self)
