"""Commands as missions run them: in a workspace and its environment, within a mission's limits, and in their turn."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from django.conf import settings

from foundation.db import return_connection
from missions.config import AutonomyConfig
from missions.workspace import programs, sandbox, turns
from missions.workspace.command import Surroundings
from missions.workspace.denied import Denied, shielded
from missions.workspace.environment import Environment
from missions.workspace.files import WorkspaceError, printable
from missions.workspace.models import Workspace
from missions.workspace.packages.installed import installed_in
from missions.workspace.packages.listing import Package
from missions.workspace.packages.lock_files import name_public_registries
from missions.workspace.service import minding_conventions, own_folders
from missions.workspace.surroundings import surroundings_of
from tenants.scoping import current_tenant

if TYPE_CHECKING:
    from missions.workspace.packages.serving import Server

SETUP_TIMEOUT_SEC = 1800
_NOTHING_DENIED = Denied()


@dataclass(frozen=True)
class Ran(sandbox.CommandResult):
    installed: list[Package] = field(default_factory=list)
    downloaded: list[Package] = field(default_factory=list)
    """The others that it got: for a build, say, or for a project in a subfolder."""
    outside: str = ""
    """The source of taint that it could read, if any."""


def why_no_commands(config: AutonomyConfig) -> str | None:
    return sandbox.unavailable_reason() if config.sandbox else "The sandbox is switched off for this mission."


def can_install(config: AutonomyConfig) -> bool:
    return bool(settings.PACKAGES and config.sandbox and config.sandbox.packages)


def run_command(
    workspace: Workspace,
    config: AutonomyConfig,
    command: str,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    timeout_sec: int | None = None,
    network: bool = False,
    patience_sec: float = math.inf,
    environment: Environment | None = None,
    denied: Denied = _NOTHING_DENIED,
    may_install: bool = True,
) -> Ran:
    """The caller holds the workspace's lock. The command waits for its turn, and its time limit starts after that.

    One with a network gets no environment, since an agent may have left a program there.
    """
    if reason := why_no_commands(config):
        raise WorkspaceError(reason)
    assert config.sandbox and not (network and environment)
    limits, room, give_up_at = config.sandbox, workspace.room, time.monotonic() + patience_sec
    notes: list[str] = []

    def run(surroundings: Surroundings) -> Ran:
        with shielded(workspace.root, denied, notes.append) as shield:
            result = sandbox.run(
                command,
                workspace.root,
                timeout_sec=timeout_sec or limits.timeout_sec,
                memory_mb=limits.memory_mb,
                toolchains=programs.toolchains(),
                hidden=own_folders(),
                network=network,
                cancelled=cancelled,
                room=room,
                surroundings=surroundings,
                shielded=shield,
            )
        notes.extend(_why_hidden(path) for path in shield.hidden if path.lstrip(".") in command + result.output)
        return Ran(**vars(result))

    return_connection()
    try:
        with (
            turns.turn(current_tenant().pk, lambda: cancelled() or time.monotonic() > give_up_at),
            minding_conventions(workspace),
        ):
            if environment:
                environment.prepare(with_python=can_install(config))
                room.count_too(environment.folder)
                ran = _in_environment(run, workspace, environment, may_install and can_install(config), notes)
            else:
                ran = run(Surroundings())
    except turns.NoTurn:
        return Ran(None, "It never started: it was waiting for its turn.", False, "stopped", 0)
    return replace(ran, output="\n".join([ran.output, *(f"[{note}]" for note in notes)]))


def _in_environment(
    run: Callable[[Surroundings], Ran], workspace: Workspace, environment: Environment, online: bool, notes: list[str]
) -> Ran:
    before = installed_in(environment.home, workspace.root)
    server: Server | None = None
    with ExitStack() as held:
        if online:
            from missions.workspace.packages import serving

            server = held.enter_context(closing(serving.Server(environment.note_outside_content)))
        ran = run(surroundings_of(environment, workspace.root, server))
    after = installed_in(environment.home, workspace.root)
    if environment.is_a_schedules and any(package.registry == "npm" for package in before ^ after):
        environment.keep_node_modules(workspace.root)
    if server and server.was_used:
        name_public_registries(workspace.root)
        notes += server.problems
    downloaded = server.downloaded - after if server else set()
    return replace(ran, installed=sorted(after - before), downloaded=sorted(downloaded), outside=environment.outside)


def _why_hidden(path: str) -> str:
    if path.rpartition("/")[2] == ".git":
        return f"{printable(path)} is hidden from commands: its history holds a file that a rule forbids reading."
    return f"{printable(path) or 'The workspace'} is hidden from commands: a rule forbids reading it."


def describe(ran: sandbox.CommandResult) -> str:
    ending = {
        "exit": f"Exit code {ran.exit_code}",
        "timeout": "Killed at the time limit",
        "memory": "Killed at the memory limit",
        "disk": "Killed for lack of room",
        "stopped": "Interrupted before it ended",
    }[ran.ended_by]
    return f"{ending}\n{ran.output}".strip()
