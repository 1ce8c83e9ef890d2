"""Crashes at chosen moments, in this process."""

import itertools
import threading
from collections import Counter

import pytest
from django.db import connection

from missions.loop.advance import advance
from missions.loop.worker import sweep
from missions.loop.worker.lease import this_process
from missions.tools import registry
from missions.tools.commands import RunCommand
from missions.tools.files import WriteFile
from missions.tools.finding import ListFiles
from missions.tools.registry import Effect, Tool
from missions.tools.webhooks import CallWebhook
from tests.support.crashes import Crash, crashing_at, end_leases, take_over
from tests.support.loopback import eventually
from tests.support.missions import LocalApi, outcome, run_due
from tests.support.model import call, finish, write

SEND = call("call_webhook", connector="hook", payload={"to": "Dan"})


def crash_in(monkeypatch, tool, *, after):
    """Work until the tool runs, and die just before or after its effect."""
    real = tool.run

    def run(self, context):
        if after:
            real(self, context)
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(tool, "run", run)
        run_due()


def in_background(work):
    thread = threading.Thread(target=lambda: (work(), connection.close()))
    thread.start()
    return thread


def test_a_crash_at_any_commit_gives_each_call_one_result_and_buys_no_stored_reply_again(api, model, webhook):
    append = call("edit_file", path="log.txt", old="end", new="line end")
    model.work(write("log.txt", "end") + append + SEND + call("read_file", path="log.txt"), finish())
    for commit in itertools.count(1):
        model.requests.clear()
        webhook.received.clear()
        mission_id = api.launch(enabled=False)
        with crashing_at(commit, 'INSERT INTO "journal') as commits:
            run_due()
            api.decide(api.card(), "approve")
            run_due()
        take_over()
        while cards := api.cards():
            api.decide(cards[0], "approve" if cards[0]["kind"] == "action" else "happened")
            run_due()
        mission = api.mission(mission_id)
        assert (outcome(mission), mission["steps"]) == (("finished", "completed"), 1)
        assert (api.file(mission_id, "log.txt"), len(webhook.received)) == (b"line end", 1)
        assert len(model.requests[-1].results) == 4
        assert set(Counter(e["data"]["action_id"] for e in api.events(mission_id, "action.done")).values()) == {1}
        # A call is made again only if its reply was lost, and then it is on the ledger as an estimate.
        assert len(model.requests) == 2 + len(api.events(mission_id, "charge.estimated"))
        if len(commits) < commit:
            break
    assert commit > 8
    assert api.get("/tenant")["reserved_usd"].strip("0.") == ""


@pytest.mark.parametrize("after", [False, True])
def test_a_write_that_a_crash_cut_ends_up_done_once_and_can_be_undone(api, model, monkeypatch, after):
    model.work(write("a.txt"), finish())
    mission_id = api.launch(enabled=False)
    crash_in(monkeypatch, WriteFile, after=after)
    take_over()
    (result,) = model.requests[-1].results
    assert ("confirmed after a restart" in result, len(model.requests)) == (after, 2)
    assert api.file(mission_id, "a.txt") == b"text\n"
    assert api.post(f"/missions/{mission_id}/undo")["changed"] == ["a.txt"]


def test_a_command_that_a_crash_cut_is_not_run_again(api, model, monkeypatch, needs_sandbox):
    model.work(call("run_command", command="echo line >> log.txt"), finish())
    mission_id = api.launch(enabled=False, level="full_auto")
    crash_in(monkeypatch, RunCommand, after=True)
    take_over()
    assert model.requests[-1].results == ["A restart cut this off, and its output is lost. It changed: log.txt."]
    assert api.file(mission_id, "log.txt") == b"line\n"
    assert api.post(f"/missions/{mission_id}/undo")["changed"] == ["log.txt"]


