from typing import Any

from autonomy_site.management.base import CeleryCommand


class Command(CeleryCommand):
    help = "Run Celery beat, which has the workers sweep for due and abandoned work. A second one does no harm."

    def celery_arguments(self, options: dict[str, Any]) -> list[str]:
        return ["beat"]
