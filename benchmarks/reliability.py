"""Times Stop, the drain, a crowd and fairness: `python -m benchmarks.reliability embedded|cluster [STAGE ...]`."""

import itertools
import statistics
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import installation
from tests.support.loopback import eventually
from tests.support.model import ScriptedModel, call, finish, write

TRIES = 8
NEVER = threading.Event()


def show(name, seconds):
    print(f"{name}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s, of {len(seconds)}")


def five_turns(request, launched):
    launched.wait()
    return (write(f"{request.turn}.txt") if request.turn < 4 else finish()).but(delay=1)


def time_stop(site, api, model):
    """From sending Stop until the worker has ended the call or the command, and has committed that."""
    cases = {
        "Stop in a model call": (finish().but(until=NEVER), "goal.started"),
        "Stop in a command": (call("run_command", command="sleep 600"), "action.started"),
    }
    for name, (answer, under_way) in cases.items():
        model.on["work"], delays = answer, []
        for attempt in range(TRIES):
            calls, mission = len(model.requests), api.launch(enabled=False, level="full_auto")
            eventually(lambda m=mission, n=calls, kind=under_way: len(model.requests) > n and api.events(m, kind))
            time.sleep(0.5 + attempt * 0.03)
            started = time.monotonic()
            api.post(f"/missions/{mission}/stop")
            eventually(lambda m=mission: api.events(m, "goal.failed"))
            delays.append(time.monotonic() - started)
        show(name, delays)


def time_crowd(site, api, model):
    """200 missions of five turns, while four clients browse and `autonomy auto` runs beside."""
    launched = threading.Event()
    model.on["work"], calls = lambda request: five_turns(request, launched), len(model.requests)
    missions = [api.launch(enabled=False) for _ in range(200)]
    eventually(lambda: len(model.requests) >= calls + (128 if site.workers else 200))
    over, statuses, waits = threading.Event(), Counter(), []

    def browse():
        for mission in itertools.takewhile(lambda _: not over.wait(1), itertools.cycle(missions)):
            for path in ("/missions?limit=20", f"/missions/{mission}/events", "/approvals"):
                asked = time.monotonic()
                statuses[api.request("GET", path).status_code] += 1
                waits.append(time.monotonic() - asked)

    with ThreadPoolExecutor() as threads:
        browsers = [threads.submit(browse) for _ in range(4)]
        beside = threads.submit(site.run, "auto", "Beside the server")
        started = time.monotonic()
        launched.set()
        endings = Counter(eventually(lambda m=m: api.mission(m)["reason"], 600, 0.2) for m in missions)
        print(f"200 missions: {dict(endings)} in {time.monotonic() - started:.0f} s")
        over.set()
        for browser in browsers:
            browser.result()
    show(f"Requests meanwhile, by status {dict(statuses)}", waits)
    print(f"`autonomy auto` exited with {beside.result().returncode}")
    print(f"'database is locked': {(site.log + beside.result().stderr).count('database is locked')} times")


def time_fairness(site, api, model):
    other = site.tenant("other")
    other.use(model)
    launched = threading.Event()
    model.on["work"] = lambda request: finish() if request.mission == "Lone" else five_turns(request, launched)
    crowd = [api.launch(enabled=False) for _ in range(500)]
    started, lone = time.monotonic(), other.launch("Lone", enabled=False)
    launched.set()
    eventually(lambda: other.mission(lone)["reason"], 600, 0.1)
    took = time.monotonic() - started
    ahead = len({mission["id"] for mission in api.all("/missions?status=finished")}.intersection(crowd))
    print(f"One mission behind 500: {took:.1f} s, after at most {ahead} of them")


def time_drain(site, api, model):
    workers = site.workers or [site.server]
    model.on["work"] = finish().but(until=NEVER)
    for _ in range(20):
        api.launch(enabled=False)
    eventually(lambda: len(model.requests) == 20)
    started = time.monotonic()
    for worker in workers:
        worker.terminate()
    codes = [worker.wait() for worker in workers]
    print(f"SIGTERM with 20 calls under way: {time.monotonic() - started:.1f} s, exit codes {codes}")


STAGES = {"stop": time_stop, "drain": time_drain, "crowd": time_crowd, "fairness": time_fairness}


def measure(set_up, stage):
    workers = {"embedded": 0, "cluster": 2}[set_up]
    with (
        ScriptedModel() as model,
        installation(workers, AUTONOMY_PRIVATE_HOSTS=model.host, TENANT_BUDGET_USD="1000") as site,
    ):
        site.up()
        api = site.tenant()
        api.use(model)
        stage(site, api, model)


if __name__ == "__main__":
    for name in sys.argv[2:] or STAGES:
        measure(sys.argv[1], STAGES[name])
