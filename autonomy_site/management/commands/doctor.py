import json
from contextlib import suppress
from typing import Any

from django.core.management.base import CommandError, CommandParser

from autonomy_site.management.base import AutonomyCommand
from nightshift.health.doctor import examine
from nightshift.instance.database import keep_private, migrate


class Command(AutonomyCommand):
    help = "Check the installation, say how to fix what is wrong, and write status.json."
    migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--brain", action="store_true", help="Also test the model, with a few small paid calls.")
        parser.add_argument("--connect", action="store_true", help="Also check the running server.")
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
        parser.add_argument(
            "--tenant", metavar="SLUG", help="Check this tenant alone. --brain tests one tenant's model."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        with suppress(OSError):  # the check of the disk tells of that
            keep_private()
        found = examine(options["tenant"], brain=options["brain"], connect=options["connect"], set_up=migrate)
        if options["json"]:
            self.stdout.write(json.dumps(found, indent=2))
        else:
            self._print("The installation", found["components"])
            for slug, part in found["tenants"].items():
                self._print(f"\nThe tenant {slug}", part["components"] | {"ticks": _ticks(part)})
            if found["ok"]:
                self.stdout.write("\nEvery required check passed.")
        if not found["ok"]:
            raise CommandError("A required check failed.")

    def _print(self, heading: str, components: dict[str, dict[str, str]]) -> None:
        self.stdout.write(heading)
        styles = {"ok": self.style.SUCCESS, "warning": self.style.WARNING, "failed": self.style.ERROR}
        for name, found in components.items():
            state = styles.get(found["state"], self.style.HTTP_SUCCESS)(f"{found['state']:<8}")
            self.stdout.write(f"  {state} {name}: {_printable(found['detail'])}")
            if found["fix"]:
                self.stdout.write(f"{'':<11}Fix: {found['fix']}")


def _ticks(part: dict[str, Any]) -> dict[str, str]:
    if why := part["paused_because"]:
        return {"state": "warning", "detail": f"They are paused. {why}", "fix": "Remove that cause, and they go on."}
    if part["next_tick_at"]:
        return {"state": "ok", "detail": f"The next is due at {part['next_tick_at']}.", "fix": ""}
    return {"state": "idle", "detail": "Autonomy is off.", "fix": ""}


def _printable(text: str) -> str:
    """A server's error must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)
