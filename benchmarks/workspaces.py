"""Edits, scans, uploads and diffs, small and large: python -m benchmarks.workspaces

With a load's name and a size, only that load: python -m benchmarks.workspaces sorted_table 90
"""

import base64
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median

import httpx2

from benchmarks.measuring import (
    against,
    cpu_seconds,
    inside,
    installation,
    milliseconds,
    print_table,
    print_targets,
    process_status,
)
from missions.workspace.files import Folder
from missions.workspace.history import History
from tests.support.loopback import eventually
from tests.support.model import ScriptedModel, call, finish, in_order, write

SIZES = (20, 20_000)
EDITS = 200
ENVIRONMENT_COSTS = ("A command", "Changes", "An undo", "A search for a name")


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


@contextmanager
def server():
    with ScriptedModel() as model, installation(AUTONOMY_PRIVATE_HOSTS=model.host) as site:
        site.up()
        api = site.tenant()
        api.use(model, input_usd_per_mtok="0", output_usd_per_mtok="0")
        yield site, api, model


def wait_for(api, mission):
    while api.mission(mission)["status"] in ("queued", "running"):
        time.sleep(0.2)


def megabytes(*folders):
    """On the disk, where files that are linked count once."""
    found = {(status := path.lstat()).st_ino: status.st_blocks for each in folders for path in each.rglob("*")}
    return sum(found.values()) * 512 / 10**6


