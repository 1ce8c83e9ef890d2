import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from io import StringIO
from urllib.parse import urlencode

import pytest
import time_machine
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from foundation.event_kinds import EventKind
from journal.models import Event
from missions.models import Mission
from nightshift.report import summary as summary_module
from nightshift.report.facts import MAX_FACTS
from nightshift.report.kinds import MEANINGS, NOT_TOLD
from tenants.models import Role
from tests.nightshift.night import NARRATIVE, SUMMARY, add_events, echo, facts_in, good_mission, kinds, mixed_night
from tests.support.loopback import eventually
from tests.support.missions import LocalApi, skip_back_offs
from tests.support.model import Error, call, finish, goals, in_order, say, write

ALARMS = [
    "machine.down",
    "backup.restored",
    "payment.failed",
    "goal.failed",
    "file.missing",
    "action.failed",
    "check.failed",
    "loop.detected",
    "model.failed",
    "guardrail.blocked",
    "charge.overrun",
    "charge.assumed",
    "notification.failed",
    "delivery.failed",
    "card.expired",
    "schedule.missed",
    "schedule.failed",
    "schedule.no_budget",
    "schedule.replaced",
    "schedule.skipped",
    "tick.paused",
]


def test_the_summary_agrees_with_the_journal_and_the_bill(api, model):
    mixed_night(api, model)
    summary, events = api.get(SUMMARY), api.all("/night-shift?limit=7")
    totals = summary["totals"]
    assert totals["events"] == len(events) == len({event["id"] for event in events})
    work = [event for event in events if event["data"].get("tool") != "finish_goal"]
    for name in ("goal.done", "goal.answered", "goal.failed", "action.done", "action.failed"):
        assert totals[name.replace(".", "s_")] == kinds(work).count(name) > 0
    assert summary["title"] == "1 goal done, 1 answered but unchecked, 1 failed; 2 things need attention"
    assert (totals["missions"], totals["waiting"], totals["model_calls"]) == (4, 1, len(model.requests))
    assert Decimal(totals["spent_usd"]) == model.bill
    for parts in ("missions", "spend_by_hour", "spend_by_model"):
        assert sum(Decimal(part["spent_usd"]) for part in summary[parts]) == model.bill
    assert summary["needs_attention"][0]["remedy"]["url"] == f"/inbox/{api.card()['id']}/"
    assert LocalApi.of_new_tenant("other").get(SUMMARY)["facts"] == []


def test_the_story_is_paid_for_once_while_the_window_moves(api, model):
    mixed_night(api, model)
    first = api.get(NARRATIVE)
    assert (first["written_by"], first["dropped"], len(first["sentences"])) == ("model", 0, len(first["facts"]))
    with time_machine.travel(timezone.now() + timedelta(hours=3)):
        assert api.get(f"{NARRATIVE}?hours=24")["sentences"] == first["sentences"]
    assert len(model.asked("narrative")) == 1
    totals = api.get(SUMMARY)["totals"]
    assert Decimal(api.get("/tenant")["spent_usd"]) == model.bill
    assert Decimal(totals["spent_usd"]) + Decimal(totals["narration_usd"]) == model.bill
    api.decide(api.card(), "reject")
    api.get(NARRATIVE)
    assert len(model.asked("narrative")) == 2


def test_racing_requests_share_one_call(api, model):
    good_mission(api, model)
    release = threading.Event()
    model.on["narrative"] = lambda request: echo(request).but(until=release)
    viewer = LocalApi(api.tenant, Role.VIEWER)

    def read(_):
        try:
            return api.get(NARRATIVE)["written_by"]
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(read, range(6))
        eventually(lambda: model.asked("narrative"))
        meanwhile = viewer.get(NARRATIVE)
        release.set()
        assert set(answers) == {"model"}
    assert (meanwhile["written_by"], meanwhile["pending"], len(model.asked("narrative"))) == ("template", True, 1)


def test_a_viewer_gets_the_template_or_the_cache_and_spends_nothing(api, model):
    good_mission(api, model)
    viewer = LocalApi(api.tenant, Role.VIEWER)
    assert viewer.get(NARRATIVE)["written_by"] == "template" and not model.asked("narrative")
    api.get(NARRATIVE)
    assert viewer.get(NARRATIVE)["written_by"] == "model"


