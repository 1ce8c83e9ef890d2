"""The queue for the sandbox: only so many commands run at once on one machine, and tenants take turns.

Each process lines up a tenant's commands in order. The first of each line, and each command that runs, holds a locked
ticket in a folder that the machine's processes share. The kernel unlocks those of a process that dies.
"""

import fcntl
import os
import secrets
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from filelock import FileLock

from missions.config import SandboxLimits

_LOOK_EVERY_SEC = 0.25
_RUNNING, _WAITING = "running", "waiting"

_lines: defaultdict[int, deque[threading.Event]] = defaultdict(deque)
_lines_lock = threading.Lock()
_this_thread = threading.local()


class NoTurn(Exception):
    """The wait was given up, and the command never started."""


class _Ticket(NamedTuple):
    state: str
    since: str
    tenant: str
    mark: str

    @property
    def name(self) -> str:
        return "-".join(self)


def most_at_once() -> int:
    return settings.COMMANDS or _what_the_machine_holds()


@cache
def _what_the_machine_holds() -> int:
    """Two for each core, since commands also wait, and no more than fit in memory at the usual limit."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # a container's limit, which may be "max"
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1, min(2 * len(os.sched_getaffinity(0)), memory // (SandboxLimits().memory_mb << 20)))


@contextmanager
def turn(tenant_id: int, give_up: Callable[[], bool]) -> Iterator[None]:
    """Wait for a place, and hold it. The next goes to the tenant with the fewest running, then to the longest wait.

    A thread that holds one already keeps it.
    """
    if vars(_this_thread).get("has_turn"):
        yield
        return
    with ExitStack() as held:
        held.callback(_wake_the_first_of_each_line)
        with _first_in_line(tenant_id, give_up) as woken:
            folder = _folder()
            ticket = _Ticket(_WAITING, f"{time.time_ns():020}", str(tenant_id), secrets.token_hex(4))
            running = ticket._replace(state=_RUNNING)
            with _guard(folder):
                fcntl.flock(held.enter_context((folder / ticket.name).open("x")), fcntl.LOCK_EX)
            held.callback(_hand_in, folder, ticket, running)
            while not _admitted(folder, ticket, running):
                woken.wait(_LOOK_EVERY_SEC)
                woken.clear()
                if give_up():
                    raise NoTurn
        _this_thread.has_turn = True
        held.callback(vars(_this_thread).clear)
        yield


@contextmanager
def _first_in_line(tenant_id: int, give_up: Callable[[], bool]) -> Iterator[threading.Event]:
    woken = threading.Event()
    with _lines_lock:
        line = _lines[tenant_id]
        line.append(woken)
    try:
        while line[0] is not woken:
            woken.wait(_LOOK_EVERY_SEC)
            if give_up():
                raise NoTurn
        yield woken
    finally:
        with _lines_lock:
            line.remove(woken)
        _wake_the_first_of_each_line()


def _wake_the_first_of_each_line() -> None:
    with _lines_lock:
        for line in filter(None, _lines.values()):
            line[0].set()


def _folder() -> Path:
    """Machines may share the data folder. Containers on one machine have the same boot id."""
    machine = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    folder = Path(settings.DATA_DIR, "locks", f"commands-{machine}")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _guard(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), poll_interval=0.005)


def _hand_in(folder: Path, *tickets: _Ticket) -> None:
    for ticket in tickets:
        (folder / ticket.name).unlink(missing_ok=True)


def _admitted(folder: Path, mine: _Ticket, as_running: _Ticket) -> bool:
    with _guard(folder):
        tickets = [_Ticket(*path.name.split("-")) for path in folder.glob("*-*-*-*")]
        running = Counter(each.tenant for each in tickets if each.state == _RUNNING and _is_held(folder, each))
        free = most_at_once() - running.total()
        if free <= 0:
            return False
        waiting = sorted((each for each in tickets if each.state == _WAITING), key=lambda t: (running[t.tenant], t))
        if sum(_is_held(folder, each) for each in waiting[: waiting.index(mine)]) >= free:
            return False
        (folder / mine.name).rename(folder / as_running.name)
        return True


def _is_held(folder: Path, ticket: _Ticket) -> bool:
    """One that its process left behind is thrown away."""
    try:
        with (folder / ticket.name).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    _hand_in(folder, ticket)
    return False
