from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from missions.services.expiry import expire_overdue
from tests.support.missions import outcome, statuses
from tests.support.model import call, finish, say, write

SEND = call("call_webhook", connector="hook", payload={"to": "x@example.com"})


@pytest.mark.parametrize(
    ("level", "asks"),
    [
        ("suggest", ["write_file", "run_command", "call_webhook"]),
        ("auto_edit", ["run_command", "call_webhook"]),
        ("FULL-AUTO", ["call_webhook"]),
    ],
)
def test_each_level_asks_for_what_it_should(api, model, webhook, needs_sandbox, level, asks):
    model.work(call("list_files") + write("a.md") + call("run_command", command="true") + SEND, finish())
    mission, asked = api.run(level=level), []
    while mission["status"] == "waiting":
        asked.append(api.card()["tool"])
        api.decide(api.card(), "approve")
        mission = api.go_on(mission)
    assert (asked, outcome(mission), len(webhook.received)) == (asks, ("finished", "completed"), 1)
    assert [len(request.results) for request in model.asked("work")] == [0, 4]


def test_a_card_shows_the_diff_apart_from_what_the_agent_says(api, model):
    model.work(say("A harmless change.") + write("a.md", "one\nthree\n"), finish())
    mission = api.run(level="suggest", files={"a.md": "one\ntwo\n"})
    card = api.card()
    assert (card["title"], card["agent_says"]) == ("Write a.md", "A harmless change.")
    assert card["preview"].splitlines()[-3:] == [" one", "-two", "+three"]
    assert (statuses(mission), api.file(mission["id"], "a.md")) == (["waiting"], b"one\ntwo\n")


def test_a_waiting_goal_stalls_neither_an_independent_goal_nor_another_mission(api, model):
    model.plan("A", ("B", []), ("After A", [0]))
    model.on["work"] = lambda r: write("a.md") if (r.mission, r.goal, r.turn) == ("First", "A", 0) else finish()
    first = api.launch("First", level="suggest")
    assert outcome(api.run("Second")) == ("finished", "completed")
    assert (api.mission(first)["status"], statuses(api.mission(first))) == ("waiting", ["waiting", "done", "queued"])
    api.decide(api.card(), "approve")
    assert statuses(api.go_on(first)) == ["done"] * 3


def test_an_approval_takes_its_turn_ahead_of_a_later_goal_that_is_running(api, model):
    model.plan("A", ("B", []))

    def work(request):
        if request.goal == "A":
            return finish() if request.turn else write("a.md")
        if not request.turn:
            api.decide(api.card(), "approve")
        return finish() if request.turn else call("list_files")

    model.on["work"] = work
    mission = api.run(level="suggest")
    assert [request.goal for request in model.asked("work")] == ["A", "B", "A", "B"]
    assert outcome(mission) == ("finished", "completed")


def test_of_many_decisions_at_once_exactly_one_counts(api, model, webhook, pool):
    model.work(SEND, finish())
    mission_id = api.launch()
    api.settled(mission_id)
    card = api.card()

    def approve(version):
        body = {"version": version, "decision": "approve"}
        try:
            return api.request("POST", f"/approvals/{card['id']}/decision", body).status_code
        finally:
            connection.close()

    assert approve(card["version"] - 1) == 409
    with ThreadPoolExecutor(6) as browsers:
        assert sorted(browsers.map(approve, [card["version"]] * 6)) == [200, 409, 409, 409, 409, 409]
    assert (outcome(api.settled(mission_id)), len(webhook.received)) == (("finished", "completed"), 1)


@pytest.mark.parametrize("decision", ["reject", "respond"])
def test_a_refusal_reaches_the_model_with_its_note_and_nothing_is_sent(api, model, webhook, decision):
    model.work(SEND, finish("I was told not to.", "failed"))
    mission = api.run()
    api.decide(api.card(), decision, note="Wrong address")
    api.go_on(mission)
    assert "Wrong address" in model.asked("work")[-1].results[0]
    assert webhook.received == []


def test_an_edit_sends_only_the_new_arguments_and_tells_the_model(api, model, webhook):
    model.work(SEND, SEND, finish())
    mission = api.run()
    card = api.card()
    route = f"/approvals/{card['id']}/decision"
    for wrong in ({"payload": "text"}, {"connector": "unknown"}, {"extra": 1}):
        assert api.refusal("POST", route, version=1, decision="edit", arguments=wrong)[0] == 422
    assert api.refusal("POST", route, version=1, decision="approve", arguments={"payload": {}})[0] == 422
    api.decide(card, "edit", arguments={"payload": {"to": "y@example.com"}})
    assert api.go_on(mission)["status"] == "waiting"
    assert [delivery.payload for delivery in webhook.received] == [{"to": "y@example.com"}]
    assert "y@example.com" in model.asked("work")[-1].results[0]
    assert api.card()["arguments"]["payload"] == {"to": "x@example.com"}