def test_with_no_budget_the_template_writes_until_there_is_some(api, model):
    good_mission(api, model)
    api.patch("/tenant", budget_usd="0")
    report = api.get(NARRATIVE)
    assert report["written_by"] == "template" and "the budget has no room" in report["byline"]
    assert "[report.md](/missions/" in report["text"] and not model.asked("narrative")
    api.patch("/tenant", budget_usd="5")
    assert api.get(NARRATIVE)["written_by"] == "model"


@pytest.mark.parametrize(
    ("answer", "why", "calls"), [(Error(503), "call to the model failed", 2), (say("Lovely!"), "could not be read", 1)]
)
def test_a_failed_call_is_tried_again_later_but_a_useless_reply_is_not(api, model, answer, why, calls):
    good_mission(api, model)
    model.on["narrative"] = answer
    assert all(why in api.get(NARRATIVE)["byline"] for _ in range(2))
    assert len(model.asked("narrative")) == 1
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        api.get(NARRATIVE)
    assert len(model.asked("narrative")) == calls


def test_a_quiet_night_is_one_line_and_no_call(api, model):
    assert api.get(NARRATIVE)["text"] == "A quiet night: no mission ran, and nothing needs you."
    assert not model.requests


def test_offline_work_is_labelled_by_the_command_too(offline_api):
    offline_api.run("Research the water cycle")
    printed = StringIO()
    call_command("brain", "humanize-night-shift", "--tenant", "acme", "--hours", "1,5", stdout=printed)
    assert printed.getvalue().startswith("# 3 goals done offline; nothing needs you\n")
    assert "Written by a template, because no model is connected." in printed.getvalue()


@pytest.mark.parametrize("ending", [finish("The report is written."), say("The report is written.")])
def test_a_failed_write_is_reported_whatever_the_model_says(api, model, ending):
    model.work(write("../report.md"), ending)
    api.run()
    summary = api.get(SUMMARY)
    assert summary["totals"]["goals_done"] == 0
    assert ["../report.md" in fact["text"] for fact in summary["needs_attention"]] == [True]
    assert "good" not in [fact["outcome"] for fact in summary["facts"]]


def test_a_failure_needs_attention_once_and_names_its_actions_and_its_mission(api, model, webhook):
    webhook.status = 400
    model.plan("Import the prices")
    reads = [call("read_file", path=f"{name}.csv") for name in "abc"]
    model.work(call("call_webhook", connector="hook", payload={}), *reads, finish("No source.", status="failed"))
    mission = api.run("Update the list", doom_loop_threshold=9)
    api.decide(api.card(), "approve")
    assert api.go_on(mission)["reason"] == "failed"
    summary = api.get(SUMMARY)
    assert kinds(summary["needs_attention"]) == ["goal.failed"]
    assert summary["title"] == "1 goal failed; 1 thing needs attention"
    assert [summary["totals"][name] for name in ("actions_failed", "goals_failed", "needs_attention")] == [4, 1, 1]
    (told,) = summary["needs_attention"]
    sent, *_, second_last, last = (e["text"] for e in api.all("/journal?kind=action.failed")[::-1])
    assert (told["kind"], told["mission_id"]) == ("goal.failed", mission["id"])
    assert told["text"] == (
        "The mission “Update the list” failed at “Import the prices”. "
        f"Failed on the way: {sent}; {last}; {second_last} and 1 more."
    )
    assert told["detail"].startswith("No source. ") and "400" in told["detail"]

    # A window that lacks the goal's failure tells the others itself.
    (failed,) = api.all("/journal?kind=goal.failed")
    with api.scope():
        at, tick = Event.objects.get(pk=failed["id"]).at, timedelta(microseconds=1)
    before, after = urlencode({"until": (at - tick).isoformat()}), urlencode({"since": (at + tick).isoformat()})
    assert kinds(api.get(f"{SUMMARY}?{before}")["needs_attention"]) == ["action.failed"] * 4
    assert kinds(api.get(f"{SUMMARY}?{after}")["needs_attention"]) == ["mission.finished:failed"]


