import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from autonomy_site.management.base import AutonomyCommand
from nightshift.instance.backup import KEY, key_digest
from nightshift.instance.database import apply_migrations, sole_use
from nightshift.instance.restore import Restored, pause_everything, restore


class Command(AutonomyCommand):
    help = (
        "Restore a backup into a data folder that is not in use. What the folder holds is set aside, not deleted. "
        "With DATABASE_URL, the rows go into that PostgreSQL database, which must be unused."
    )
    migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("file", nargs="?", type=Path, metavar="FILE")
        source.add_argument("--pause-only", action="store_true", help="After pg_restore: pause what was restored.")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["pause_only"]:
            with sole_use():
                apply_migrations()
                paused = pause_everything()
        else:
            restored = restore(options["file"])
            paused = restored.paused
            self.stdout.write(f"Restored the backup of {restored.manifest.made_at:%Y-%m-%d %H:%M} UTC.")
            if restored.set_aside:
                self.stdout.write(f"What the folder held is now in {restored.set_aside}.")
            self.stdout.write(_about_the_key(restored))
        self.stdout.write(
            f"Ticks and schedules are off, and {paused} unfinished mission{' is' if paused == 1 else 's are'} paused. "
            "What was sent or spent after the backup is not on record: check before you resume anything."
        )


def _about_the_key(restored: Restored) -> str:
    from_environment = bool(os.environ.get("AUTONOMY_ENCRYPTION_KEY"))
    if key_digest(settings.ENCRYPTION_KEY) == restored.manifest.key_digest:
        return "The encryption key here is the one that the backup needs."
    if restored.has_key:
        advice = " Unset AUTONOMY_ENCRYPTION_KEY, which holds another." if from_environment else ""
        return f"The encryption key was restored to {settings.DATA_DIR / KEY}.{advice}"
    place = "AUTONOMY_ENCRYPTION_KEY" if from_environment else settings.DATA_DIR / KEY
    return (
        f"The encryption key here is not the backup's, so its secrets can't be read. Put your saved key in {place}, "
        "or start Autonomy, which names them, and enter them again under Settings."
    )
