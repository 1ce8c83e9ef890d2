"""One night on a moved clock. Only the model is scripted, and the report is held against three other records."""

import json
import re
from collections import Counter
from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from nightshift.health.heartbeat import Heart, Job
from nightshift.report.archive import write_due_mornings
from tenants.models import Charge
from tenants.notifications import sending
from tests.schedules.support import fates, schedule, take_slots, utc
from tests.support.missions import LocalApi, outcome, run_due
from tests.support.model import COMPLETE, Error, call, finish, goals, say, write
from tests.ticks.support import claim, configure, proposes, sweep_ticks, write_to

WORK = {
    "Hourly notes": [write("notes.md"), finish(files=["notes.md"])],
    "Tidy the backlog": [say("It looks tidy to me.")],
    "Import the data": [call("read_file", path="data.csv"), finish("There is no data.csv.", status="failed")],
    "Go in circles": [call("list_files")],
    "Buy paper": [call("initiate_payment", connector="shop", amount_usd="12.50", memo="Paper"), finish()],
    "Write a novel": [write("one.md").but(usage={"completion_tokens": 4000}), finish()],
}


def script(model, backlog, is_out):
    def work(request):
        steps = WORK[request.mission]
        return steps[min(request.turn, len(steps) - 1)]

    def narrate(request):
        facts = [json.loads(line) for line in request.text.splitlines() if line.startswith('{"id"')]
        told = [{"text": fact["text"], "cites": [fact["id"]], "outcome": fact["outcome"]} for fact in facts]
        return say({"sentences": told[:6]})

    scripts = {
        "plan": lambda request: COMPLETE if "Goals so far" in request.text else goals(request.mission),
        "work": work,
        "actions": lambda request: proposes(*[claim(backlog)] * (len(model.asked("actions")) == 1)),
        "narrative": narrate,
    }
    for purpose, answer in scripts.items():
        model.on[purpose] = lambda request, answer=answer: Error(503, "Overloaded") if is_out() else answer