def test_a_cut_tool_that_the_history_cannot_see_is_put_to_a_person(api, model, monkeypatch):
    class Deploy(Tool):
        name = "deploy"
        effect = Effect.EXECUTE

    monkeypatch.setitem(registry._tools, "deploy", Deploy)
    model.work(call("deploy"), finish())
    api.launch(enabled=False, level="full_auto")
    crash_in(monkeypatch, Deploy, after=False)
    take_over()
    assert api.card()["kind"] == "outcome_unknown"


def test_a_tool_that_crashes_on_each_new_call_pauses_its_mission(api, model, monkeypatch, needs_sandbox):
    model.on["work"] = lambda request: call("run_command", command=f"echo {request.turn}")
    mission_id = api.launch(enabled=False, level="full_auto")
    for _ in range(5):
        crash_in(monkeypatch, RunCommand, after=False)
        end_leases()
    take_over()
    assert outcome(api.mission(mission_id)) == ("paused", "brain_error")
    assert "crashed its worker 5 times" in api.card()["why_it_asks"]


def test_a_late_result_closes_its_card(api, model, webhook, monkeypatch):
    model.work(SEND, finish())
    mission = api.run(enabled=False)
    api.decide(api.card(), "approve")
    real, thawed = CallWebhook.run, threading.Event()
    monkeypatch.setattr(CallWebhook, "run", lambda *given: (real(*given), thawed.wait())[0])
    frozen = in_background(run_due)
    eventually(lambda: webhook.received)
    try:
        eventually(lambda: take_over() or api.cards())
        assert api.card()["kind"] == "outcome_unknown"
    finally:
        thawed.set()
        frozen.join()
    assert api.cards() == []
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    assert (model.requests[-1].results, len(webhook.received)) == (["The webhook answered 200. ok"], 1)


def test_a_worker_that_lost_its_lease_writes_nothing(api, model, monkeypatch):
    model.work(call("list_files"), write("a.txt"), finish())
    mission_id = api.launch(enabled=False)
    waiting, thawed = threading.Event(), threading.Event()

    def freeze_the_first(self, context):
        if not waiting.is_set():
            waiting.set()
            thawed.wait()
        return "Nothing."

    monkeypatch.setattr(ListFiles, "run", freeze_the_first)
    frozen = in_background(run_due)
    waiting.wait(60)
    try:
        eventually(lambda: take_over() or api.mission(mission_id)["status"] == "finished")
        before = api.events(mission_id), api.mission(mission_id), len(model.requests)
    finally:
        thawed.set()
        frozen.join()
    assert (api.events(mission_id), api.mission(mission_id), len(model.requests)) == before


def test_a_retry_of_what_a_rule_allowed_is_sent_at_once_under_the_same_key(api, model, webhook):
    model.work(SEND)
    mission = api.run(enabled=False)
    api.decide(api.card(), "always")

    def send_one_that_gets_no_answer(request):
        webhook.hangs_up = True
        return finish() if request.turn > 1 else SEND

    model.on["work"] = send_one_that_gets_no_answer
    run_due()
    assert api.card()["kind"] == "outcome_unknown"
    webhook.hangs_up = False
    api.decide(api.card(), "retry")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    first, lost, again = (delivery.headers["idempotency-key"] for delivery in webhook.received)
    assert first != lost == again


def test_one_tenants_crowd_does_not_keep_anothers_mission_waiting(api, model):
    other = LocalApi.of_new_tenant("other")
    other.use(model)
    for _ in range(12):
        api.launch(enabled=False)
    lone = other.launch(enabled=False)
    for _ in range(2):
        advance(sweep.due_missions(4)[0])
    assert other.mission(lone)["status"] == "finished"


@pytest.mark.parametrize(("threads", "makes_way"), [(1, True), (2, False)])
def test_a_long_mission_makes_way_for_another_tenant_if_no_thread_is_free(api, model, monkeypatch, threads, makes_way):
    monkeypatch.setattr("missions.loop.advance.SLICE_SEC", 0)
    monkeypatch.setattr(this_process, "threads", threads)
    long = api.launch(enabled=False)
    LocalApi.of_new_tenant("other").launch(enabled=False)
    advance(long)
    assert api.mission(long)["status"] == ("queued" if makes_way else "finished")
