import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from autonomy_site.management.base import AutonomyCommand
from nightshift.instance.backup import KEY, back_up


class Command(AutonomyCommand):
    help = "Write the embedded database, the workspaces and their history to one file. Missions can go on meanwhile."
    migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="It replaces an earlier backup of that name.")
        parser.add_argument("--with-key", action="store_true", help="Include the key that decrypts stored secrets.")

    def handle(self, *args: Any, **options: Any) -> None:
        count = back_up(options["file"], self.stderr.write, with_key=options["with_key"])
        self.stdout.write(f"Backed up the database and {count} workspace{'s' * (count != 1)} to {options['file']}.")
        if options["with_key"]:
            self.stdout.write("The encryption key is in it, so whoever has this file can read the stored secrets.")
        else:
            kept_in = (
                "AUTONOMY_ENCRYPTION_KEY" if os.environ.get("AUTONOMY_ENCRYPTION_KEY") else settings.DATA_DIR / KEY
            )
            self.stdout.write(
                f"The encryption key is not in it. It is kept in {kept_in}: save a copy elsewhere, or use --with-key. "
                "Without it, the secrets of models, connectors and channels must be entered again after a restore."
            )
