from django.apps import AppConfig


class JournalConfig(AppConfig):
    name = "journal"

    def ready(self) -> None:
        from journal.record import record_change
        from tenants.signals import changed

        changed.connect(record_change)
