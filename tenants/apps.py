from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from foundation import sqlite_plans


class TenantsConfig(AppConfig):
    name = "tenants"

    def ready(self) -> None:
        import_module("tenants.notifications.models")
        post_migrate.connect(sqlite_plans.install, sender=self)