def sorted_table(mb):
    """The agent sorts CSV files of 90 MB at most each, and a person opens the changes."""
    with server() as (site, api, model), ThreadPoolExecutor(1) as person:
        mission, numbers = api.launch(start=False, level="full_auto"), random.Random(0)
        rows = b"".join(b"%064x,%024d\n" % (numbers.getrandbits(256), n) for n in range(min(mb, 90) * 10**6 // 90))
        for number in range(max(mb // 90, 1)):
            api.upload(mission, f"{number}.csv", b"%d\n" % number + rows)
        model.work(call("run_command", command="for f in *.csv; do sort -o $f $f; done"), finish())
        api.post(f"/missions/{mission}/start")
        wait_for(api, mission)
        Path(f"/proc/{site.processes[0].pid}/clear_refs").write_text("5")  # the peak starts afresh
        opening, silences = person.submit(milliseconds, api.get, f"/missions/{mission}/diff"), []
        while not opening.done():
            silences.append(
                milliseconds(lambda: httpx2.get(f"{site.url}/healthz", trust_env=False, verify=False, timeout=600))
            )
            time.sleep(0.1)
        peak, again = (
            process_status(site.processes[0], "VmHWM") >> 10,
            milliseconds(api.get, f"/missions/{mission}/diff"),
        )
    return f"{opening.result():,.0f} ms, then {again:,.0f}; /healthz within {max(silences):,.0f} ms; server {peak} MB"


def card(kb):
    """A one-column CSV is written anew in order, and the card shows the diff."""
    numbers = random.Random(0)
    rows = [f"{numbers.randrange(5000)}\n" for _ in range(kb * 1000 // 5)]
    with server() as (_, api, model):
        for content in (["warm\n"], rows):
            mission = api.launch(start=False, level="suggest")
            api.upload(mission, "t.csv", "".join(content).encode())
            model.work(write("t.csv", "".join(sorted(content)) + "end\n"), finish())
            took = milliseconds(
                lambda m=mission: (api.post(f"/missions/{m}/start"), eventually(lambda: api.events(m, "card.opened")))
            )
    return f"{took:,.0f} ms from the start to the card"


def commands(count):
    """So many missions each run a command that sleeps, and the server is watched for five seconds."""
    with server() as (site, api, model):
        model.work(call("run_command", command="touch began; sleep 200"), finish())
        for _ in range(count):
            api.launch(level="full_auto")
        time.sleep(5 + count / 30)
        before = cpu_seconds(site.processes[0])
        time.sleep(5)
        share = (cpu_seconds(site.processes[0]) - before) / 5
        running = len(list(Path(site.environment["AUTONOMY_DATA_DIR"]).glob("workspaces/*/began")))
    return f"{running} at once, {share:.0%} of a core"


def appends(mb):
    """Ten bytes are added to a file, 200 times."""
    with tempfile.TemporaryDirectory() as base:
        root, content = Path(base, "root"), random.Random(0).randbytes(mb * 10**6 * 3 // 4)
        root.mkdir()
        (root / "log").write_bytes(base64.encodebytes(content))
        history, started = History(root, Path(base, "history")), time.perf_counter()
        for number in range(EDITS):
            history.begin(str(number), ["log"])
            with (root / "log").open("a") as file:
                file.write("ten bytes\n")
            history.commit(str(number), ["log"])
        each = (time.perf_counter() - started) * 1000 / EDITS
        return f"{megabytes(Path(base, 'history')):,.0f} MB of history, {each:,.0f} ms each"


def environment_costs(count):
    """The median ms of a command, of Changes and of an undo: without an environment of so many files, and with one."""
    with server() as (site, api, model):
        missions, rounds = [], []
        for files in (0, count):
            name, made = f"w{files}", api.post("/workspaces", name=f"w{files}")
            root = Path(site.environment["AUTONOMY_DATA_DIR"], "workspaces", made["id"])
            (root / "src").mkdir(parents=True, exist_ok=True)
            for number in range(100):
                (root / "src" / f"{number}.py").write_text(f"value = {number}\n" * 50)
            for number in range(files):  # eight files a folder, as in real packages
                file = root / ".venv" / "lib" / f"package{number // 400}" / f"part{number // 8}" / f"{number}.py"
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(f"value = {number}\n")
                (root / ".venv" / "pyvenv.cfg").touch()
            missions.append(name)
        model.work(*(call("run_command", command=f"echo {n} >> src/{n}.py") for n in range(8)), finish())
        for _ in range(5):  # the two take turns, so that other load on the machine falls on both alike
            rounds.append([_one_round(api, name) for name in missions])
    return [[median(each) for each in zip(*times, strict=True)] for times in zip(*rounds, strict=True)]


def _one_round(api, workspace):
    mission = api.launch(workspace=workspace, level="full_auto")
    wait_for(api, mission)  # it asks seldom, so its own requests don't hold up the server
    assert (ended := api.settled(mission))["reason"] == "completed", ended
    starts = [datetime.fromisoformat(event["at"]) for event in api.events(mission, "action.started")]
    command = median((later - earlier).total_seconds() * 1000 for earlier, later in pairwise(starts))
    changes = median(milliseconds(api.get, f"/missions/{mission}/diff") for _ in range(5))
    search = median(milliseconds(api.get, f"/missions/{mission}/files?q=77.py") for _ in range(5))
    return command, changes, milliseconds(api.post, f"/missions/{mission}/undo"), search


def environment(count):
    """A workspace of 100 files gains a .venv."""
    without, beside = environment_costs(count)
    pairs = zip(ENVIRONMENT_COSTS, without, beside, strict=True)
    return "; ".join(f"{name} {before:.0f} to {after:.0f} ms ({after / before:.2f}x)" for name, before, after in pairs)


def register(repository):
    from missions.models import Workspace
    from tenants.models import Tenant
    from tenants.scoping import in_tenant

    with in_tenant(Tenant.objects.latest("pk")):
        Workspace.objects.create(name="app", repository=repository)


def tidy():
    from missions.services import tidying

    for thread in tidying.tidy():
        thread.join()


def scheduled_clones(runs):
    """A schedule runs a command in a repository of 35 MB, which gets a commit before each run."""
    with server() as (site, api, model), tempfile.TemporaryDirectory() as source:
        git, numbers = ["git", "-C", source, "-c", "user.name=a", "-c", "user.email=a@example.com"], random.Random(0)
        for number in range(350):
            Path(source, str(number)).write_bytes(numbers.randbytes(100_000))
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
            subprocess.run([*git, *step], check=True)
        inside(site, "benchmarks.workspaces:register", source)
        model.work(call("run_command", command="date > result"), finish())
        schedule = api.post("/schedules", text="Check", repeat="hourly", workspace="app", level="full_auto")["id"]
        folders = [Path(site.environment["AUTONOMY_DATA_DIR"], name) for name in ("workspaces", "snapshots")]
        whole = 0
        for number in range(runs):
            Path(source, "0").write_text(str(number))
            subprocess.run([*git, "commit", "-qam", "Next"], check=True)
            api.post(f"/schedules/{schedule}/run")
            wait_for(api, api.get("/missions")["items"][0]["id"])
            whole = whole or megabytes(*folders)
        while len(list(folders[0].glob("*/.git/index"))) > 1:  # the server's own sweep may hold the store
            inside(site, "benchmarks.workspaces:tidy")
        tidied, oldest = megabytes(*folders), api.all("/missions")[-1]["id"]
        filling = milliseconds(api.get, f"/missions/{oldest}/files")
        return f"{tidied:,.0f} MB once tidied, at {whole:,.0f} a whole run; an old one is filled in {filling:,.0f} ms"


LOADS = {sorted_table: 90, card: 500, commands: 60, appends: 2, environment: 30_000, scheduled_clones: 5}


def main():
    first, later, edits = time_edits()
    name = f"An edit with its undo record among {SIZES[1]:,} files, against among {SIZES[0]}"
    print_targets([against(name, edits[1] / edits[0], 2, "x", 2)])
    with server() as (_, api, model):
        _, small, large = (time_transfers(api, model, *size) for size in ((1, 1), (2000, 20), (50 * 10**6, 10_000)))
    files, sizes, lines = "20 or 20,000 files", "2 KB or 50 MB", "20 or 10,000 lines, a tenth of them changed"
    names = (f"Upload of {sizes}", f"Download of {sizes}", f"Diff of {lines}", "The same as a patch", f"Zip of {sizes}")
    rows = {f"An edit among {files}": edits, "Their first scan": first, "A scan before or after a command": later}
    rows |= dict(zip(names, zip(small, large, strict=True), strict=True))
    print_table(("ms", "Small", "Large"), [(name, *(f"{ms:,.1f}" for ms in pair)) for name, pair in rows.items()])
    print_table(("Load", "Size", "Measured"), [(load.__doc__, size, load(size)) for load, size in LOADS.items()])


if __name__ == "__main__":
    if sys.argv[1:]:
        print({load.__name__: load for load in LOADS}[sys.argv[1]](int(sys.argv[2])))
    else:
        main()
