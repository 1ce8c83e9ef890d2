from django.apps import AppConfig
from django.conf import settings


class SiteConfig(AppConfig):
    name = "autonomy_site"

    def ready(self) -> None:
        from autonomy_site.tenancy.deletion import finish_deletions
        from autonomy_site.tenancy.retention import remove_old_output
        from missions.loop.sweep import every

        every(5, finish_deletions)
        every(60, remove_old_output)
        if settings.REDIS_URL:
            from autonomy_site.hints import send_soon
            from missions import dispatch

            dispatch.on_hint(send_soon)
