from typing import Any

from autonomy_site.management.base import CeleryCommand
from nightshift.health.heartbeat import Job


class Command(CeleryCommand):
    job = Job.SCHEDULER
    help = "Run Celery beat, which has the workers sweep for due and abandoned work. A second one does no harm."

    def celery_arguments(self, options: dict[str, Any]) -> list[str]:
        return ["beat"]
