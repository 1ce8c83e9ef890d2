import itertools
import threading
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tests.support.loopback import eventually
from tests.support.missions import outcome, statuses
from tests.support.model import COMPLETE, Error, call, finish, goals, in_order, say, write


def endless_goals():
    numbers = itertools.count(1)
    return lambda request: goals(f"Write chapter {next(numbers)}")


def test_a_mission_plans_works_and_completes(api, model):
    model.plan("Draft it", "Polish it")
    model.on["work"] = lambda r: finish(f"Did: {r.goal}") if r.turn else write(f"{r.goal[:5]}.md", r.goal)
    mission = api.run("Write the report")
    assert outcome(mission) == ("finished", "completed")
    assert [(g["title"], g["status"], g["result"]) for g in mission["goals"]] == [
        ("Draft it", "done", "Did: Draft it"),
        ("Polish it", "done", "Did: Polish it"),
    ]
    assert api.file(mission["id"], "Polis.md") == b"Polish it"
    assert all("Write the report" in request.text for request in model.requests)
    assert "Did: Draft it" in model.asked("work")[-1].text
    events = api.events(mission["id"])
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert api.get(f"/missions/{mission['id']}/events?after={len(events) - 1}")["items"] == events[-1:]


def test_the_step_cap_holds_and_shows_what_would_come_next(api, model):
    model.on["plan"] = endless_goals()
    mission = api.run(max_steps=3)
    assert (outcome(mission), mission["steps"]) == (("finished", "max_steps"), 3)
    assert statuses(mission) == ["done", "done", "done", "queued"]
    assert len(model.asked("plan")) == 4

    api.patch(f"/missions/{mission['id']}", max_steps=4)
    assert statuses(api.go_on(mission)) == ["done", "done", "done", "done", "queued"]


def test_finishing_on_the_last_step_is_completed(api, model):
    model.plan("One", "Two", "Three")
    assert outcome(api.run(max_steps=3)) == ("finished", "completed")


def test_the_last_plan_replaces_the_goals_that_had_no_step(api, model):
    model.on["plan"] = in_order(goals("One", "Two", "Three"), goals("Something else"))
    mission = api.run(max_steps=1)
    assert [(g["title"], g["status"]) for g in mission["goals"]] == [("One", "done"), ("Something else", "queued")]


@pytest.mark.parametrize(
    "bad_plan",
    [
        say("First I would research, and then write."),
        say({"complete": True, "goals": [{"title": "More"}]}),
        say({"complete": False, "goals": []}),
        say({"goals": [{"title": "  "}]}),
        say({}),
        say('{"complete": true, "goals": []}').but(finish_reason="length"),
    ],
)
def test_an_unusable_plan_is_tried_three_times_and_is_never_complete(api, model, bad_plan):
    api.use(model, max_output_tokens=1000)
    model.on["plan"] = bad_plan
    mission = api.run()
    assert (outcome(mission), len(model.requests)) == (("paused", "brain_error"), 3)

    model.plan("Do it")
    api.decide(api.card(), "retry")
    assert outcome(api.go_on(mission)) == ("finished", "completed")


def test_a_plan_is_found_after_thinking_and_inside_a_fence(api, model):
    real = '<think>{"goals": [{"title": "Decoy"}]}</think>Here:\n```json\n{"goals": [{"title": "Real"}]}\n```\nOK {?}'
    model.on["plan"] = in_order(say(real), COMPLETE)
    assert [goal["title"] for goal in api.run()["goals"]] == ["Real"]


def test_a_mission_with_no_successful_goal_fails(api, model):
    model.on["plan"] = COMPLETE
    assert outcome(api.run()) == ("finished", "failed")


def test_a_failed_goal_skips_those_after_it_at_no_cost(api, model):
    model.plan("Fails", "Follows", "Follows that", ("Independent", []))
    model.on["work"] = lambda r: finish("No.", "failed") if r.goal == "Fails" else finish()
    mission = api.run(max_steps=2)
    assert (statuses(mission), mission["steps"]) == (["failed", "skipped", "skipped", "done"], 2)
    assert "Fails [FAILED] No." in model.asked("plan")[-1].text


def test_a_goal_fails_at_max_iterations(api, model):
    model.on["work"] = lambda r: write(f"{r.turn}.md")
    mission = api.run(max_iterations=4)
    assert (len(model.asked("work")), statuses(mission)) == (4, ["failed"])
    assert "all 4 of its model calls" in mission["goals"][0]["result"]


def test_with_enabled_off_the_text_is_the_one_goal(api, model):
    mission = api.run("Just this", enabled=False)
    assert [goal["title"] for goal in mission["goals"]] == ["Just this"]
    assert (outcome(mission), model.asked("plan")) == (("finished", "completed"), [])


def test_waiting_counts_towards_the_deadline_and_a_higher_one_goes_on(api, model):
    model.work(call("wait", seconds=7200), finish())
    mission = api.run(max_hours=1)
    assert mission["status"] == "queued"
    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        assert outcome(api.go_on(mission)) == ("finished", "deadline")
        api.patch(f"/missions/{mission['id']}", max_hours=5)
        assert outcome(api.go_on(mission)) == ("finished", "completed")


