import itertools

import pytest

from missions.models import OwnBrain
from tests.support.missions import outcome, statuses
from tests.support.model import call, finish, goals, in_order, say, write

A, B, C = call("list_files"), call("read_file", path="a.md"), call("search_files", query="text")
STRONGER_PRICES = {"escalation_input_usd_per_mtok": 3, "escalation_output_usd_per_mtok": 15}


def cycling(*answers):
    endless = itertools.cycle(answers)
    return lambda request: next(endless)


def rungs(api, mission):
    return [event["data"]["rung"] for event in api.events(mission["id"], "mission.escalated")]


@pytest.mark.parametrize("cycle", [[A], [A, B], [A, B, C], [say("Let me think about it.")]])
def test_a_cycle_is_noticed_by_its_third_repeat_and_ends_with_a_person(api, model, cycle):
    model.on["work"] = cycling(*cycle)
    mission = api.run(files={"a.md": "text"}, mode="iterative")
    assert "going in circles" in model.asked("work")[3 * len(cycle)].last
    assert (outcome(mission), rungs(api, mission)) == (("paused", "doom_loop"), ["nudge", "new_plan", "person"])
    assert (api.card()["kind"], bool(api.card()["preview"])) == ("doom_loop", True)


def test_the_same_error_with_varied_arguments_is_a_loop(api, model):
    model.on["work"] = lambda request: call("read_file", path=f"guess{len(model.requests)}.md")
    assert outcome(api.run()) == ("paused", "doom_loop")


def test_each_rung_changes_something(api, model):
    api.use(model, escalation_model="stronger", **STRONGER_PRICES)
    model.on["plan"] = in_order(goals("Find it"), goals("Look in the archive"), say({"complete": True}))
    model.on["work"] = lambda request: finish() if "Try the attic" in request.text else A
    mission = api.run()
    work = model.asked("work")
    assert rungs(api, mission) == ["nudge", "new_plan", "stronger_model", "person"]
    assert "going in circles" in work[3].last
    assert (len(work[6].messages), "Look in the archive" in work[6].text) == (2, True)
    assert [request.body["model"] for request in work] == ["scripted"] * 9 + ["stronger"] * 3

    api.decide(api.card(), "retry", note="Try the attic")
    assert (outcome(api.go_on(mission)), model.requests[-1].body["model"]) == (("finished", "completed"), "scripted")


def test_a_stronger_model_with_no_known_price_is_refused_and_a_stored_one_is_not_called(api, model):
    status, detail = api.refusal("PUT", "/autonomy/config", brain_provider=model.provider(escalation_model="unlisted"))
    assert (status, "price of unlisted is not known" in detail) == (422, True)

    with api.scope():  # as 0.1.0 stored it
        OwnBrain.objects.update(provider=model.provider(escalation_model="unlisted"))
    model.on["work"] = lambda request: A if request.body["model"] == "scripted" else finish()
    mission = api.run()
    assert rungs(api, mission) == ["nudge", "new_plan", "person"]
    assert {request.body["model"] for request in model.requests} == {"scripted"}
    assert "no mission turns to that model" in api.get("/autonomy/status")["components"]["prices"]["detail"]

    api.use(model, escalation_model="unlisted", **STRONGER_PRICES)
    assert outcome(api.run()) == ("finished", "completed")


def test_a_nudge_that_works_ends_the_trouble(api, model):
    model.work(A, A, A, write("a.md"), B, write("b.md"), write("c.md"), finish())
    mission = api.run()
    assert (statuses(mission), rungs(api, mission)) == (["done"], ["nudge"])


def test_without_auto_escalate_a_person_is_asked_at_once(api, model):
    model.on["work"] = A
    mission = api.run(auto_escalate=False, doom_loop_threshold=5)
    assert (outcome(mission), len(model.asked("work"))) == (("paused", "doom_loop"), 5)


def test_a_loop_is_noticed_across_waits_for_approval(api, model):
    model.on["work"] = write("a.md")
    mission = api.run(level="suggest", auto_escalate=False)
    for _ in range(3):
        api.decide(api.card(), "approve")
        mission = api.go_on(mission)
    assert outcome(mission) == ("paused", "doom_loop")


def test_a_proposer_that_offers_the_same_goals_again_is_stopped(api, model):
    model.on["plan"] = cycling(goals("Write the summary"), goals("Draft the summary again"))
    mission = api.run(max_steps=20)
    assert (outcome(mission), mission["steps"]) == (("paused", "doom_loop"), 3)
    assert "different route" in model.asked("plan")[-1].text


def test_honest_polling_and_bulk_work_raise_no_alarm(api, model):
    mission_id = api.launch(max_iterations=100)
    root = api.root(mission_id)

    def advancing_poll(request):
        (root / "a.md").write_text(f"{request.turn * 4}% done")
        return B

    bulk = [write(f"page{n}.md", "ok") for n in range(30)]
    model.work(*[advancing_poll] * 25, *[call("wait", seconds=0), B] * 6, *bulk, finish())
    assert (statuses(api.go_on(mission_id)), api.events(mission_id, "loop.detected")) == (["done"], [])
