"""Model-written, model-labelled traces of an agent at work, and the parts that they are made of."""

import json
import uuid
from dataclasses import dataclass

from missions.loop.agent.doom import Move, detect, fingerprint


@dataclass(frozen=True)
class Trace:
    name: str
    moves: list[Move]
    useful: int | None = None  # in a loop, how many moves were worth making; None in a healthy trace

    def alarm(self):
        """After how many moves the detector speaks, and what it says. The prints go through JSON, as when stored."""
        prints = []
        for move in self.moves:
            prints.append(json.loads(json.dumps(fingerprint(move))))
            if loop := detect(prints):
                return len(prints), loop
        return None, None


def each(items, make):
    return [move for item in items for move in make(item)]


def uid(n):
    return uuid.uuid5(uuid.NAMESPACE_OID, str(n))


def clock(n):
    return f"2027-01-02T03:{n:02}:{n * 7 % 60:02}Z"


def say(text):
    return Move("", {}, text)


def run(command, output="", code=0):
    return Move("run_command", {"command": command}, f"exit code {code}\n{output}", failed=code != 0)


def read(path, text, failed=False, **more):
    return Move("read_file", {"path": path, **more}, text, failed)


def write(path, content):
    return Move("write_file", {"path": path, "content": content}, "ok")


def edit(path, old, new, error=""):
    return Move("edit_file", {"path": path, "old": old, "new": new}, error or f"Edited {path}.", bool(error))


def fetch(url, text, failed=False):
    return Move("fetch_url", {"url": url}, text, failed)


def search(query, text, tool="web_search"):
    return Move(tool, {"query": query}, text)


def hook(payload, text, failed=False):
    return Move("call_webhook", {"connector": "crm", "payload": payload}, text, failed)


def wait(seconds=60):
    return Move("wait", {"seconds": seconds}, f"Waited {seconds} seconds.")


def failing_tests(n, *failures, command="pytest -q"):
    lines = "".join(f"FAILED tests/test_cart.py::{failure}\n" for failure in failures)
    return run(command, f"{lines}{len(failures)} failed, {12 - len(failures)} passed in 0.{31 + n}s", 1)
