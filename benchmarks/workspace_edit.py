"""Times one recorded edit in a small and a large workspace: python -m benchmarks.workspace_edit"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from missions.workspace.files import Folder
from missions.workspace.history import History

SIZES = (20, 20_000)
EDITS = 200


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def edit(history: History, folder: Folder, number: int) -> None:
    history.begin(str(number), ["7.txt"])
    folder.write("7.txt", f"edit {number}\n".encode())
    history.commit(str(number), ["7.txt"])


def main() -> None:
    with tempfile.TemporaryDirectory() as base:
        spaces = {}
        for size in SIZES:
            root = Path(base, str(size))
            root.mkdir()
            for number in range(size):
                (root / f"{number}.txt").write_text(f"line of file {number}\n" * 50)
            time.sleep(0.1)
            history = History(root, root.with_suffix(".git"))
            first = milliseconds(history.checkpoint)
            again = statistics.median(milliseconds(history.checkpoint) for _ in range(5))
            print(f"{size} files: first scan {first:.0f} ms, later scans {again:.1f} ms")
            spaces[size] = (history, Folder(root))
        # The sizes take turns, so that other load on the machine falls on both alike.
        rounds = [[milliseconds(partial(edit, *spaces[size], number)) for size in SIZES] for number in range(EDITS)]
        for size, times in zip(SIZES, zip(*rounds, strict=True), strict=True):
            print(f"{size} files: one edit with its record {statistics.median(times):.1f} ms")


if __name__ == "__main__":
    main()
