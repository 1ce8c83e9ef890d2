"""Runs a function in another process, where it can be ended and holds up no thread of this one.

libgit2's diff and the parsers keep Python's interpreter lock, which the thread that renews the leases needs too.
This is not `multiprocessing`, whose children run a script's `__main__` again and can't be had in Celery's workers.
"""

import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

MAX_MEMORY_BYTES = 2 * 2**30
KEEP_IDLE_SEC = 20
_ASK_EVERY_SEC = 0.1

ResultT = TypeVar("ResultT")


class GaveUp(Exception):
    """The work took too long or too much memory, or was cancelled."""


class Helpers:
    """A few processes for one kind of work, so that it waits for no other kind. They end when they are left idle."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(max(2, min(os.cpu_count() or 1, 8)))
        self._idle: dict[_Helper, threading.Timer] = {}
        self._lock = threading.Lock()

    def run(self, work: "partial[ResultT]", seconds: float, cancelled: Callable[[], bool] = lambda: False) -> ResultT:
        """What `work` returns or raises. Its module must load without Django. The wait for a helper is not timed."""
        while not self._places.acquire(timeout=_ASK_EVERY_SEC):
            if cancelled():
                raise GaveUp
        try:
            helper = self._take()
            try:
                result, error = helper.ask(work, seconds, cancelled)
            except BaseException:
                helper.end()
                raise
            self._keep(helper)
        finally:
            self._places.release()
        if error:
            raise error
        return result

    def _take(self) -> "_Helper":
        with self._lock:
            while self._idle:
                helper, timer = self._idle.popitem()
                timer.cancel()
                if helper.is_alive():
                    return helper
                helper.end()
        return _Helper()

    def _keep(self, helper: "_Helper") -> None:
        timer = threading.Timer(KEEP_IDLE_SEC, self._dismiss, [helper])
        timer.daemon = True
        with self._lock:
            self._idle[helper] = timer
        timer.start()

    def _dismiss(self, helper: "_Helper") -> None:
        with self._lock:
            if self._idle.pop(helper, None):
                helper.end()


class _Helper:
    def __init__(self) -> None:
        # No key reaches it, and with -P no module of the current folder, which may be a workspace.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PYTHONPATH": os.pathsep.join(path for path in sys.path if path), "PYTHONUTF8": "1"}
            | {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ},  # git's settings
            start_new_session=True,  # Ctrl+C is for the parent
        )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(
        self, work: "partial[ResultT]", seconds: float, cancelled: Callable[[], bool]
    ) -> tuple[ResultT, Exception | None]:
        questions, answers = self._process.stdin, self._process.stdout
        assert questions
        assert answers
        answered = select.poll()
        answered.register(answers, select.POLLIN)
        try:
            pickle.dump((work, seconds), questions)
            questions.flush()
            give_up_at = time.monotonic() + seconds
            while not answered.poll(_ASK_EVERY_SEC * 1000):
                if cancelled() or time.monotonic() > give_up_at:
                    raise GaveUp
            answer: tuple[ResultT, Exception | None] = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise GaveUp from None
        return answer

    def end(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer
    os.nice(10)
    with suppress(ValueError, OSError):  # macOS has no such limit, and the host's own may be lower
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    with suppress(EOFError, BrokenPipeError, MemoryError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def _answer(work: Callable[[], Any], seconds: float) -> tuple[Any, Exception | None]:
    signal.alarm(int(seconds) + 5)  # ends it even if its parent has died meanwhile
    try:
        return work(), None
    except MemoryError:
        raise
    except Exception as error:
        return None, error
    finally:
        signal.alarm(0)


if __name__ == "__main__":
    _serve()
