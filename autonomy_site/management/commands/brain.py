from typing import Any

from django.core.management.base import CommandParser

from autonomy_site.management.base import TenantCommand
from foundation.values import parse
from nightshift.report.narrative import report_for
from nightshift.report.schemas import WindowQuery
from nightshift.ticks.tick import preview, tick_now
from tenants.access import Actor


class Command(TenantCommand):
    help = (
        "Ask the tenant's brain. propose-actions shows what a tick would do, and tick does it. "
        "humanize-night-shift prints the report of the last hours, in Markdown."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["propose-actions", "tick", "humanize-night-shift"])
        parser.add_argument("--hours", default="24", help="How far back the report goes.")
        parser.add_argument("--since", metavar="TIME", help="Its start, in place of --hours: 2027-01-31T22:00.")
        parser.add_argument("--until", metavar="TIME", help="Its end, if not now.")
        parser.add_argument("--json", action="store_true", help="Print what the API would answer.")

    def act(self, actor: Actor, options: dict[str, Any]) -> None:
        getattr(self, options["action"].replace("-", "_"))(actor, options)

    def propose_actions(self, actor: Actor, options: dict[str, Any]) -> None:
        self.stdout.write(preview(actor).model_dump_json(indent=2))

    def tick(self, actor: Actor, options: dict[str, Any]) -> None:
        self.stdout.write(tick_now(actor).model_dump_json(indent=2))

    def humanize_night_shift(self, actor: Actor, options: dict[str, Any]) -> None:
        query = parse(WindowQuery, {name: options[name] for name in WindowQuery.model_fields})
        report = report_for(actor, query.window())
        self.stdout.write(report.model_dump_json(indent=2) if options["json"] else report.text)
