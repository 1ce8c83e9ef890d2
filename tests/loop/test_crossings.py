"""Where features meet: Stop, deadlines, follow-ups, shared cards, errands and recovery."""

import os

import pytest

from missions.lifecycle import state
from missions.loop import advance
from missions.models import Mission
from missions.tools.files import WriteFile
from tests.support.crashes import Crash, take_over
from tests.support.missions import outcome, run_due, statuses
from tests.support.model import call, finish, write

SEND = call("call_webhook", connector="hook", payload={"text": "hello"})


def die(*args, **keywords):
    raise Crash


def use_up_its_time(api, mission):
    with api.scope(), state.changing(mission["id"]) as change:
        change.mission.active_sec = 12 * 3600
    with api.scope():
        Mission.objects.filter(pk=mission["id"]).update(due_at=change.mission.created_at)


def two_goals_share_a_card(api, model):
    model.plan(("Tell the team", []), ("Tell them too", []))
    model.work(SEND, finish())
    mission = api.run()
    assert statuses(mission) == ["waiting", "waiting"]
    return mission


def test_a_follow_up_does_not_offer_to_repeat_an_action_whose_goal_has_ended(api, model, webhook):
    webhook.hangs_up = True
    model.work(SEND, finish())
    mission = api.run()
    api.decide(api.card(), "approve")
    run_due()
    api.post(f"/missions/{mission['id']}/stop")
    api.post(f"/missions/{mission['id']}/follow-up", text="Also write a summary")
    card = api.card()
    assert (card["kind"], card["decisions"]) == ("outcome_unknown", ["happened", "skip"])
    assert api.refusal("POST", f"/approvals/{card['id']}/decision", version=1, decision="retry")[0] == 422


def test_a_deadline_does_not_tell_a_sharing_goal_that_a_sent_action_never_ran(api, model, webhook):
    webhook.hangs_up = True
    mission = two_goals_share_a_card(api, model)
    api.decide(api.card(), "approve")
    run_due()
    use_up_its_time(api, mission)
    assert outcome(api.go_on(mission)) == ("finished", "deadline")
    api.patch(f"/missions/{mission['id']}", max_hours=24)
    assert statuses(api.go_on(mission)) == ["waiting", "waiting"]
    api.decide(api.card(), "happened")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    assert ["confirms it happened" in request.results[-1] for request in model.asked("work")[2:]] == [True, True]
    assert len(webhook.received) == 1


def test_a_shared_action_is_listed_once_as_one_that_cannot_be_undone(api, model, webhook):
    mission = two_goals_share_a_card(api, model)
    api.decide(api.card(), "approve")
    assert (outcome(api.go_on(mission)), len(webhook.received)) == (("finished", "completed"), 1)
    assert api.get(f"/missions/{mission['id']}/diff")["irreversible"] == ["Send to the webhook hook"]


def test_more_time_given_before_the_worker_has_let_go_leaves_no_goal_waiting_for_a_withdrawn_card(
    api, model, monkeypatch
):
    model.work(write("a.txt"), write("a.txt"), finish())
    mission = api.run(level="suggest")
    use_up_its_time(api, mission)
    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(advance, "_release", die)
        run_due()
    assert (outcome(api.mission(mission["id"])), api.cards()) == (("finished", "deadline"), [])
    api.patch(f"/missions/{mission['id']}", max_hours=24)
    take_over()
    assert [card["tool"] for card in api.cards()] == ["write_file"]


def test_stopping_a_mission_withdraws_the_cards_of_actions_that_were_asked_in_its_name(api, webhook):
    mission_id, other_id = api.launch(start=False), api.launch(start=False)
    for each in (mission_id, other_id):
        api.post("/actions", action="call_webhook", arguments={"connector": "hook", "payload": {}}, mission_id=each)
    api.post(f"/missions/{mission_id}/stop")
    assert [card["mission_id"] for card in api.cards()] == [other_id]


def test_an_edit_cannot_bring_a_blocked_phrase_into_an_action(api, model, webhook):
    api.patch("/tenant", blocked_phrases=["Project Nightjar"])
    model.work(SEND, finish())
    api.run()
    edit = {"version": 1, "decision": "edit", "arguments": {"payload": {"text": "About Project Nightjar"}}}
    status, detail = api.refusal("POST", f"/approvals/{api.card()['id']}/decision", **edit)
    assert (status, "guardrail" in str(detail), api.card()["version"]) == (422, True, 1)


@pytest.mark.parametrize("track_changes", [True, False])
def test_recovery_removes_what_a_crash_left_of_a_write(api, model, monkeypatch, track_changes):
    model.work(write("notes/a.txt"), finish())
    mission_id = api.launch(enabled=False, track_changes=track_changes)
    api.upload(mission_id, "notes/.autonomy-mine.tmp", b"A person's file")
    notes = api.root(mission_id) / "notes"
    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(os, "replace", die)
        patched.setattr(os, "unlink", lambda *args, **keywords: None)  # a killed process clears nothing up
        run_due()
    assert len(list(notes.glob(".autonomy-*"))) == 2
    take_over()
    assert [path.name for path in notes.glob(".autonomy-*")] == [".autonomy-mine.tmp"]


def test_a_rule_that_settled_a_card_does_not_count_as_an_approval_after_a_crash(api, model):
    model.work(write("a.txt"), finish())
    mission = api.run(level="suggest")
    rule = api.post("/rules", tool="write_file", mission_id=mission["id"])
    with pytest.MonkeyPatch.context() as patched, pytest.raises(Crash):
        patched.setattr(WriteFile, "run", die)
        run_due()
    api.delete(f"/rules/{rule['id']}")
    take_over()
    assert (api.file(mission["id"], "a.txt"), [card["tool"] for card in api.cards()]) == (None, ["write_file"])


def test_a_persons_approval_stands_after_a_crash(api, model):
    model.work(write("a.txt"), finish())
    mission = api.run(level="suggest")
    api.decide(api.card(), "approve")
    with pytest.MonkeyPatch.context() as patched, pytest.raises(Crash):
        patched.setattr(WriteFile, "run", die)
        run_due()
    take_over()
    assert (api.file(mission["id"], "a.txt"), api.cards()) == (b"text\n", [])
