"""Model calls a second on PostgreSQL, with one and two Celery workers: python -m benchmarks.throughput"""

import time

from benchmarks import instant_model
from benchmarks.measuring import cpu_seconds, installation, print_table
from tests.support.loopback import eventually

MISSIONS, TURNS = 32, 25


def prepare(api, turns):
    mission = api.launch(instant_model.task(turns), start=False, enabled=False, max_iterations=turns + 5)
    for number in range(1, turns + 1):
        api.upload(mission, f"{number}.txt", f"This is file {number}. ".ljust(instant_model.FILE_BYTES, "x").encode())
    return api, mission


def finish(missions):
    for api, mission in missions:
        api.post(f"/missions/{mission}/start")
    endings = {eventually(lambda a=api, m=mission: a.mission(m)["reason"], 300, 0.1) for api, mission in missions}
    assert endings == {"completed"}, endings


def measure(workers, tenants, url):
    with installation(workers, **instant_model.environment(url)) as site:
        site.up()
        apis = [site.tenant(f"team-{number}") for number in range(tenants)]
        finish([prepare(apis[0], 1) for _ in range(8)])  # so that each worker has imported all that it needs
        missions = [prepare(apis[number % tenants], TURNS) for number in range(MISSIONS)]
        instant_model.tally(url)
        started, cpu = time.perf_counter(), sum(map(cpu_seconds, site.workers))
        finish(missions)
        seconds, cpu = time.perf_counter() - started, sum(map(cpu_seconds, site.workers)) - cpu
    turns = instant_model.tally(url)["requests"]
    return workers, tenants, f"{turns / seconds:.0f}", f"{cpu / turns * 1000:.1f}", f"{cpu / seconds / workers:.0%}"


def main():
    with instant_model.serving() as url:
        rows = [measure(workers, tenants, url) for tenants in (1, 8) for workers in (1, 2)]
    headings = ("Workers", "Tenants", "Turns a second", "A worker's CPU for a turn, ms", "Each worker's use of a core")
    print_table(headings, rows)


if __name__ == "__main__":
    main()