def test_the_morning_report_agrees_with_the_journal_the_ledger_and_the_bill(
    transactional_db, model, sink, time_machine
):
    time_machine.move_to(utc("2027-03-01T21:50"))
    api, heart, refused = LocalApi.of_new_tenant("acme"), Heart(), []
    api.use(model)
    api.patch("/tenant", payments_budget_usd="100")
    api.post("/connectors", name="shop", kind="payee", url=sink.url)
    backlog = api.launch("Tidy the backlog", start=False)
    configure(api, autonomy_enabled=True, level="auto_edit")
    hourly = schedule(api, "Hourly notes")
    once = {
        "Buy paper": schedule(api, "Buy paper", at="22:30"),
        "Import the data": schedule(api, "Import the data", at="11pm"),
        "Go in circles": schedule(api, "Go in circles", at="23:30", auto_escalate=False),
        "Write a novel": schedule(api, "Write a novel", at="6:30am", budget_usd="0.10"),
    }
    script(model, backlog, lambda: "00:58" < f"{timezone.now():%H:%M}" < "01:08" and not refused.append(1))

    def live_until(moment):
        now = timezone.now().replace(second=0, microsecond=0)
        while now < utc(moment):
            time_machine.move_to(now := now + timedelta(minutes=4))
            heart.beat_if_due()
            take_slots()
            sweep_ticks()
            run_due()
            for thread in (*write_due_mornings(), *sending.send_due()):
                thread.join()

    with heart.beating(*Job, with_the_sweep=True):
        live_until("2027-03-01T22:40")
        api.decide(api.card(), "approve")  # the last thing before bed
        live_until("2027-03-02T00:58")
        write_to(api, "Posted while the model is out, so that a tick tries it.")
        live_until("2027-03-02T02:10")
        time_machine.move_to(utc("2027-03-02T05:50"))  # the machine was down
        live_until("2027-03-02T06:50")
        api.patch(hourly, paused=True)
        live_until("2027-03-02T07:05")

    report = api.get("/night-shift/mornings/2027-03-02")
    totals, told = report["totals"], Counter()
    for fact in report["needs_attention"]:
        told[fact["kind"]] += fact["count"]

    # What the script was meant to bring about did happen.
    ended = {text: outcome(api.mission(api.get(path)["last_mission_id"])) for text, path in once.items()}
    assert list(ended.values()) == [
        ("finished", "completed"),
        ("finished", "failed"),
        ("paused", "doom_loop"),
        ("paused", "budget"),
    ]
    assert fates(api, hourly) == ["ran"] * 5 + ["missed"] * 2 + ["ran"] * 2
    assert (outcome(api.mission(backlog)), len(sink.received)) == (("finished", "completed"), 1)

    # The journal, counted here from its export.
    exported = api.request("GET", "/journal/export?format=jsonl").getvalue().splitlines()
    events = [event for event in map(json.loads, exported) if event["at"][:19] <= report["until"][:19]]
    kinds = Counter(event["kind"] for event in events)
    with api.scope():
        charges = list(Charge.objects.values_list("purpose", "amount", "mission_id"))
    work = [(Decimal(amount) / 10**12, mission) for purpose, amount, mission in charges if purpose != "narrative"]

    # The model's own bill. Its last answer was the story.
    story = model.usages[-1]
    story_cost = Decimal(story["prompt_tokens"] * 3 + story["completion_tokens"] * 15) / 10**6
    spent = model.bill - story_cost
    assert (len(model.asked("narrative")), report["written_by"]) == (1, "model")
    assert (sum(cost for cost, _ in work), Decimal(api.get("/tenant")["spent_usd"])) == (spent, model.bill)
    assert Decimal(api.get("/night-shift/summary")["totals"]["narration_usd"]) == story_cost
    assert len(work) == len(model.requests) - 1 == len(model.usages) - 1 + len(refused)

    assert told == {
        "card:budget": 1,
        "card:doom_loop": 1,
        "machine.down": 1,
        "goal.failed": kinds["goal.failed"],
        "loop.detected": kinds["loop.detected"],
        "schedule.missed": 1,
    }
    assert {name: Decimal(value) for name, value in totals.items()} == {
        "events": len(events),
        "goals_undone": 0,
        "missions": len({event["mission_id"] for event in events if event["mission_id"]}),
        "goals_done": kinds["goal.done"],
        "goals_done_offline": 0,
        "goals_done_with_caveat": 0,
        "goals_answered": kinds["goal.answered"],
        "goals_failed": kinds["goal.failed"],
        "goals_skipped": kinds["goal.skipped"],
        "actions_done": kinds["action.done"] - sum(event["data"].get("tool") == "finish_goal" for event in events),
        "actions_failed": kinds["action.failed"],
        "waiting": len(api.cards()),
        "needs_attention": len(report["needs_attention"]),
        "model_calls": len(work),
        "spent_usd": spent,
        "estimated_usd": 0,
        "narration_usd": 0,  # its own story was paid for after its window ended
    }
    assert (totals["missions"], report["title"]) == (
        12,
        "8 goals done, 1 answered but unchecked, 1 failed; 6 things need attention",
    )
    assert sum(Decimal(hour["spent_usd"]) for hour in report["spend_by_hour"]) == spent
    assert [(each["calls"], Decimal(each["spent_usd"])) for each in report["spend_by_model"]] == [(len(work), spent)]
    assert len(report["missions"]) == 12
    for line in report["missions"]:
        assert Decimal(line["spent_usd"]) == sum(cost for cost, mission in work if mission == line["id"])
        assert line["events"] == sum(event["mission_id"] == line["id"] for event in events)

    # The numbers in its prose.
    *counts, cost = re.findall(r"\d+(?:\.\d+)?", report["totals_text"])
    assert list(map(int, counts)) == [
        12,
        kinds["action.done"] - sum(event["data"].get("tool") == "finish_goal" for event in events),
        kinds["action.failed"],
        len(work),
    ]
    assert abs(Decimal(cost) - spent) < Decimal("0.01")
    facts = {fact["kind"]: fact for fact in report["facts"]}
    assert "3 h 44 min, from 02:10 to 05:54" in facts["machine.down"]["text"]
    assert "2 runs from 03:00 to 04:00" in facts["schedule.missed"]["text"]
    assert "$12.50" in facts["payment.settled"]["text"]
    assert (
        sum(fact["count"] for fact in report["facts"] if fact["kind"] == "model.failed:overcome")
        == kinds["model.failed"]
        > 0
    )
