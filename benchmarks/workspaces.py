"""Edits, scans, uploads and diffs, small and large: python -m benchmarks.workspaces"""

import random
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.measuring import against, installation, milliseconds, print_table, print_targets
from missions.workspace.files import Folder
from missions.workspace.history import History
from tests.support.model import ScriptedModel, finish, in_order, write

SIZES = (20, 20_000)
EDITS = 200


def edit(history, folder, number):
    history.begin(str(number), ["7.txt"])
    folder.write("7.txt", f"edit {number}\n".encode())
    history.commit(str(number), ["7.txt"])


def time_edits():
    """For each size: the first scan, a later one, and an edit."""
    with tempfile.TemporaryDirectory() as base:
        spaces, scans = [], []
        for size in SIZES:
            root = Path(base, str(size))
            root.mkdir()
            for number in range(size):
                (root / f"{number}.txt").write_text(f"line of file {number}\n" * 50)
            time.sleep(0.1)
            history = History(root, root.with_suffix(".git"))
            first = milliseconds(history.checkpoint)
            scans.append((first, median(milliseconds(history.checkpoint) for _ in range(5))))
            spaces.append((history, Folder(root)))
        # The sizes take turns, so that other load on the machine falls on both alike.
        rounds = [[milliseconds(edit, *space, number) for space in spaces] for number in range(EDITS)]
    return *zip(*scans, strict=True), [median(times) for times in zip(*rounds, strict=True)]


def time_transfers(api, model, size, lines):
    mission = api.launch(start=False, enabled=False)
    content = random.Random(size).randbytes(size)
    times = [milliseconds(api.upload, mission, "data.bin", content), milliseconds(api.file, mission, "data.bin")]
    text = "".join(f"line {number}\n" for number in range(lines))
    api.upload(mission, "notes.txt", text.encode())
    model.on["work"] = in_order(write("notes.txt", text.replace("0\n", "0, changed\n")), finish())
    api.post(f"/missions/{mission}/start")
    assert (ended := api.settled(mission))["reason"] == "completed", ended
    for form in ("diff", "patch", "zip"):
        times.append(milliseconds(lambda f=form: api.request("GET", f"/missions/{mission}/{f}").raise_for_status()))
    return times


def main():
    first, later, edits = time_edits()
    name = f"An edit with its undo record among {SIZES[1]:,} files, against among {SIZES[0]}"
    print_targets([against(name, edits[1] / edits[0], 2, "x", 2)])
    with ScriptedModel() as model, installation(AUTONOMY_PRIVATE_HOSTS=model.host) as site:
        site.up()
        api = site.tenant()
        api.use(model, input_usd_per_mtok="0", output_usd_per_mtok="0")
        _, small, large = (time_transfers(api, model, *size) for size in ((1, 1), (2000, 20), (50 * 10**6, 10_000)))
    files, sizes, lines = "20 or 20,000 files", "2 KB or 50 MB", "20 or 10,000 lines, a tenth of them changed"
    names = (f"Upload of {sizes}", f"Download of {sizes}", f"Diff of {lines}", "The same as a patch", f"Zip of {sizes}")
    rows = {f"An edit among {files}": edits, "Their first scan": first, "A scan before or after a command": later}
    rows |= dict(zip(names, zip(small, large, strict=True), strict=True))
    print_table(("ms", "Small", "Large"), [(name, *(f"{ms:,.1f}" for ms in pair)) for name, pair in rows.items()])


if __name__ == "__main__":
    main()
