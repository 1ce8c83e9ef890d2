"""What every sandbox back end takes and returns, and the limits that it keeps."""

import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from missions.workspace.denied import Shielded
from missions.workspace.terminal import Terminal

MAX_OUTPUT_BYTES = 64 * 1024
MAX_PROCESSES = 1024
MAX_WRITTEN_FILE_BYTES = 2 * 1024**3
MAX_FILE_BYTES_WHEN_FULL = 2**20  # the shell's own scratch files, so that a command can still delete

Ending = Literal["exit", "timeout", "stopped", "memory", "disk"]


@dataclass(frozen=True)
class Surroundings:
    """What a command gets beside the system and its workspace. Folders and files are by where it sees them."""

    writable: Mapping[str, Path] = field(default_factory=dict)
    read_only: Mapping[str, Path] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    first_on_path: Sequence[str] = ()
    last_on_path: Sequence[str] = ()
    prelude: str = ""
    """Lines for `sh`, run first."""
    hosts: Sequence[str] = ()
    """Names that lead to its one port."""
    take_connection: Callable[[socket.socket], None] | None = None
    """Without it, that port is closed."""


@dataclass(frozen=True)
class Command:
    text: str
    root: Path
    timeout_sec: int
    memory_mb: int
    toolchains: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    network: bool = False
    cancelled: Callable[[], bool] = lambda: False
    is_full: bool = False
    disk_excess: Callable[[], str | None] = lambda: None
    surroundings: Surroundings = field(default_factory=Surroundings)
    shielded: Shielded = field(default_factory=Shielded)


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    """None unless the command ended by itself."""
    output: str
    cut: bool
    ended_by: Ending
    """Too many processes count as "memory", and the output's last line then says so."""
    seconds: float


class Output:
    """The start and the end of a stream of any length, as a terminal shows it."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0
        self._terminal = Terminal(self._keep)

    @property
    def cut(self) -> bool:
        return self._dropped > 0

    def add(self, chunk: bytes) -> None:
        self._terminal.feed(chunk)

    def _keep(self, text: str) -> None:
        self._kept += text.encode()
        if (excess := len(self._kept) - MAX_OUTPUT_BYTES) > 0:
            del self._kept[MAX_OUTPUT_BYTES // 2 : MAX_OUTPUT_BYTES // 2 + excess]
            self._dropped += excess

    def note(self, sentence: str) -> None:
        self._terminal.flush()
        self._keep(f"\n[{sentence}]\n")

    def text(self) -> str:
        self._terminal.flush()
        gap = f"\n[... {self._dropped:,} bytes left out ...]\n".encode() if self.cut else b""
        data = self._kept[: MAX_OUTPUT_BYTES // 2] + gap + self._kept[MAX_OUTPUT_BYTES // 2 :]
        # PostgreSQL can't store a NUL in text.
        return data.decode(errors="replace").replace("\0", "\ufffd")
