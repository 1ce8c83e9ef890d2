from functools import partial

import pytest

from foundation.db import write
from missions.models import Mission
from nightshift.instance.restore import pause_everything
from tenants import halting
from tenants.models import Role
from tests.support.missions import LocalApi, run_due
from tests.ticks.support import act, at_once, configure, kinds, posts


def test_an_action_waits_on_a_card_and_then_runs_once_with_no_model_call(api, model, webhook):
    status, action = act(api, "call_webhook", connector="hook", payload={"a": 1})
    card = api.card()
    assert (status, action["approval_id"], card["mission_id"], webhook.received) == (202, card["id"], None, [])
    api.decide(card, "edit", arguments={"payload": {"a": 2}})
    run_due()
    assert [each.payload for each in webhook.received] == [{"a": 2}]
    assert api.get(f"/actions/{action['id']}")["status"] == "done"
    assert model.requests == []


def test_an_errand_is_no_mission_but_its_actions_and_cards_are_reported(api, webhook):
    webhook.status = 400
    act(api, "call_webhook", connector="hook", payload={})
    api.decide(api.card(), "approve")
    run_due()
    act(api, "post_to_hive", hive="log", text="Hello")
    summary = api.get("/night-shift/summary")
    assert api.all("/missions") == summary["missions"] == kinds(api, "mission.") == kinds(api, "goal.") == []
    assert [(each["kind"], each["mission_id"]) for each in summary["needs_attention"]] == [
        ("card:action", None),
        ("action.failed", None),
    ]
    with api.scope():
        errand = Mission.objects.first()
    assert api.refusal("GET", f"/missions/{errand.id}")[0] == 404


def test_an_errand_cannot_be_read_or_steered_as_a_mission(api, webhook):
    act(api, "call_webhook", connector="hook", payload={})
    with api.scope():
        path = f"/missions/{Mission.objects.get().id}"
    calls = [("GET", path, None), ("PATCH", path, {"max_steps": 5}), ("POST", f"{path}/messages", {"text": "Hello"})]
    calls += [("POST", f"{path}/{verb}", None) for verb in ("pause", "resume", "stop", "undo")]
    assert [api.request(*each).status_code for each in calls] == [404] * len(calls)
    assert api.card()["tool"] == "call_webhook"


def test_with_no_mission_it_takes_the_ticks_level_and_a_shared_workspace(api):
    configure(api, level="auto_edit")
    assert act(api, "write_file", path="a.md", content="kept")[0] == 200
    assert "kept" in act(api, "read_file", path="a.md")[1]["result"]


def test_with_a_mission_it_takes_its_level_workspace_and_rules_and_can_be_undone(api, webhook):
    mission = api.launch(start=False)
    assert act(api, "write_file", on=mission, path="a.md", content="new")[0] == 200
    assert api.file(mission, "a.md") == b"new"
    assert api.post(f"/missions/{mission}/undo")["changed"] == ["a.md"]

    send = partial(act, api, "call_webhook", connector="hook", payload={})
    send(on=mission)
    assert api.card()["mission_id"] == mission
    api.decide(api.card(), "always")
    run_due()
    assert (send(on=mission)[0], send()[0]) == (200, 202)
    with api.scope():
        Mission.objects.filter(pk=mission).update(tainted_by="evil.example")
    assert send(on=mission)[0] == 202
    assert "evil.example" in api.cards()[-1]["why_it_asks"]
    assert len(webhook.received) == 2


def test_what_cannot_run_is_refused_with_its_cause_and_leaves_no_card(api):
    stranger = LocalApi.of_new_tenant("other")
    theirs = stranger.launch(start=False)
    api.patch("/tenant", blocked_phrases=["project zeus"])
    api.post("/rules", kind="deny", tool="post_to_hive", target="locked")
    for expected, cause, answer in [
        (422, "no tool named fly", act(api, "fly")),
        (422, "no tool named wait", act(api, "wait", seconds=1)),
        (422, "text", act(api, "post_to_hive", hive="log")),
        (422, "guardrail", act(api, "post_to_hive", hive="log", text="Project Zeus")),
        (403, "A rule forbids", act(api, "post_to_hive", hive="locked", text="x")),
        (404, "no such mission", act(api, "claim_mission", mission_id=theirs)),
        (404, "no such mission", act(api, "list_files", on=theirs)),
        (403, "operator", act(LocalApi(api.tenant, Role.VIEWER), "list_files")),
    ]:
        assert answer[0] == expected and cause in answer[1]["detail"], answer
    assert api.cards() == api.all("/hives") == []


def test_a_repeated_request_with_its_key_acts_once(api):
    configure(api, level="auto_edit")

    def send(text):
        body = {"action": "post_to_hive", "arguments": {"hive": "log", "text": text}}
        return api.request("POST", "/actions", body, {"Idempotency-Key": "k"})

    assert len({answer.json()["id"] for answer in at_once(*[partial(send, "Hi")] * 4)}) == 1
    assert (send("Other").status_code, posts(api)) == (409, ["Hi"])


def test_many_claims_at_once_start_a_mission_once_under_its_own_caps(api):
    configure(api, level="auto_edit")
    mission = api.launch(start=False, max_steps=1)
    answers = at_once(*[partial(act, api, "claim_mission", mission_id=mission)] * 5)
    assert [body.get("status") for _, body in answers].count("done") == 1
    assert len(api.events(mission, "mission.started")) == 1
    assert (api.go_on(mission)["reason"], api.mission(mission)["max_steps"]) == ("completed", 1)


def test_a_claim_of_a_higher_level_asks_and_is_bound_to_the_caps_shown(api):
    configure(api, level="auto_edit")
    mission = api.launch(start=False, level="full_auto")
    assert act(api, "claim_mission", mission_id=mission)[0] == 202
    assert "Full auto" in api.card()["why_it_asks"]
    api.patch(f"/missions/{mission}", budget_usd="9")
    api.decide(api.card(), "approve")
    assert api.go_on(mission)["status"] == "backlog"
    assert "$9.00" in api.card()["preview"]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_an_errand_that_lost_its_worker_goes_on_from_its_rows(api, model, decision):
    action = act(api, "post_to_hive", hive="log", text="Hi")[1]
    api.decide(api.card(), decision)
    with api.scope():
        Mission.objects.update(leased=True, status="running")
    run_due()
    assert api.get(f"/actions/{action['id']}")["status"] == {"approve": "done", "reject": "rejected"}[decision]
    assert (api.cards(), model.requests) == ([], [])


def test_after_a_restore_no_errand_acts_unasked_and_its_card_still_works(api, webhook):
    approved_post = act(api, "post_to_hive", hive="log", text="Hi")[1]
    act(api, "call_webhook", connector="hook", payload={})
    for card in api.cards():
        api.decide(card, "approve")
    assert pause_everything() == 0
    run_due()
    assert (api.get(f"/actions/{approved_post['id']}")["status"], webhook.received) == ("skipped", [])
    api.decide(api.card(), "retry")
    run_due()
    assert len(webhook.received) == 1


def test_a_claim_that_meets_a_halt_half_way_starts_nothing(api):
    mission = api.launch(start=False)
    act(api, "claim_mission", mission_id=mission)
    api.decide(api.card(), "approve")
    with api.scope(), write():
        halting.begin("the test")
    assert api.go_on(mission)["status"] == "backlog"


def test_a_mission_cannot_claim_another(api, model):
    api.run()
    assert "claim_mission" not in model.asked("work")[0].tools
