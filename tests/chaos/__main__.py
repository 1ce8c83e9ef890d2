"""The chaos run: `python -m tests.chaos embedded cluster`. docs/reliability.md gives the method."""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from tests.chaos.faults import LEASE_SEC, Cluster, Embedded
from tests.chaos.judge import Judge
from tests.chaos.world import Model, Person, Receiver
from tests.support.api import Api
from tests.support.forked import ForkedSite
from tests.support.loopback import eventually
from tests.support.services import Postgres, Redis

IN_NAMESPACE = "CHAOS_HAS_OWN_MOUNTS"
SETTLE_WITHIN_SEC = 120


def install(set_up, folder, seed, protocol, stack):
    disk = folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], check=True)
    stack.callback(subprocess.run, ["umount", "--lazy", disk])
    model, sink = stack.enter_context(Model(protocol=protocol)), stack.enter_context(Receiver())
    environment = {
        "AUTONOMY_DATA_DIR": str(disk / "data"),
        "AUTONOMY_LEASE_SEC": str(LEASE_SEC),
        "AUTONOMY_PRIVATE_HOSTS": f"{model.host},{sink.host}",
        **dict.fromkeys(("DATABASE_URL", "REDIS_URL", "AUTONOMY_SNAPSHOT_DIR", "AUTONOMY_PUBLIC_URL"), ""),
    }
    kind = Embedded
    if set_up == "cluster":
        postgres, broker = stack.enter_context(closing(Postgres(disk))), stack.enter_context(closing(Redis()))
        environment |= {"DATABASE_URL": postgres.new_database(), "REDIS_URL": broker.url}
        kind = partial(Cluster, postgres=postgres, broker=broker)
    site = stack.enter_context(closing(ForkedSite(folder, **environment)))
    token = site.tenant().token

    def person_of(urls):
        return Person([Api(token, url) for url in urls], model, sink, seed)

    return kind(site, disk, person_of, random.Random(seed))


def schedule(installation, count):
    """Every kind comes once before any comes again."""
    weights = installation.faults()
    rest = installation.chance.choices(list(weights), list(weights.values()), k=max(count - len(weights), 0))
    return installation.chance.sample(list(weights), len(weights)) + rest


def wait_for(installation, condition, timeout):
    def met():
        installation.revive()
        with suppress(Exception):
            return condition()

    with suppress(AssertionError):
        return eventually(met, timeout, every=0.05)


def run(installation, count, only):
    person, model, done = installation.person, installation.person.model, Counter()
    ready = partial(wait_for, installation, lambda: all(api.get("/tenant") for api in person.apis), 60)
    ready()
    person.arrive()
    stalls = []
    for fault in [getattr(installation, only)] * count if only else schedule(installation, count):
        # Each fault meets an installation that is at work, which also shows that it got over the last.
        calls = len(model.requests)
        if not wait_for(installation, lambda calls=calls: len(model.requests) > calls, SETTLE_WITHIN_SEC):
            stalls.append(f"No model call came after {done.total()} faults")
            break
        time.sleep(installation.chance.uniform(0, 0.6))
        fault()
        done[fault.__name__] += 1
        print(f"{done.total():4} {fault.__name__}, {len(model.requests)} model calls so far", file=sys.stderr)
    person.launching = False
    ready()
    wait_for(installation, person.has_nothing_left, SETTLE_WITHIN_SEC)
    person.leave()
    judge = Judge(person)
    disk_errors = len(re.findall(r"disk is full|disk I/O error|No space left", installation.site.log))
    figures = judge.figures() | {"errors logged for the full disk": disk_errors}
    return {"faults": dict(done), "figures": figures, "violations": judge.violations() | {"stall": stalls}}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos")
    parser.add_argument("set_ups", nargs="+", choices=["embedded", "cluster"])
    parser.add_argument("--faults", type=int, default=200, help="At least one of each kind is always made.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--protocol", choices=["chat", "messages", "responses"], default="chat")
    parser.add_argument("--only", metavar="KIND", help="Make only this kind of fault, such as frozen_worker.")
    options = parser.parse_args()
    if IN_NAMESPACE not in os.environ:  # the disk that fills up is then a mount that nothing else sees
        as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
        command = ["unshare", *as_user, "--mount", sys.executable, "-m", "tests.chaos", *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {IN_NAMESPACE: "1"})
    failed = False
    for set_up in options.set_ups:
        folder, started = Path(tempfile.mkdtemp(prefix="autonomy-chaos-")), time.monotonic()
        folder.chmod(0o755)  # PostgreSQL may run as another user
        print(f"The processes write to {folder}/log.txt, which stays if a check fails.", file=sys.stderr)
        with ExitStack() as stack:
            report = run(install(set_up, folder, options.seed, options.protocol, stack), options.faults, options.only)
        print(
            json.dumps(
                {
                    "set_up": set_up,
                    "protocol": options.protocol,
                    "seconds": round(time.monotonic() - started),
                    **report,
                },
                indent=2,
            )
        )
        if any(report["violations"].values()):
            failed = True
        else:
            shutil.rmtree(folder)
    sys.exit(failed)


if __name__ == "__main__":
    main()