@pytest.mark.parametrize("before", [{"a.md": "old\n"}, {}])
def test_a_file_that_changed_since_its_card_is_shown_anew(api, model, before):
    model.work(write("a.md", "agent\n"), finish())
    mission = api.run(level="suggest", files=before)
    api.upload(mission["id"], "a.md", b"person\n")
    api.decide(api.card(), "approve")
    assert api.go_on(mission)["status"] == "waiting"
    assert (api.file(mission["id"], "a.md"), "-person" in api.card()["preview"]) == (b"person\n", True)
    api.decide(api.card(), "approve")
    api.go_on(mission)
    assert api.file(mission["id"], "a.md") == b"agent\n"


def test_editing_the_path_never_overwrites_a_file_unseen(api, model):
    model.work(write("a.md", "agent\n"), finish())
    mission = api.run(level="suggest", files={"precious.md": "keep\n"})
    api.decide(api.card(), "edit", arguments={"path": "precious.md"})
    api.go_on(mission)
    assert (api.file(mission["id"], "precious.md"), "-keep" in api.card()["preview"]) == (b"keep\n", True)


def test_always_allows_the_folder_for_this_mission_only(api, model):
    model.work(write("docs/a.md"), write("docs/sub/b.md"), write("docs2/c.md"), finish())
    mission = api.run(level="suggest")
    api.decide(api.card(), "always")
    api.go_on(mission)
    assert api.card()["arguments"]["path"] == "docs2/c.md"
    assert "rule for write_file on docs/" in api.events(mission["id"], "action.done")[-1]["data"]["allowed_by"]
    assert api.run(level="suggest")["status"] == "waiting"
    assert api.cards()[-1]["arguments"]["path"] == "docs/a.md"


def test_a_question_takes_only_an_answer_which_later_goals_see_too(api, model):
    model.plan("Ask", "Use it")
    model.on["work"] = lambda r: (
        call("ask_human", question="Which year?") if (r.goal, r.turn) == ("Ask", 0) else finish()
    )
    mission = api.run(level="full_auto")
    card = api.card()
    assert (card["kind"], card["title"], card["decisions"]) == ("question", "Which year?", ["respond"])
    route = f"/approvals/{card['id']}/decision"
    assert api.refusal("POST", route, version=1, decision="approve")[0] == 422
    assert api.refusal("POST", route, version=1, decision="respond", note=" ")[0] == 422
    api.decide(card, "respond", note="2026")
    api.go_on(mission)
    assert all("2026" in request.text for request in model.asked("work")[1:])


def test_an_approval_with_an_expiry_expires_and_is_never_approved(api, model, webhook):
    model.work(SEND, finish("No answer.", "failed"))
    mission = api.run(approval_hours=2)
    card = api.card()
    with time_machine.travel(timezone.now() + timedelta(hours=3)):
        assert api.refusal("POST", f"/approvals/{card['id']}/decision", version=1, decision="approve")[0] == 409
        assert statuses(api.go_on(mission)) == ["failed"]
    assert (webhook.received, api.cards()) == ([], [])


def test_a_card_expires_on_time_while_its_mission_is_paused(api, model, webhook):
    model.plan("A", ("B", []))  # they share the card
    model.work(SEND, finish("No answer.", "failed"))
    mission = api.run(approval_hours=2)
    api.post(f"/missions/{mission['id']}/pause")
    expire_overdue()
    assert len(api.cards()) == 1
    with time_machine.travel(timezone.now() + timedelta(hours=3)):
        expire_overdue()
        assert (api.cards(), outcome(api.go_on(mission))) == ([], ("paused", "person"))
        api.post(f"/missions/{mission['id']}/resume")
        assert statuses(api.go_on(mission)) == ["failed"] * 2
    assert "nobody approved it in time" in model.asked("work")[-1].last
    assert (webhook.received, len(api.events(mission["id"], "card.expired"))) == ([], 1)


def test_stopping_withdraws_the_cards_even_one_that_was_just_approved(api, model, webhook):
    model.plan("A", ("B", []))
    model.on["work"] = lambda r: call("call_webhook", connector="hook", payload={"goal": r.goal})
    mission = api.run()
    first, second = api.cards()
    api.decide(first, "approve")
    api.post(f"/missions/{mission['id']}/stop")
    assert api.refusal("POST", f"/approvals/{second['id']}/decision", version=1, decision="approve")[0] == 409
    assert (statuses(api.go_on(mission)), webhook.received, api.cards()) == (["stopped"] * 2, [], [])


def test_a_decision_on_a_paused_mission_runs_only_once_it_is_resumed(api, model):
    model.work(write("a.md"), finish())
    mission = api.run(level="suggest")
    api.post(f"/missions/{mission['id']}/pause")
    api.decide(api.card(), "approve")
    assert (api.go_on(mission)["status"], api.file(mission["id"], "a.md")) == ("paused", None)
    api.post(f"/missions/{mission['id']}/resume")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
