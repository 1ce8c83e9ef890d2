from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_out
from django.db.models.signals import post_migrate


class JournalConfig(AppConfig):
    name = "journal"

    def ready(self) -> None:
        from journal import entries, fulltext
        from journal.live import check_sockets_again
        from journal.record import appended, record_change
        from tenants.signals import changed

        changed.connect(record_change)
        appended.connect(entries.follow)
        user_logged_out.connect(check_sockets_again)
        post_migrate.connect(fulltext.install, sender=self)
