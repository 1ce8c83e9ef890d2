"""The `autonomy` command. It starts Django only once it knows that there is something to run."""

import argparse
import gc
import os
import sys

COMMANDS = {
    "up": "Serve the dashboard, and run missions",
    "auto": "Run a mission in this terminal",
    "brain": "Preview or run a tick, or print the report of the night",
    "doctor": "Check the installation, and say how to fix it",
    "tenant": "Create a tenant and print its API token",
    "password": "Reset a user's password",
    "worker": "Run missions from Redis, on one of several machines",
    "scheduler": "Find the work that is due, for those workers",
    "backup": "Write the database, workspaces and history to a file",
    "restore": "Restore such a file",
}


def _usage() -> str:
    commands = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    return f"usage: autonomy COMMAND [--data-dir DIR] ...\n\n{commands}\n\nSee: autonomy COMMAND --help"


def main() -> None:
    if sys.argv[1:] in ([], ["--help"], ["-h"], ["help"]):
        print(_usage())
        return
    if sys.argv[1:] == ["--version"]:
        from importlib.metadata import version

        print(f"autonomy {version('autonomy')}")
        return
    early = argparse.ArgumentParser(prog="autonomy", add_help=False, allow_abbrev=False)
    early.add_argument("--data-dir")
    known, arguments = early.parse_known_args()
    if known.data_dir:
        os.environ["AUTONOMY_DATA_DIR"] = known.data_dir
    os.environ["DJANGO_SETTINGS_MODULE"] = "autonomy_site.settings"

    gc.disable()  # imports make no garbage, and searching them for it took a third of a short command
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands

    try:
        django.setup()
    except (ImproperlyConfigured, OSError) as error:
        print(f"autonomy: {error}", file=sys.stderr)
        sys.exit(2)
    gc.freeze()
    gc.enable()
    if not arguments or arguments[0] not in get_commands():
        print(f"autonomy: there is no such command.\n{_usage()}", file=sys.stderr)
        sys.exit(2)
    execute_from_command_line(["autonomy", *arguments])
