from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError
from django.utils import timezone

from foundation.errors import Refused
from nightshift.health.heartbeat import Job
from nightshift.health.process import running
from nightshift.instance.database import migrate
from tenants.access import Actor
from tenants.accounts import DEFAULT_TENANT, find_tenant, local_actor
from tenants.scoping import in_tenant

BAD_USAGE = 2


class AutonomyCommand(BaseCommand):
    """Migrates first, and shows a refusal as one line."""

    requires_system_checks: list[str] = []
    migrates = True
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        # Read before Django starts, by the `autonomy` command. It is declared here for the help.
        parser.add_argument("--data-dir", metavar="DIR", help="The folder of the database, keys and workspaces.")
        return parser

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.migrates:
                migrate()
            return super().execute(*args, **options)
        except Refused as error:
            raise CommandError(str(error), returncode=BAD_USAGE) from None
        except OperationalError as error:
            raise CommandError(f"The database can't be used: {error}") from None


class TenantCommand(AutonomyCommand):
    """Runs `act` as the administrator, in one tenant."""

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--tenant", default=DEFAULT_TENANT, metavar="SLUG", help="The tenant to act for.")
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        tenant = find_tenant(options["tenant"])
        with in_tenant(tenant), timezone.override(tenant.timezone):
            self.act(local_actor(tenant), options)

    def act(self, actor: Actor, options: dict[str, Any]) -> None:
        raise CommandError("This command has nothing to do.")


class CeleryCommand(AutonomyCommand):
    job: Job

    def celery_arguments(self, options: dict[str, Any]) -> list[str]:
        return []

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError("Set REDIS_URL. Without it, `autonomy up` runs missions itself.", returncode=BAD_USAGE)
        from autonomy_site.celery import app

        with running(self.job):
            app.start(["--quiet", *self.celery_arguments(options)])
