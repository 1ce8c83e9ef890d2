"""Many missions in one `autonomy up`, working or waiting: python -m benchmarks.crowd"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from statistics import median

from benchmarks.measuring import (
    against,
    beside,
    cpu_seconds,
    inside,
    installation,
    milliseconds,
    p95,
    print_targets,
    process_status,
    sign_in,
)
from tests.support.loopback import eventually
from tests.support.model import ScriptedModel, by_turn, call, finish, write

CROWD, WAITING, MODEL_SEC = 200, 10_000, 2
WORK = (write("notes.md"), call("read_file", path="notes.md"), call("list_files"), finish(files=["notes.md"]))
CHEAP = {"input_usd_per_mtok": "0.1", "output_usd_per_mtok": "0.4"}


def script(model, delay):
    """Six calls: a plan, four turns, and the planner's word that it is complete."""
    model.plan("Write the notes")
    plan, work = model.on["plan"], by_turn(*WORK)
    model.on["plan"] = lambda request: plan(request).but(delay=delay)
    model.on["work"] = lambda request: work(request).but(delay=delay)


def run(api, count):
    """Seconds from before the first launch to the last end, and each mission's own."""
    started = time.time()
    ids = [api.launch() for _ in range(count)]
    ended = [eventually(lambda i=i: (m := api.mission(i))["finished_at"] and m, 300, 0.25) for i in ids]
    assert {mission["reason"] for mission in ended} == {"completed"}
    spans = [[datetime.fromisoformat(m[end]).timestamp() for end in ("created_at", "finished_at")] for m in ended]
    return max(end for _, end in spans) - started, [end - start for start, end in spans]


def browse(browser, until):
    times = []
    for path in itertools.cycle(("/", "/missions/", "/inbox/", "/journal/")):
        if until.done():
            return times
        times.append(milliseconds(lambda path=path: browser.get(path).raise_for_status()))
        time.sleep(0.5)


def working(model):
    with installation(AUTONOMY_PRIVATE_HOSTS=model.host) as site, ThreadPoolExecutor() as threads:
        site.up()
        api, browser = site.tenant(), sign_in(site)
        api.use(model, **CHEAP)
        script(model, 0)
        run(api, 1)
        browser.get("/")
        script(model, MODEL_SEC)
        alone, cpu = run(api, 1)[0], cpu_seconds(site.server)
        crowd = threads.submit(run, api, CROWD)
        pages, (together, each) = browse(browser, crowd), crowd.result()
        return [
            beside(f"One mission of six calls, on a model that takes {MODEL_SEC} s", f"{alone:.1f} s"),
            against(f"{CROWD} at once, from the first launch to the last end", together / alone, 1.3, "x", 2),
            against("The slowest of them, from its own launch", max(each) / alone, 1.3, "x", 2),
            beside("The server's CPU for each", f"{(cpu_seconds(site.server) - cpu) / CROWD * 1000:.0f} ms"),
            against("Its memory at the peak", process_status(site.server, "VmHWM") / 1024, 400, " MB"),
            beside("Pages meanwhile: median, p95", f"{median(pages):.0f} ms, {p95(pages):.0f} ms"),
        ]


def waiting(model):
    script(model, 0)
    hosts = {"AUTONOMY_PRIVATE_HOSTS": model.host}
    with installation(**hosts) as empty, installation(**hosts) as full:
        inside(full, "benchmarks.history:add_waiting_to_default_tenant", WAITING)
        sites, apis = (empty, full), []
        for site in sites:
            site.up()
            apis.append(site.tenant())
            apis[-1].use(model, **CHEAP)
        threads = [process_status(site.server, "Threads") for site in sites]
        # In turn, so that a slow moment of the machine falls on both alike.
        rounds = [[run(api, 1)[1][0] for api in apis] for _ in range(15)]
    without, beside_them = map(median, zip(*rounds, strict=True))
    return [
        beside(f"The server's threads with none waiting, and with {WAITING:,}", f"{threads[0]}, {threads[1]}"),
        against("A mission on an instant model beside them, against beside none", beside_them / without, 1.1, "x", 2),
    ]


def main():
    with ScriptedModel() as model:
        print_targets(working(model) + waiting(model))


if __name__ == "__main__":
    main()
