"""Everything outside the installation: a model and a sink that keep their own books, and a person at the inbox."""

import json
import random
import re
import secrets
import threading
import time
from collections import Counter, defaultdict
from decimal import Decimal

import httpx2

from tests.support.model import (
    COMPLETE,
    ScriptedModel,
    call,
    finish,
    goals,
    write,
)
from tests.support.sink import Delivery, Sink

MAX_STEPS, MAX_ITERATIONS = 2, 6
OPEN_AT_ONCE = 8
CEILING_STEP = Decimal("0.5")
SMALL_BUDGET, USUAL_BUDGET = Decimal("0.034"), Decimal(2)


def job_of(request):
    """None for a probe, which says nothing of its mission."""
    return None if request.purpose == "probe" else int(re.search(r"Job (\d+)", request.text)[1])


class Model(ScriptedModel):
    """Each goal writes a file and calls a webhook that asks, then calls one that a rule allows, then finishes.

    Of every six jobs, one plans for ever, one never finishes a goal, and one has too small a budget.
    """

    def __init__(self, slowest_sec=0.3, protocol="chat"):
        super().__init__(protocol=protocol)
        self.slowest_sec = slowest_sec
        self.bills = defaultdict(Decimal)
        self.ceiling, self.over_ceiling = CEILING_STEP, []
        self.drops, self.dropped = 0, []
        self.on |= {"plan": self._plan, "work": self._work}

    def _plan(self, request):
        planned = len(set(re.findall(r"Part (\d+)", request.text)))
        return COMPLETE if planned and job_of(request) % 6 != 1 else goals(f"Part {planned + 1}")

    def _work(self, request):
        job, part = job_of(request), request.goal
        # The mark tells this reply from another to the same request.
        mark = secrets.token_hex(4)
        if request.turn < 2:
            connector = ("asks", "allowed")[request.turn]
            payload = {"effect": f"Job {job}, {part}, {connector}", "mark": mark}
            answer = write(f"{part}-{connector}.txt", mark) + call("call_webhook", connector=connector, payload=payload)
        else:
            answer = write(f"more-{request.turn}.txt", mark) if job % 6 == 2 else finish()
        return answer.but(text=mark, delay=random.uniform(0, self.slowest_sec))

    def _charge(self, request, answer):
        charged = super()._charge(request, answer)
        with self._lock:
            self.bills[job_of(request)] += request.cost
            if self.bill > self.ceiling:
                self.over_ceiling.append((self.bill, self.ceiling))
        return charged

    def _reply(self, handler, request, *rest):
        if self.drops > 0:
            self.drops -= 1
            self.dropped.append(request)
            handler.hang_up()
        else:
            super()._reply(handler, request, *rest)


class Receiver(Sink):
    """It answers late, so that faults fall between a request and its answer."""

    def __init__(self, slowest_sec=0.3):
        super().__init__()
        self.slowest_sec, self.drops = slowest_sec, 0

    def handle(self, handler, body):
        self.received.append(Delivery(handler.path, {k.lower(): v for k, v in handler.headers.items()}, body))
        time.sleep(random.uniform(0, self.slowest_sec))
        if self.drops > 0:
            self.drops -= 1
            handler.hang_up()
        else:
            handler.answer(200, b"ok", "text/plain")

    def effects(self):
        return Counter(delivery.payload["effect"] for delivery in list(self.received))


