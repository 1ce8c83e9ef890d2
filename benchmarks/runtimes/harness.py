"""What the three runtimes' scripts share: their arguments, a warm-up, and the clock."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.instant_model import tally, task

STORE, FILES = Path(sys.argv[1]), Path(sys.argv[2])
MISSIONS, TURNS = int(sys.argv[3]), int(sys.argv[4])


def read_file(path: str) -> str:
    """Read a file."""
    return (FILES / path).read_text()


def measure(run_mission: Callable[[str], str]) -> None:
    """Imports, connections and the first mission are left out for every runtime."""
    url = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
    run_mission(task(3))
    tally(url)
    started = time.perf_counter()
    answers = [run_mission(task(TURNS)) for _ in range(MISSIONS)]
    seconds = time.perf_counter() - started
    sent = tally(url)
    assert (answers, sent["requests"]) == (["All read."] * MISSIONS, MISSIONS * (TURNS + 1)), answers
    on_disk = sum(file.stat().st_size for file in STORE.rglob("*") if file.is_file())
    print(json.dumps(sent | {"ms_a_turn": seconds * 1000 / sent["requests"], "on_disk": on_disk}))
