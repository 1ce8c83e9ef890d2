"""Starting, idling, the command line and the Python API: python -m benchmarks.startup"""

import http.client
import subprocess
import sys
import time
from statistics import median

from benchmarks.measuring import against, cpu_seconds, installation, milliseconds, print_targets, process_status
from tests.support.loopback import eventually

TRIES = 3
IDLE_SEC = 15
SCRIPT = "from autonomy_site.sdk import run_autonomous_mission as run; run('Write a note', offline=True)"


def _answers(site):
    connection = http.client.HTTPConnection("127.0.0.1", site.port)
    try:
        connection.request("GET", "/sign-in/")
        return connection.getresponse().status == 200
    except ConnectionRefusedError:
        return False
    finally:
        connection.close()


def seconds_to_first_page(site):
    if site.server:
        site.server.terminate()
        site.server.wait()
    started = time.perf_counter()
    site.server = site.start("up", "--port", site.port)
    eventually(lambda: _answers(site))
    return time.perf_counter() - started


def idle(site):
    """Its share of a core, in percent, and its megabytes."""
    time.sleep(1)
    before = cpu_seconds(site.server)
    time.sleep(IDLE_SEC)
    return (cpu_seconds(site.server) - before) / IDLE_SEC * 100, process_status(site.server, "VmRSS") / 1024


def commands(site):
    """The milliseconds of each, from the start of its process to its end."""
    report = ("brain", "humanize-night-shift", "--hours", "12")
    work = {
        "`autonomy auto --offline`": lambda: site.run("auto", "--offline", "Write a note", check=True),
        "`autonomy brain humanize-night-shift`": lambda: site.run(*report, check=True),
        "A Python script with one offline mission": lambda: subprocess.run(
            [sys.executable, "-c", SCRIPT], env=site.environment, check=True
        ),
    }
    return {name: milliseconds(run) for name, run in work.items()}


def main():
    with installation() as site:
        seconds_to_first_page(site)  # compiles the modules, as pip does
    with installation() as site:
        usage = median(milliseconds(lambda: site.run("--help", check=True)) for _ in range(TRIES)) / 1000
        first = seconds_to_first_page(site)
        later = median(seconds_to_first_page(site) for _ in range(TRIES))
        share, megabytes = idle(site)
    print_targets(
        [
            against("`autonomy --help`", usage, 0.5, " s", 2),
            against("`autonomy up` to its first page, with a new data folder", first, 2, " s", 2),
            against("The same on later starts", later, 2, " s", 2),
            against("Idle, of one core", share, 1, "%", 2),
            against("Idle, in memory", megabytes, 150, " MB"),
        ]
    )


if __name__ == "__main__":
    main()
