from typing import Any

from django.core.management.base import CommandParser

from autonomy_site.management.base import AutonomyCommand
from tenants.passwords import reset_password


class Command(AutonomyCommand):
    help = "Give a user a new random password, which is the last line printed, and sign them out everywhere."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["reset"])
        parser.add_argument("username")

    def handle(self, *args: Any, **options: Any) -> None:
        password = reset_password(options["username"])
        self.stdout.write(f"The new password. It is shown only this once, and can be changed at /account/:\n{password}")
