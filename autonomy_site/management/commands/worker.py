from typing import Any

from django.core.management.base import CommandParser

from autonomy_site.management.base import CeleryCommand
from nightshift.health.heartbeat import Job


class Command(CeleryCommand):
    job = Job.WORKER
    help = "Run missions as a Celery worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--concurrency", type=int, default=64, help="How many missions it runs at once.")

    def celery_arguments(self, options: dict[str, Any]) -> list[str]:
        # Threads, because a mission mostly waits for its model.
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        return ["worker", "--pool=threads", f"--concurrency={options['concurrency']}", *quiet]
