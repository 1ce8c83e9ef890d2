"""Runs a command in a sandbox, or not at all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from missions.workspace.bubblewrap import Bubblewrap
from missions.workspace.command import Command, CommandResult, Surroundings
from missions.workspace.denied import Shielded
from missions.workspace.files import WorkspaceError
from missions.workspace.room import Room

__all__ = ["Backend", "Command", "CommandResult", "run", "unavailable_reason"]

MAX_COMMAND_BYTES = 100_000


class Backend(Protocol):
    def unavailable_reason(self) -> str | None:
        """Why commands can't run on this machine and what to do about it, or None if they can."""

    def run(self, command: Command) -> CommandResult:
        """Run the command, and return only once every process that it started has ended."""


backend: Backend = Bubblewrap()


def unavailable_reason() -> str | None:
    return backend.unavailable_reason()


def run(
    command: str,
    root: Path,
    *,
    timeout_sec: int,
    memory_mb: int,
    toolchains: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    network: bool = False,
    cancelled: Callable[[], bool] = lambda: False,
    room: Room | None = None,
    surroundings: Surroundings | None = None,
    shielded: Shielded | None = None,
) -> CommandResult:
    """Run a shell command in a workspace. Raises WorkspaceError if it can't be started."""
    if reason := unavailable_reason():
        raise WorkspaceError(reason)
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in command):
        raise WorkspaceError("The command holds a NUL or a broken character. Write it as an escape.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise WorkspaceError(f"The command is longer than {MAX_COMMAND_BYTES:,} bytes. Put it in a file and run that.")
    if not root.is_dir():
        raise WorkspaceError("The workspace's folder does not exist.")
    wanted = Command(command, root.resolve(), timeout_sec, memory_mb, toolchains, hidden, network, cancelled)
    wanted = replace(wanted, surroundings=surroundings or Surroundings(), shielded=shielded or Shielded())
    return backend.run(replace(wanted, is_full=room.is_full(), disk_excess=room.watch()) if room else wanted)
