from django.apps import AppConfig
from django.conf import settings


class SiteConfig(AppConfig):
    name = "autonomy_site"

    def ready(self) -> None:
        if settings.REDIS_URL:
            from autonomy_site.hints import send_soon
            from missions.lifecycle import dispatch

            dispatch.on_hint(send_soon)
