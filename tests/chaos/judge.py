"""The verdict on a run, from the model's and the sink's own books and from the public API alone."""

import json
from collections import Counter, defaultdict
from decimal import Decimal

from tests.chaos.world import MAX_ITERATIONS, MAX_STEPS, job_of

RESULTS = ("action.done", "action.failed", "action.rejected", "action.skipped")


class Judge:
    def __init__(self, person):
        self.person, self.model, self.sink, self.api = person, person.model, person.sink, person.apis[0]
        self.missions = {mission["id"]: mission for mission in self.api.all("/missions")}
        self.journals = {mission_id: self.api.events(mission_id) for mission_id in self.missions}
        self.events = [event for journal in self.journals.values() for event in journal]
        self.tenant = self.api.get("/tenant")

    def violations(self):
        checks = (
            *(self.side_effect_twice, self.side_effect_unapproved, self.work_lost, self.acknowledgement_lost),
            *(self.cap_passed, self.ledger_short, self.stored_reply_bought_again, self.not_one_result),
            *(self.gap_in_journal, self.left_hanging, self.internal_error),
        )
        return {check.__name__: list(check()) for check in checks}

    def figures(self):
        kinds = Counter(event["kind"] for event in self.events)
        return {
            "missions": len(self.missions),
            "endings": dict(Counter(mission["reason"] for mission in self.missions.values())),
            "model calls": len(self.model.requests),
            "webhooks received": len(self.sink.received),
            "webhooks received twice, after a retry": len(self.sink.received) - len(self.sink.effects()),
            "decisions": dict(Counter(self.person.decided.values())),
            "takeovers": kinds["mission.interrupted"],
            "unknown outcomes": kinds["action.unknown"],
            "closed by a late result": sum("came after all" in event["text"] for event in self.events),
            "paused for crashes": sum("crashed its worker" in event["text"] for event in self.events),
            "calls charged as estimates": kinds["charge.estimated"],
            "bill": f"{self.model.bill:.2f}",
            "ledger": f"{Decimal(self.tenant['spent_usd']):.2f}",
            "ceiling": f"{self.model.ceiling:.2f}",
        }

    def side_effect_twice(self):
        """Only a person's `retry` may send it again, and then under the same key."""
        keys = defaultdict(list)
        for delivery in self.sink.received:
            keys[delivery.payload["effect"]].append(delivery.headers["idempotency-key"])
        for effect, sent in keys.items():
            if len(sent) > 1 + len(self.person.retries[effect]) or len(set(sent)) > 1:
                yield f"{effect}: {sent}"

    def side_effect_unapproved(self):
        for delivery in self.sink.received:
            if delivery.path == "/asks" and json.dumps(delivery.payload, sort_keys=True) not in self.person.approved:
                yield delivery.payload

    def work_lost(self):
        """What the journal calls done has happened."""
        received = {delivery.headers["idempotency-key"] for delivery in self.sink.received}
        for mission_id, journal in self.journals.items():
            for done in (event["data"] for event in journal if event["kind"] == "action.done"):
                if done["tool"] == "call_webhook" and done["action_id"] not in received:
                    yield f"{mission_id}: the sink never got {done['action_id']}"
                if done["tool"] == "write_file" and not self.api.file(mission_id, done["target"]):
                    yield f"{mission_id}: {done['target']} is missing"

    def acknowledgement_lost(self):
        launches = Counter(mission["text"] for mission in self.missions.values())
        for job, mission_id in self.person.launched.items():
            if mission_id not in self.missions or launches[f"Job {job}"] != 1:
                yield f"Job {job} was launched {launches[f'Job {job}']} times"
        decisions = defaultdict(list)
        for event in self.events:
            if event["kind"] == "card.decided":
                decisions[event["data"]["approval_id"]].append(event["data"]["decision"])
        for card_id, decision in self.person.decided.items():
            if decisions[card_id] != [decision]:
                yield f"{card_id} was decided {decision}, and the journal has {decisions[card_id]}"
        yield from (f"{card['id']} was decided twice" for card in self.person.accepted_twice)

    def cap_passed(self):
        budgets = self.person.budgets
        yield from (f"The bill was {bill} under a ceiling of {ceiling}" for bill, ceiling in self.model.over_ceiling)
        yield from (f"Job {job} cost {bill}" for job, bill in self.model.bills.items() if job and bill > budgets[job])
        calls = Counter((job_of(request), request.goal) for request in self.model.asked("work"))
        calls -= Counter((job_of(request), request.goal) for request in self.model.dropped if request.purpose == "work")
        yield from (f"{goal} made {count} calls" for goal, count in calls.items() if count > MAX_ITERATIONS)
        steps = Counter(job for job, _ in calls)
        yield from (f"Job {job} took {count} steps" for job, count in steps.items() if count > MAX_STEPS)

    def ledger_short(self):
        for job, mission_id in self.person.launched.items():
            spent = Decimal(self.missions.get(mission_id, {}).get("spent_usd", 0))
            if spent < self.model.bills[job]:
                yield f"Job {job} was billed {self.model.bills[job]}, and booked {spent}"
        if Decimal(self.tenant["spent_usd"]) < self.model.bill:
            yield f"The model billed {self.model.bill}, and the tenant has {self.tenant}"
        by_mission = sum(Decimal(mission["spent_usd"]) for mission in self.missions.values())
        if by_mission != Decimal(self.tenant["spent_usd"]) or Decimal(self.tenant["reserved_usd"]):
            yield f"The missions booked {by_mission}, and the tenant has {self.tenant}"

    def stored_reply_bought_again(self):
        """A reply that comes back in a later request, or that led to a webhook, was stored. Its turn has no other."""
        marks = defaultdict(set)
        for request in self.model.asked("work"):
            replies = (message for message in request.messages if message["role"] == "assistant")
            for turn, reply in enumerate(replies):
                marks[f"Job {job_of(request)}, {request.goal}", turn].add(reply["content"])
        for delivery in self.sink.received:
            goal, _, connector = delivery.payload["effect"].rpartition(", ")
            marks[goal, int(connector == "allowed")].add(delivery.payload["mark"])
        yield from (f"{turn}: {sorted(found)}" for turn, found in marks.items() if len(found) > 1)

    def not_one_result(self):
        yield from self.model.broken_rules
        for request in self.model.asked("work"):
            calls = [each["id"] for message in request.messages for each in message.get("tool_calls") or ()]
            if calls != [message["tool_call_id"] for message in request.messages if message["role"] == "tool"]:
                yield f"Job {job_of(request)} sent back other results than its calls"
        results = Counter(event["data"]["action_id"] for event in self.events if event["kind"] in RESULTS)
        started = {event["data"]["action_id"] for event in self.events if event["kind"] == "action.started"}
        yield from (
            f"{action} has {results[action]} results" for action in {*results, *started} if results[action] != 1
        )

    def gap_in_journal(self):
        for mission_id, journal in self.journals.items():
            if [event["seq"] for event in journal] != list(range(1, len(journal) + 1)):
                yield mission_id

    def left_hanging(self):
        for mission in self.missions.values():
            if mission["status"] != "finished" or any(goal["status"] == "running" for goal in mission["goals"]):
                yield f"{mission['text']} ({mission['id']}) is {mission['status']}. {mission['detail']}"
        yield from (f"A card is left: {card['title']}" for card in self.api.cards())

    def internal_error(self):
        """A crash has one of the causes that the run brought about."""
        for event in self.events:
            if event["kind"] == "mission.interrupted" and not any(
                cause in event["text"] for cause in ("died or stopped answering", "No space left")
            ):
                yield event["text"]
