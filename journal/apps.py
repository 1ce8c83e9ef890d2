from django.apps import AppConfig
from django.db.models.signals import post_migrate


class JournalConfig(AppConfig):
    name = "journal"

    def ready(self) -> None:
        from journal import fulltext
        from journal.record import record_change
        from tenants.signals import changed

        changed.connect(record_change)
        post_migrate.connect(fulltext.install, sender=self)
