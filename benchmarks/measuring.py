"""What the benchmarks share: clocks, tables, and installations that are removed afterwards."""

import multiprocessing
import os
import pkgutil
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import quantiles

import httpx2

from tests.support.services import Postgres, Redis
from tests.support.site import Site

# Python keeps its compiled modules, as it does for anyone who has installed Autonomy.
UNSET = (
    "AUTONOMY_LEASE_SEC",
    "DATABASE_URL",
    "REDIS_URL",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "PYTHONDONTWRITEBYTECODE",
)


def milliseconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - started) * 1000


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]


def print_table(headings, rows):
    for cells in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
    print(flush=True)


def against(name, figure, limit, unit, digits=0):
    """A row for print_targets."""
    return name, f"{figure:,.{digits}f}{unit}", f"{limit:g}{unit}", "yes" if figure <= limit else "**no**"


def beside(name, figure):
    """A row for print_targets that has no target."""
    return name, figure, "", ""


def print_targets(rows):
    print_table(("", "Measured", "Target, at most", "Met"), rows)


def process_status(process, name):
    """VmRSS and VmHWM are in kB."""
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def installation(workers=0, **environment):
    """With default settings and not started yet. With workers, it is on PostgreSQL and Redis, and they are started."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="autonomy-bench-")))
        environment = dict.fromkeys(UNSET, "") | environment
        if workers:
            postgres, broker = stack.enter_context(closing(Postgres())), stack.enter_context(closing(Redis()))
            environment |= {"DATABASE_URL": postgres.new_database(), "REDIS_URL": broker.url}
        site = stack.enter_context(closing(Site(folder, **environment)))
        site.workers = [site.start("worker") for _ in range(workers)]
        if workers:
            site.start("scheduler")
        yield site


def sign_in(site):
    """An HTTP client with an owner's session."""
    session = inside(site, "benchmarks.routes:new_session")
    return httpx2.Client(base_url=site.url, cookies={"sessionid": session}, timeout=60, trust_env=False)


def inside(site, function, *arguments):
    """Call `module:function` in a new process that has Django set up on the installation's data."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call, site.environment, function, arguments).result()


def _call(environment, function, arguments):
    os.environ.update(environment, DJANGO_SETTINGS_MODULE="autonomy_site.settings")
    import django
    from django.conf import settings

    django.setup()
    settings.ALLOWED_HOSTS.append("testserver")
    pkgutil.resolve_name("nightshift.instance.database:migrate")()
    return pkgutil.resolve_name(function)(*arguments)
