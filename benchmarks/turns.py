"""A turn's time and bytes, beside LangGraph and DBOS: python -m benchmarks.turns PEERS_PYTHON"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import instant_model

ROUNDS = 5
SHORT, LONG, VERY_LONG = (20, 10), (1, 200), (1, 1050)


def run_once(python: str, runtime: str, url: str, shape: tuple[int, int]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as base:
        store, files = Path(base, "store"), Path(base, "files")
        store.mkdir()
        instant_model.make_files(files, shape[1])
        command = [python, "-m", f"benchmarks.runtimes.with_{runtime}", str(store), str(files), *map(str, shape)]
        printed = subprocess.check_output(command, env=os.environ | instant_model.environment(url))
    return dict(json.loads(printed.splitlines()[-1]))


def main() -> None:
    pythons = {"autonomy": sys.executable, "langgraph": sys.argv[1], "dbos": sys.argv[1]}
    runs: dict[tuple[str, tuple[int, int]], list[dict[str, Any]]] = {}
    with instant_model.serving() as url:
        for _ in range(ROUNDS):  # in turn, so that a slow moment of the machine falls on all alike
            for shape in (SHORT, LONG):
                for runtime, python in pythons.items():
                    runs.setdefault((runtime, shape), []).append(run_once(python, runtime, url, shape))
        times = run_once(sys.executable, "autonomy", url, VERY_LONG)["times"]

    def figure(runtime: str, shape: tuple[int, int], name: str) -> float:
        return float(median(run[name] for run in runs[runtime, shape]))

    print("| | ms a turn, 20 missions of 10 | ms a turn, 1 of 200 | MB on disk | MB sent | Prefix of the last |")
    print("|---|---|---|---|---|---|")
    for runtime in pythons:
        short, long = (figure(runtime, shape, "ms_a_turn") for shape in (SHORT, LONG))
        disk, sent, share = (figure(runtime, LONG, name) for name in ("on_disk", "bytes", "prefix_share"))
        print(f"| {runtime} | {short:.1f} | {long:.1f} | {disk / 1e6:.1f} | {sent / 1e6:.1f} | {share:.0%} |")
    for label, shape, name in (("Short", SHORT, "ms_a_turn"), ("Long", LONG, "ms_a_turn"), ("Bytes", LONG, "bytes")):
        best = min(figure(peer, shape, name) for peer in ("langgraph", "dbos"))
        print(f"{label}: {best / figure('autonomy', shape, name):.2f}x against the better peer")
    gaps = [later - earlier for earlier, later in pairwise(times)]
    print(f"Turns 950-1,050 take {mean(gaps[950:1050]) / mean(gaps[50:150]):.2f}x the time of turns 50-150")


if __name__ == "__main__":
    main()
