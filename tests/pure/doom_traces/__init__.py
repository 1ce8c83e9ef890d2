"""Model-written, model-labelled traces of an agent at work, and the parts that they are made of."""

import json
import uuid
from dataclasses import dataclass

from missions.loop.agent.doom import Exchange, detect, fingerprint


@dataclass(frozen=True)
class Trace:
    name: str
    exchanges: list[Exchange]
    useful: int | None = None  # in a loop, how many exchanges were worth making; None in a healthy trace

    def alarm(self):
        """After how many exchanges the detector speaks, and what it says. The trail goes through JSON, as if stored."""
        trail = []
        for exchange in self.exchanges:
            trail.append(json.loads(json.dumps(fingerprint(exchange))))
            if loop := detect(trail):
                return len(trail), loop
        return None, None


def each(items, make):
    return [exchange for item in items for exchange in make(item)]


def uid(n):
    return uuid.uuid5(uuid.NAMESPACE_OID, str(n))


def clock(n):
    return f"2027-01-02T03:{n:02}:{n * 7 % 60:02}Z"


def say(text):
    return Exchange("", {}, text)


def run(command, output="", code=0):
    return Exchange("run_command", {"command": command}, f"exit code {code}\n{output}", failed=code != 0)


def read(path, text, failed=False, **more):
    return Exchange("read_file", {"path": path, **more}, text, failed)


def write(path, content):
    return Exchange("write_file", {"path": path, "content": content}, "ok")


def edit(path, old, new, error=""):
    return Exchange("edit_file", {"path": path, "old": old, "new": new}, error or f"Edited {path}.", bool(error))


def fetch(url, text, failed=False):
    return Exchange("fetch_url", {"url": url}, text, failed)


def search(query, text, tool="web_search"):
    return Exchange(tool, {"query": query}, text)


def hook(payload, text, failed=False):
    return Exchange("call_webhook", {"connector": "crm", "payload": payload}, text, failed)


def wait(seconds=60):
    return Exchange("wait", {"seconds": seconds}, f"Waited {seconds} seconds.")


def failing_tests(n, *failures, command="pytest -q"):
    lines = "".join(f"FAILED tests/test_cart.py::{failure}\n" for failure in failures)
    return run(command, f"{lines}{len(failures)} failed, {12 - len(failures)} passed in 0.{31 + n}s", 1)