def test_a_mission_that_failed_for_a_cause_of_its_own_is_told_beside_its_failed_goal(offline_api):
    ids = {"mission_id": offline_api.run()["id"], "goal_id": "g"}
    add_events(offline_api, ("check.failed", "It builds"), ("goal.failed", "Build it"), **ids)
    ending = ("mission.finished", "The proposer raised KeyError")
    add_events(offline_api, ending, mission_id=ids["mission_id"], data={"reason": "failed"})
    Mission._base_manager.update(reason="failed")
    mission, goal = offline_api.get(SUMMARY)["needs_attention"]
    assert (mission["kind"], mission["detail"]) == ("mission.finished:failed", "The proposer raised KeyError.")
    assert goal["text"].endswith("Failed on the way: It builds.")


def test_trouble_that_was_overcome_is_told_but_needs_no_attention(api, model):
    model.on["work"] = in_order(Error(503), call("read_file", path="no.md"), write("a.md"), finish())
    mission = api.run()
    assert kinds(api.get(SUMMARY)["needs_attention"]) == ["model.failed"]
    skip_back_offs()
    api.go_on(mission)
    summary = api.get(SUMMARY)
    assert summary["needs_attention"] == [] and summary["totals"]["actions_failed"] == 1
    assert {"action.failed:overcome", "model.failed:overcome"} <= set(kinds(summary["facts"]))


def test_a_cap_is_reported_once_and_a_card_for_as_long_as_it_waits(api, model):
    model.on["plan"] = in_order(goals("One"), goals("Two"))
    capped = api.run(max_steps=1)
    model.on["work"] = finish().but(usage={"prompt_tokens": 20_000})
    broke = api.run(budget_usd="0.1")
    attention = kinds(api.get(SUMMARY)["needs_attention"])
    assert attention[:2] == ["card:budget", "mission.finished:max_steps"] and "mission.paused:budget" not in attention
    with time_machine.travel(timezone.now() + timedelta(days=3)):
        assert kinds(api.get(SUMMARY)["needs_attention"]) == ["card:budget"]
    api.patch(f"/missions/{capped['id']}", max_steps=2)
    api.patch(f"/missions/{broke['id']}", budget_usd="5")
    summary = api.get(SUMMARY)
    assert summary["needs_attention"] == [] and "mission.paused:budget" in kinds(summary["facts"])


def test_missed_and_replaced_runs_are_reported_in_their_own_words(offline_api):
    add_events(offline_api, ("schedule.missed", "Hourly brief: 11 runs"), ("schedule.replaced", "Daily brief"))
    add_events(offline_api, ("payment.settled", "$5.00 to Acme"))
    report = offline_api.get(NARRATIVE)
    assert [fact["text"] for fact in report["needs_attention"]] == [
        "Run missed: Hourly brief: 11 runs.",
        "Run replaced: Daily brief.",
    ]
    assert report["sentences"][0] == {"text": "Paid: $5.00 to Acme.", "cites": ["F3"], "outcome": "good"}


def test_every_kind_of_event_is_either_told_or_left_out_on_purpose():
    from_rows = {"card", "mission", "schedule", "tick"}  # facts about what waits or runs now
    told = {key.partition(":")[0] for key in MEANINGS} - from_rows
    assert sorted([*told, *NOT_TOLD]) == sorted(EventKind)


def test_a_night_of_100_000_events_has_a_small_prompt_and_counts_every_failure(api, model):
    add_events(api, *((kind, "Trouble " * 100) for kind in ALARMS))
    with CaptureQueriesContext(connection) as few:
        api.get(SUMMARY)
    few = len(few)
    add_events(api, *((kind, "Trouble") for kind in ALARMS * 10), *[("model.replied", "")] * 700)
    columns = ", ".join(field.column for field in Event._meta.fields if field.name != "id")
    with connection.cursor() as cursor:
        for _ in range(7):
            cursor.execute(f"INSERT INTO journal_event ({columns}) SELECT {columns} FROM journal_event")
    with CaptureQueriesContext(connection) as many:
        summary = api.get(SUMMARY)
    assert few == len(many) == 14
    assert summary["totals"]["events"] > 100_000 and len(summary["facts"]) <= MAX_FACTS
    assert len(MEANINGS) <= MAX_FACTS, "each kind needs room for its count"
    assert {fact["kind"] for fact in summary["needs_attention"]} == set(ALARMS)
    for kind in ALARMS:
        assert sum(fact["count"] for fact in summary["needs_attention"] if fact["kind"] == kind) == 11 * 2**7
    model.on["narrative"] = in_order(Error(400, "context_length_exceeded"), echo)
    assert api.get(NARRATIVE)["written_by"] == "model"
    full, halved = model.asked("narrative")
    assert halved.size < full.size < 12_000
    assert sum("1,408" in fact["text"] for fact in facts_in(halved)) == len(ALARMS)


