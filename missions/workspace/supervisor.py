"""Watches one run of bubblewrap: reads its output, measures it, and ends it at a limit.

The calling thread starts bubblewrap and stays until it has ended, because `--die-with-parent` follows that thread.
"""

import json
import os
import re
import selectors
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from missions.workspace import command as limits
from missions.workspace.command import Command, Ending, Output
from missions.workspace.files import WorkspaceError
from missions.workspace.packages import window

_MEASURE_EVERY_SEC = 0.05
_ASK_EVERY_SEC = 0.1
_PATIENCE_SEC = 10
_READ_BYTES = 64 * 1024
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)


def supervise(
    program: str, options: list[str], descriptors: list[int], command: Command, output: Output
) -> tuple[int | None, Ending]:
    reading, writing = os.pipe()
    held_until, go_ahead = os.pipe()  # the command waits for a byte, so that its port is open when it starts
    with os.fdopen(reading, "rb") as reports, os.fdopen(go_ahead, "wb", buffering=0) as start, ExitStack() as opened:
        try:
            process = subprocess.Popen(
                [program, "--json-status-fd", str(writing), "--block-fd", str(held_until), *options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[writing, held_until, *descriptors],
                # A command can read the environment of bubblewrap's own process.
                env={},
                start_new_session=True,
            )
        except OSError as error:
            raise WorkspaceError(f"The sandbox could not start: {error.strerror}.") from error
        finally:
            os.close(writing)
            os.close(held_until)
        with process:
            assert process.stdout
            first = json.loads(reports.readline() or "{}").get("child-pid")
            try:
                listener = _open_port(first, command, output, opened)
                with suppress(BrokenPipeError):
                    start.write(b".")
                ended_by = _watch(process.stdout.fileno(), listener, process, first, command, output)
            finally:
                _end(process, first)
            os.set_blocking(process.stdout.fileno(), False)
            output.add(process.stdout.read() or b"")
        if ended_by != "exit":
            return None, ended_by
        # bubblewrap reports an exit code only if it got as far as starting the command.
        if b"exit-code" not in reports.read() and process.returncode == 1:
            raise WorkspaceError(f"The sandbox could not start: {output.text().strip()}.")
        return process.returncode, "exit"


def _open_port(first: int | None, command: Command, output: Output, opened: ExitStack) -> socket.socket | None:
    if first and command.surroundings.take_connection:
        try:
            return opened.enter_context(window.listen_in(first))
        except OSError as error:
            output.note(f"No package can be installed: the gateway's port did not open. {error.strerror or error}.")
    return None


def _watch(
    pipe: int,
    listener: socket.socket | None,
    process: subprocess.Popen[bytes],
    first: int | None,
    command: Command,
    output: Output,
) -> Ending:
    started = measured = asked = seen = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        if listener:
            selector.register(listener, selectors.EVENT_READ)
        while process.poll() is None:
            # bubblewrap holds the pipe too, so its end means that the command is over.
            if not (is_open := pipe in selector.get_map()):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_MEASURE_EVERY_SEC)
            for ready, _ in selector.select(_MEASURE_EVERY_SEC) if is_open else ():
                if ready.fileobj is listener:
                    assert listener and command.surroundings.take_connection
                    with suppress(OSError):
                        command.surroundings.take_connection(listener.accept()[0])
                elif chunk := os.read(pipe, _READ_BYTES):
                    output.add(chunk)
                else:
                    selector.unregister(pipe)
            now = time.monotonic()
            if now - started >= command.timeout_sec and process.poll() is None:
                return "timeout"
            if now - asked >= _ASK_EVERY_SEC:
                asked = now
                if command.cancelled():
                    return "stopped"
            if first and now - measured >= _MEASURE_EVERY_SEC:
                measured = now
                if reason := command.disk_excess():
                    output.note(reason)
                    return "disk"
                if processes := _processes(first):
                    seen = now
                    if excess := _excess(processes, command.memory_mb):
                        output.note(f"The command was ended: it used more than {excess}.")
                        return "memory"
                elif now - seen > _PATIENCE_SEC and process.poll() is None:
                    raise WorkspaceError("The command was ended, because its use of memory can't be measured here.")
    if reason := command.disk_excess():  # it was quicker than a measurement
        output.note(reason)
    return "exit"


def _processes(first: int) -> list[Path]:
    """The sandbox's processes, as its own /proc lists them."""
    proc = Path(f"/proc/{first}/root/proc")
    with suppress(OSError):
        # Until the sandbox is set up, this is still the host's /proc.
        if proc.stat().st_dev != Path("/proc").stat().st_dev:
            return [path for path in proc.iterdir() if path.name.isdigit()]
    return []


def _excess(processes: list[Path], memory_mb: int) -> str | None:
    statuses = {process: _read(process / "status") for process in processes[: limits.MAX_PROCESSES + 1]}
    # The kernel's own limit on processes doesn't bind root.
    if sum(_total(_THREADS, status) or 1 for status in statuses.values()) > limits.MAX_PROCESSES:
        return f"{limits.MAX_PROCESSES} processes and threads"
    resident = {process: _total(_RESIDENT, status) for process, status in statuses.items()}
    if sum(resident.values()) <= memory_mb * 1024:
        return None
    # That sum counts the pages that forked processes share once for each. The exact one is slower to get.
    exact = sum(_total(_PROPORTIONAL, _read(process / "smaps_rollup")) or size for process, size in resident.items())
    return f"{memory_mb} MB of memory" if exact > memory_mb * 1024 else None


def _end(process: subprocess.Popen[bytes], first: int | None) -> None:
    """When a sandbox's first process dies, the kernel kills all others, and makes it a zombie once they are gone."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.kill(first or process.pid, signal.SIGKILL)
    process.wait()
    deadline = time.monotonic() + _PATIENCE_SEC
    while first and time.monotonic() < deadline:
        status = _read(Path(f"/proc/{first}/status"))
        if not status or b"\nState:\tZ" in status:
            return
        time.sleep(0.001)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))