class Person:
    """Launches missions and decides cards through whichever web process answers, and notes what was acknowledged."""

    def __init__(self, apis, model, sink, seed):
        self.apis = apis
        self.model, self.sink, self.random = model, sink, random.Random(seed)
        self.launched, self.decided = {}, {}  # acknowledged: job -> mission id, and card id -> decision
        self.approved, self.retries = set(), defaultdict(set)  # noted before sending, as an answer may be lost
        self.budgets = {}
        self.doubles, self.accepted_twice = 0, []
        self.launching, self.gone = True, threading.Event()
        self._job = self._idle_rounds = 0
        self._thread = threading.Thread(target=self._attend, daemon=True)

    def set_up(self):
        api = self.apis[0]
        api.use(self.model, max_output_tokens=200)
        api.patch("/tenant", budget_usd=str(self.model.ceiling), budget_period="total")
        for name in ("asks", "allowed"):
            api.post("/connectors", name=name, kind="webhook", url=f"{self.sink.url}/{name}")

    def arrive(self):
        self.set_up()
        self._thread.start()

    def leave(self):
        self.gone.set()
        self._thread.join()

    def _send(self, method, path, body=None, headers=None):
        """Sends until there is an answer, as a careful script does."""
        while not self.gone.is_set():
            try:
                response = self.random.choice(self.apis).request(method, path, body, headers)
                if response.status_code < 500:
                    return response
            except httpx2.TransportError:
                pass
            time.sleep(0.05)
        raise SystemExit

    def _post(self, path, body, headers=None):
        responses = [self._send("POST", path, body, headers)]
        if self.doubles > 0:
            self.doubles -= 1
            responses.append(self._send("POST", path, body, headers))
        return [response.json() for response in responses if response.status_code < 300]

    def unfinished(self):
        found = (self._send("GET", f"/missions?status={s}").json() for s in ("queued", "running", "waiting", "paused"))
        return [mission for page in found for mission in page["items"]]

    def _attend(self):
        while not self.gone.wait(0.2):
            launching, unfinished = self.launching, self.unfinished()
            for _ in range(OPEN_AT_ONCE - len(unfinished) if launching else 0):
                self.launch()
            cards = self._send("GET", "/approvals").json()["items"]
            for card in cards:
                self.attend_to(card)
            self._idle_rounds = 0 if launching or unfinished or cards else self._idle_rounds + 1

    def has_nothing_left(self):
        """One round is not enough: a mission can change its status between two of the lists."""
        return self._idle_rounds >= 3 and not Decimal(self.apis[0].get("/tenant")["reserved_usd"])

    def launch(self):
        self._job = job = self._job + 1
        body = {"text": f"Job {job}", "level": "auto_edit", "max_steps": MAX_STEPS, "max_iterations": MAX_ITERATIONS}
        self.budgets[job] = SMALL_BUDGET if job % 6 == 3 else USUAL_BUDGET
        body["budget_usd"] = str(self.budgets[job])
        for mission in self._post("/missions", body, {"Idempotency-Key": f"job-{job}"}):
            self.launched[job] = mission["id"]

    def attend_to(self, card):
        if card["kind"] == "budget" and "its $" in card["why_it_asks"]:
            self._send("POST", f"/missions/{card['mission_id']}/stop")
        elif card["kind"] == "budget":
            if f"${self.model.ceiling:,.2f}" in card["why_it_asks"]:
                self.model.ceiling += CEILING_STEP
            self._send("PATCH", "/tenant", {"budget_usd": str(self.model.ceiling)})
        else:
            body = {"version": card["version"], **self._decision(card)}
            taken = self._post(f"/approvals/{card['id']}/decision", body)
            if taken:
                self.decided[card["id"]] = body["decision"]
            self.accepted_twice += taken[1:]

    def _decision(self, card):
        if card["tool"] is None:
            return {"decision": "retry"}
        effect = card["arguments"]["payload"]["effect"]
        if card["kind"] == "outcome_unknown":
            if self.sink.effects()[effect]:
                return {"decision": "happened"}
            if "retry" not in card["decisions"]:
                return {"decision": "skip"}
            self.retries[effect].add(card["id"])
            return {"decision": "retry"}
        if card["arguments"]["connector"] == "allowed":
            return {"decision": "always", "scope": "tenant"}
        if random.Random(effect).random() < 0.25:
            return {"decision": "reject"}
        self.approved.add(json.dumps(card["arguments"]["payload"], sort_keys=True))
        return {"decision": "approve"}
