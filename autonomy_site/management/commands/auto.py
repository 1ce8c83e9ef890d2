import argparse
import json
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from rich.console import Console

from autonomy_site.management import terminal
from autonomy_site.management.base import TenantCommand
from foundation.errors import Conflict, Invalid, Refused
from foundation.values import parse
from missions.api.schemas import MissionOut
from missions.config import AutonomyConfig, default_level
from missions.lifecycle import cards
from missions.loop.foreground import Follower, pin
from missions.loop.worker.lease import this_process
from missions.models import Mission
from missions.services import control
from missions.services.decisions import decide
from missions.services.launch import Attachment, NewMission, launch
from tenants.access import Actor

FAILED, WAITING = 1, 3
_TAKE_JSON = ("verification_hooks", "sandbox", "rules")


class Command(TenantCommand):
    help = (
        "Run a mission in this terminal. "
        "Exits with 0 if it completed or reached its step cap, 3 if it waits or is paused, and 1 if it failed."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("text", help="The mission.")
        parser.add_argument("--offline", action="store_true", help="Use the offline brain.")
        parser.add_argument("--json", action="store_true", help="Print the mission as JSON, and progress to stderr.")
        parser.add_argument("--workspace", dest="folder", type=Path, metavar="DIR", help="Work in this folder.")
        parser.add_argument("--attach", type=Path, action="append", default=[], metavar="FILE", help="Add this file.")
        parser.add_argument("--until-passes", metavar="COMMAND", help="Keep going until this command succeeds.")
        for name, field in AutonomyConfig.model_fields.items():
            flag = "--workspace-name" if name == "workspace" else f"--{name.replace('_', '-')}"
            if field.annotation is bool:
                parser.add_argument(flag, dest=name, action=argparse.BooleanOptionalAction, help=field.description)
            else:
                parser.add_argument(
                    flag, dest=name, metavar="JSON" if name in _TAKE_JSON else "X", help=field.description
                )

    def act(self, actor: Actor, options: dict[str, Any]) -> None:
        console = Console(stderr=options["json"], soft_wrap=True)
        attachments = [_attachment(path) for path in options["attach"]]
        mission = launch(actor, _new_mission(options), attachments, host_folder=options["folder"], pinned_until=pin())
        follower = Follower(mission.id, partial(terminal.show_event, console))
        signal.signal(signal.SIGINT, _interrupt_once)
        try:
            mission = follower.run()
            while sys.stdin.isatty() and _decide_one(actor, mission, console):
                mission = follower.run()
        except (KeyboardInterrupt, EOFError):
            try:
                control.stop(actor, mission.id)
            except Conflict as error:
                console.print(str(error), markup=False)
            mission = follower.run()
        if options["json"]:
            self.stdout.write(MissionOut.of(mission).model_dump_json(indent=2))
        else:
            terminal.show_report(console, mission)
        if mission.status != Mission.Status.FINISHED:
            sys.exit(WAITING)
        if mission.reason not in (Mission.Reason.COMPLETED, Mission.Reason.MAX_STEPS):
            sys.exit(FAILED)


def _interrupt_once(*_: object) -> None:
    """A second Ctrl+C would cut the stopping short, and leave the mission running. The process ends in any case."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    this_process.shut_down()
    raise KeyboardInterrupt


def _new_mission(options: dict[str, Any]) -> NewMission:
    if options["folder"] and options["workspace"]:
        raise Invalid("Give --workspace or --workspace-name, not both.")
    values = {name: options[name] for name in NewMission.model_fields if options.get(name) is not None}
    values.setdefault("level", default_level(options["folder"]))
    for name in _TAKE_JSON:
        if values.get(name, "").lstrip().startswith(("{", "[")):
            try:
                values[name] = json.loads(values[name])
            except ValueError as error:
                raise Invalid(f"{name}: This is not valid JSON. {error}") from None
    if isinstance(hook := values.get("verification_hooks"), dict):
        values["verification_hooks"] = [hook]
    if command := options["until_passes"]:
        values["verification_hooks"] = [*values.get("verification_hooks", []), {"kind": "command", "command": command}]
    return parse(NewMission, values)


def _attachment(path: Path) -> Attachment:
    try:
        return Attachment(path.name, iter(partial(path.open("rb").read, 2**20), b""))
    except OSError as error:
        raise Invalid(f"{path} can't be read: {error.strerror}.") from None


def _decide_one(actor: Actor, mission: Mission, console: Console) -> bool:
    """Put the mission's oldest card to the person, and say whether to go on."""
    card = cards.pending().filter(mission=mission).order_by("pk").first()
    decision = terminal.ask_about(console, card) if card else None
    if card and decision:
        try:
            decide(actor, card.id, decision)
        except Refused as error:
            console.print(str(error), markup=False)
    return decision is not None