def test_the_number_of_queries_does_not_grow_with_the_missions(api, model, signed_in):
    client = signed_in()

    def queries():
        with CaptureQueriesContext(connection) as made:
            assert client.get("/night-shift/").status_code == 200
        return len(made)

    mixed_night(api, model)
    before = queries()
    mixed_night(api, model)
    assert queries() == before <= 33


@pytest.mark.parametrize("in_the_last", [0, 200])
def test_the_missions_that_were_busy_last_are_listed_with_all_their_events(offline_api, monkeypatch, in_the_last):
    monkeypatch.setattr(summary_module, "MAX_MISSIONS", 2)
    missions = [offline_api.run(f"Mission {number}", max_steps=1)["id"] for number in range(5)]
    add_events(offline_api, ("note.made", "Late"), mission_id=missions[0])
    add_events(offline_api, *[("note.made", "Busy")] * in_the_last, mission_id=missions[4])
    add_events(offline_api, ("note.made", "The tenant's own"))
    summary, events = offline_api.get(SUMMARY), offline_api.all("/night-shift")
    counts = Counter(event["mission_id"] for event in events)
    assert [(line["id"], line["events"]) for line in summary["missions"]] == [(m, counts[m]) for m in missions[::4]]
    assert (summary["totals"]["missions"], summary["totals"]["events"]) == (5, len(events))


def test_any_window_can_be_asked_for_in_the_tenants_time_zone(offline_api):
    offline_api.patch("/tenant", timezone="Asia/Kolkata")
    add_events(offline_api, ("machine.down", "For 2 hours"), at="2026-03-01T20:00Z")
    windows = {
        "since=2026-03-02&until=2026-03-02": 1,
        "since=2026-03-01&until=2026-03-01": 0,
        "until=2026-03-02T02:00&hours=1": 1,
        "until=2026-03-01T21:30+01:00&hours=1": 1,
        "hours=8784&until=2026-06-01": 1,
    }
    assert {query: offline_api.get(f"{SUMMARY}?{query}")["totals"]["events"] for query in windows} == windows
    for query in ("hours=0", "hours=nan", "hours=1e9", "since=0001-01-01", "since=1999-01-01", "until=03/04/2026"):
        assert offline_api.refusal("GET", f"{SUMMARY}?{query}")[0] == 422


def by_template(api):
    return LocalApi(api.tenant, Role.VIEWER).get(NARRATIVE)


def test_the_template_tells_each_thing_once_and_leaves_trouble_to_the_list_above_it(api, model):
    mixed_night(api, model)
    report = by_template(api)
    by_id = {fact["id"]: fact["kind"] for fact in report["facts"]}
    assert [(each["text"], [by_id[cited] for cited in each["cites"]]) for each in report["sentences"]] == [
        ("“Draft the report” is done. See report.md.", ["goal.done"]),
        ("“Name the capital” got a reply, but nothing shows that it is done.", ["goal.answered"]),
    ]
    assert [report["text"].count(words) for words in ("Import the prices", "Read prices.csv", "memo.md")] == [1, 1, 1]


def test_work_of_the_same_name_is_told_apart_by_its_mission_or_counted(api, model):
    for text in ("North", "South", "South"):
        good_mission(api, model, text)
    report = by_template(api)
    assert [each["text"] for each in report["sentences"]] == [
        "“Draft the report” for “North” is done. See report.md.",
        "“Draft the report” for “South” was done, twice. See report.md.",
    ]
    assert report["text"].count("[report.md](") == 3


def test_the_same_trouble_again_is_one_line_that_counts_it(offline_api):
    add_events(offline_api, *[("check.failed", "It builds")] * 3, ("check.failed", "It runs"))
    report = offline_api.get(NARRATIVE)
    assert [(fact["text"], fact["count"]) for fact in report["needs_attention"]] == [
        ("Check failed: It builds, 3 times.", 3),
        ("Check failed: It runs.", 1),
    ]
    assert [(each["text"], each["outcome"]) for each in report["sentences"]] == [("No goal was done.", "bad")]