def test_waiting_for_a_person_does_not_count_towards_the_deadline(api, model):
    model.work(write("a.md"), finish())
    mission = api.run(level="suggest", max_hours=1)
    with time_machine.travel(timezone.now() + timedelta(hours=7)):
        api.decide(api.card(), "approve")
        assert outcome(api.go_on(mission)) == ("finished", "completed")


def test_a_backlog_mission_waits_to_be_started(api, model):
    mission = api.run(start=False)
    assert (mission["status"], model.requests) == ("backlog", [])
    api.post(f"/missions/{mission['id']}/start")
    assert api.refusal("POST", f"/missions/{mission['id']}/start")[0] == 409
    assert outcome(api.go_on(mission)) == ("finished", "completed")


def test_a_pause_keeps_the_reply_that_was_on_its_way_and_runs_none_of_it(api, model):
    mission_id = api.launch()

    def pause_then_write(request):
        api.post(f"/missions/{mission_id}/pause")
        return write("a.md") + write("b.md")

    model.work(pause_then_write, finish())
    assert outcome(api.go_on(mission_id)) == ("paused", "person")
    assert api.file(mission_id, "a.md") is None

    api.post(f"/missions/{mission_id}/resume")
    assert outcome(api.go_on(mission_id)) == ("finished", "completed")
    assert [len(request.results) for request in model.asked("work")] == [0, 2]


def test_stop_ends_a_model_call_that_would_never_end(api, model, pool):
    model.work(write("a.md").but(until=threading.Event()))
    mission_id = api.launch()
    eventually(lambda: model.asked("work"))
    assert outcome(api.post(f"/missions/{mission_id}/stop")) == ("finished", "stopped")
    eventually(lambda: statuses(api.mission(mission_id)) == ["stopped"])
    assert api.events(mission_id, "charge.estimated")
    assert api.get("/tenant")["reserved_usd"] == "0.00"
    assert api.file(mission_id, "a.md") is None


def test_no_tool_starts_after_a_stop_that_came_with_the_reply(api, model):
    mission_id = api.launch()
    model.work(lambda request: api.post(f"/missions/{mission_id}/stop") and write("a.md") + write("b.md"))
    assert outcome(api.go_on(mission_id)) == ("finished", "stopped")
    assert api.get(f"/missions/{mission_id}/files")["items"] == []
    assert len(api.events(mission_id, "action.skipped")) == 2


def test_a_message_steers_the_next_turn_and_later_goals(api, model):
    model.plan("One", "Two")
    mission_id = api.launch()

    def first_turn(request):
        if request.goal == "One":
            api.post(f"/missions/{mission_id}/messages", text="Use metric units")
        return call("list_files")

    model.work(first_turn, finish())
    api.go_on(mission_id)
    assert ["Use metric units" in request.text for request in model.asked("work")] == [False, True, True, True]


def test_queued_goals_can_be_edited_and_dropped(api, model):
    model.plan("One", "Two", "Three")
    model.on["work"] = lambda r: call("ask_human", question="Go?") if r.goal == "One" and not r.turn else finish()
    mission = api.run()
    one, two, three = (f"/missions/{mission['id']}/goals/{goal['id']}" for goal in mission["goals"])
    assert api.refusal("DELETE", one)[0] == 409
    api.delete(two)
    api.patch(three, title="Three, in French")
    assert statuses(api.go_on(mission)) == ["waiting", "skipped", "queued"]
    api.decide(api.card(), "respond", note="Go")
    assert statuses(api.go_on(mission)) == ["done", "skipped", "done"]
    assert model.asked("work")[-1].goal == "Three, in French"


@pytest.mark.parametrize("enabled", [True, False])
def test_a_finished_mission_can_be_followed_up(api, model, enabled):
    mission = api.run(max_steps=1, enabled=enabled)
    model.on["plan"] = in_order(goals("Now translate it"), COMPLETE)
    assert api.refusal("POST", f"/missions/{mission['id']}/messages", text="More")[0] == 409
    api.post(f"/missions/{mission['id']}/follow-up", text="Now translate it", steps=1)
    mission = api.go_on(mission)
    assert (outcome(mission), mission["goals"][-1]["title"]) == (("finished", "completed"), "Now translate it")


def test_the_offline_brain_writes_real_files_and_labels_them(offline_api):
    mission = offline_api.run("research the water cycle", level="suggest")
    assert (mission["status"], mission["offline"]) == ("waiting", True)
    offline_api.decide(offline_api.card(), "always")
    mission = offline_api.go_on(mission)
    assert (outcome(mission), statuses(mission)) == (("finished", "completed"), ["done"] * 3)
    for goal in mission["goals"]:
        assert "[offline]" in goal["title"] and "[offline]" in goal["result"]
        assert b"offline brain" in offline_api.file(mission["id"], goal["files"][0])


def test_the_offline_brain_does_not_claim_a_write_that_was_rejected(offline_api):
    mission = offline_api.run(level="suggest", max_steps=1)
    offline_api.decide(offline_api.card(), "reject")
    assert statuses(offline_api.go_on(mission))[0] == "failed"


def test_a_real_mission_never_carries_on_offline(api, model):
    model.on["work"] = Error(401)
    mission = api.run()
    api.put("/autonomy/config")
    mission = api.go_on(mission)
    assert (outcome(mission), mission["offline"]) == (("paused", "brain_error"), False)
    assert "no longer connected" in mission["detail"]
