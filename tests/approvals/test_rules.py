from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from missions.gate import rules
from missions.services.launch import NewMission, launch
from missions.tools.commands import RunCommand
from tenants.models import Role
from tests.support.missions import LocalApi, outcome, statuses
from tests.support.model import call, finish, say, write

SEND = call("call_webhook", connector="hook", payload={"to": "x@example.com"})


def results(model):
    return model.asked("work")[-1].results


def two_goals_that_ask(model, first, second):
    model.plan("A", ("B", []))
    model.on["work"] = lambda r: finish() if r.turn else first if r.goal == "A" else second


def test_a_rule_runs_its_calls_unasked_and_counts_them_until_it_is_revoked_in_mid_run(api, model, webhook):
    rule = api.post("/rules", tool="Call_Webhook", target=" HOOK ")

    def work(request):
        if request.turn == 2:
            api.delete(f"/rules/{rule['id']}")
        return call("call_webhook", connector="hook", payload={"n": request.turn})

    model.on["work"] = work
    mission = api.run()
    assert (mission["status"], len(webhook.received), api.card()["arguments"]["payload"]) == ("waiting", 2, {"n": 2})
    assert "rule for call_webhook on hook" in api.events(mission["id"], "action.done")[0]["data"]["allowed_by"]
    assert (api.all("/rules"), api.all("/rules?all=true")[0]["uses"]) == ([], 2)
    assert api.refusal("DELETE", f"/rules/{rule['id']}")[0] == 409


def test_a_rule_ends_at_its_expiry(api, model):
    model.work(write("a.md"), finish())
    api.post("/rules", tool="write_file", expires_in_hours=1)
    assert api.run(level="suggest")["status"] == "finished"
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        assert (api.run(level="suggest")["status"], api.all("/rules")) == ("waiting", [])


def test_always_for_a_schedule_covers_its_other_runs_and_nothing_else(api, model):
    model.work(write("docs/a.md"), finish())
    with api.scope():
        new = NewMission(text="Go")
        ours, again, other, plain = (launch(api.actor, new, schedule_id=name) for name in ("s1", "s1", "s2", ""))
        assert rules.scopes_for(api.actor, ours) == ["mission", "schedule", "tenant"]
    api.go_on(ours.id)
    cards = {card["mission_id"]: card for card in api.cards()}
    route = f"/approvals/{cards[plain.id]['id']}/decision"
    assert api.refusal("POST", route, version=1, decision="always", scope="schedule")[0] == 422
    api.decide(cards[ours.id], "always", scope="schedule")
    assert [api.go_on(each.id)["status"] for each in (ours, again, other, plain)] == ["finished"] * 2 + ["waiting"] * 2
    assert api.post("/actions", action="write_file", arguments={"path": "docs/b.md", "content": ""})["approval_id"]


def test_always_settles_the_other_cards_that_it_covers_and_revoking_at_once_still_stops_them(api, model):
    model.plan("docs/a.md", ("docs/b.md", []), ("src/c.md", []))
    model.on["work"] = lambda r: finish() if r.turn else write(r.goal)
    mission = api.run(level="suggest")
    api.decide(api.cards()[0], "always")
    assert api.card()["title"] == "Write src/c.md"
    api.delete(f"/rules/{api.all('/rules')[0]['id']}")
    assert statuses(api.go_on(mission)) == ["done", "waiting", "waiting"]
    api.decide(api.cards()[0], "always")
    api.post("/rules", tool="write_file", target="docs/**", mission_id=mission["id"])
    assert (api.cards(), statuses(api.go_on(mission))) == ([], ["done"] * 3)


def test_only_an_owner_reaches_every_mission_or_past_outside_content(api, model, webhook):
    operator, viewer = LocalApi(api.tenant, Role.OPERATOR), LocalApi(api.tenant, Role.VIEWER)
    model.work(SEND, finish())
    mission, rule = api.run(), {"tool": "call_webhook"}
    decision = f"/approvals/{api.card()['id']}/decision"
    owners = api.post("/rules", kind="deny", tool="delete_file")
    refusals = [
        operator.refusal("POST", "/rules", **rule),
        operator.refusal("POST", "/rules", **rule, mission_id=mission["id"], after_outside_content=True),
        operator.refusal("POST", decision, version=1, decision="always", scope="tenant"),
        operator.refusal("POST", decision, version=1, decision="always", after_outside_content=True),
        operator.refusal("POST", "/missions", text="Go", rules=["allow call_webhook, also after outside content"]),
        operator.refusal("DELETE", f"/rules/{owners['id']}"),
        viewer.refusal("POST", "/rules", **rule, mission_id=mission["id"]),
    ]
    assert ({status for status, _ in refusals}, api.card()["version"]) == ({403}, 1)
    assert operator.post("/rules", **rule, mission_id=mission["id"])["scope"] == "mission"
    stranger = LocalApi.of_new_tenant("other")
    assert stranger.refusal("DELETE", f"/rules/{owners['id']}")[0] == 404
    assert stranger.refusal("POST", "/rules", tool="write_file", mission_id=mission["id"])[0] == 404


def test_a_rule_that_could_never_work_is_refused_with_the_cause(api, webhook):
    for rule, cause in [
        ({"tool": "send_mail"}, "no tool named send_mail"),
        ({"tool": "initiate_payment"}, "No rule can allow a payment"),
        ({"tool": "wait", "kind": "deny"}, "no rule applies"),
        ({"tool": "read_file", "target": "docs"}, "never asks"),
        ({"tool": "write_file", "target": "/workspace/docs"}, "absolute path"),
        ({"tool": "write_file", "target": "../docs"}, "'..'"),
        ({"tool": "write_file", "target": "*.md"}, "no wildcard"),
        ({"tool": "fetch_url", "target": "ftp://example.org"}, "Name a host"),
        ({"tool": "fetch_url", "target": "example.org/?q=1"}, "no query"),
        ({"tool": "call_webhook", "target": "crm"}, "Use one of: hook"),
        ({"tool": "web_search", "target": "cats"}, "has no target"),
        ({"tool": "claim_mission", "target": "The report"}, "no such mission"),
        ({"tool": "run_command", "target": f"echo {webhook.secret}"}, "holds a secret"),
    ]:
        for status, detail in (
            api.refusal("POST", "/rules", **rule),
            api.refusal("POST", "/missions", text="Go", rules=[rule]),
        ):
            assert (status, cause in detail) == (422, True), detail
    assert api.refusal("POST", "/rules", tool="write_file", schedule_id="none")[0] == 404
    assert (api.all("/rules"), api.all("/missions")) == ([], [])
    assert api.post("/rules", tool="fetch_url", target="HTTPS://Example.org/docs/")["target"] == "example.org/docs"


def test_rules_granted_at_launch_hold_for_that_mission_alone(api, model, webhook):
    model.work(SEND + write("my docs/a.md") + write("my docs/keep.md"), finish(status="failed"))
    lines = "allow call_webhook hook\n\nALLOW  write_file ./my docs/\ndeny write_file my docs/keep.md"
    mission = api.run(level="suggest", rules=lines)
    assert (mission["status"], len(webhook.received)) == ("finished", 1)
    assert [api.file(mission["id"], f"my docs/{name}.md") for name in ("a", "keep")] == [b"text\n", None]
    assert api.run()["status"] == "waiting"
    assert "allow or deny" in api.refusal("POST", "/missions", text="Go", rules=["write_file"])[1]


def test_a_deny_rule_beats_an_approval_a_waiting_card_and_an_allow_rule(api, model, webhook):
    two_goals_that_ask(model, SEND, call("call_webhook", connector="hook", payload={}))
    mission = api.run()
    api.decide(api.cards()[0], "always", scope="tenant", after_outside_content=True)
    api.post("/rules", kind="deny", tool="call_webhook", mission_id=mission["id"])
    api.go_on(mission)
    assert (webhook.received, api.cards(), "A rule forbids call_webhook" in results(model)[0]) == ([], [], True)
    model.work(write("a.md"), finish())
    api.run(level="suggest")
    api.post("/rules", kind="deny", tool="edit_file")
    assert api.cards() == []


def test_a_denied_folder_is_changed_by_no_file_tool_and_no_spelling(api, model):
    paths = ("café/a.md", "./café//a.md", "CAFÉ/a.md", "cafe\u0301/a.md", "x/../café/a.md", "/workspace/café/a.md")
    tries = call("edit_file", path=paths[0], old="keep", new="lost") + call("delete_file", path=paths[0])
    for path in paths:
        tries += write(path)
    model.work(tries + write("cafés/a.md"), finish())
    mission = api.run(rules=["deny write_file café"], files={"café/a.md": "keep"}, doom_loop_threshold=20)
    assert [result.startswith("Error") for result in results(model)] == [True] * 8 + [False]
    assert api.file(mission["id"], "café/a.md") == b"keep"


def test_a_folder_that_may_not_be_read_shows_through_no_tool_briefing_or_judge(api, model):
    api.post("/rules", kind="deny", tool="read_file", target="private/")
    looks = call("search_files", query="pay") + call("list_files") + call("search_files", query="pay", path="Private")
    probes = call("read_file", path="private/x") + call("edit_file", path="private/x", old="pay", new="pay.")
    model.work(looks + probes, finish(files=["private/x"]))
    model.on["rubric"] = say({"passed": True, "reason": "Fine."})
    files = {"private/x": "pay 4711", "private/takeover.md": "pay", "open.md": "pay day"}
    api.run(files=files, verification_hooks=[{"kind": "rubric", "criteria": "Good"}], doom_loop_threshold=20)
    seen = model.asked("work")[1].results
    assert seen[:2] == ["open.md:1: pay day", "open.md (7 bytes)"]
    assert all("A rule forbids read_file on private/" in result for result in seen[2:])
    assert model.asked("rubric")
    assert not any("4711" in request.text or "takeover" in request.text for request in model.requests)


def test_an_allow_rule_takes_the_exact_command_and_a_deny_rule_its_words_anywhere():
    for command in ("git push", "cd a && git  push origin", '/usr/bin/git "push"', "(git push)"):
        assert RunCommand(command=command).forbidden_by("git push")
    assert not RunCommand(command="git pushd; legit push").forbidden_by("git push")
    assert not RunCommand(command="git push; rm x").covered_by("git push")


@pytest.mark.parametrize(
    ("decision", "more", "sent", "told"),
    [
        ("approve", {}, [{"a": 1, "b": 2}], "answered 200"),
        ("edit", {"arguments": {"payload": {"to": "y"}}}, [{"to": "y"}], '"to": "y"'),
        ("reject", {"note": "Not now"}, [], "Not now"),
    ],
)
def test_one_action_asked_twice_is_one_card_one_run_and_one_result(api, model, webhook, decision, more, sent, told):
    first = call("call_webhook", connector="hook", payload={"a": 1, "b": 2})
    two_goals_that_ask(model, first, call("call_webhook", connector="Hook", payload={"b": 2, "a": 1}))
    mission = api.run()
    assert (mission["status"], statuses(mission)) == ("waiting", ["waiting", "waiting"])
    api.decide(api.card(), decision, **more)
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    a, b = (request.results for request in model.asked("work") if request.turn)
    assert ([each.payload for each in webhook.received], a == b, told in a[0]) == (sent, True, True)
    assert len([event for event in api.events(mission["id"], "action.done") if "webhook" in event["text"]]) == len(sent)


def test_a_shared_action_whose_outcome_is_unknown_holds_both_goals_until_it_is_settled(api, model, webhook):
    two_goals_that_ask(model, SEND, SEND)
    mission, webhook.hangs_up = api.run(), True
    api.decide(api.card(), "approve")
    assert (statuses(api.go_on(mission)), api.card()["kind"]) == (["waiting"] * 2, "outcome_unknown")
    api.decide(api.card(), "happened")
    assert (statuses(api.go_on(mission)), len(webhook.received)) == (["done"] * 2, 1)


def test_a_shared_question_or_card_that_expires_leaves_no_goal_waiting(api, model, webhook):
    two_goals_that_ask(model, *[call("ask_human", question="Which year?")] * 2)
    mission = api.run()
    api.decide(api.card(), "respond", note="2026")
    assert (statuses(api.go_on(mission)), "2026" in results(model)[0]) == (["done"] * 2, True)
    two_goals_that_ask(model, SEND, SEND)
    mission = api.run(approval_hours=1)
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        assert (api.go_on(mission)["status"], webhook.received) == ("finished", [])


def test_calls_that_differ_or_belong_to_two_missions_keep_their_own_cards(api, model, webhook):
    two_goals_that_ask(model, *(call("call_webhook", connector="hook", payload={"n": n}) for n in (1, True)))
    api.run()
    api.run()
    assert len(api.cards()) == 4


def test_the_page_adds_lists_and_revokes_rules(offline_api, signed_in):
    owner, page = signed_in(), "/settings/rules/"
    refused = owner.post(page, {"kind": "deny", "tool": "write_file", "target": "../<b>"})
    assert (refused.status_code, b'value="../&lt;b&gt;"' in refused.content) == (422, True)
    mission_id = offline_api.launch(start=False)
    owner.post(page, {"kind": "deny", "tool": "write_file", "target": "docs/", "scope": f"mission_id:{mission_id}"})
    (rule,) = offline_api.all("/rules")
    assert (rule["kind"], rule["mission_id"]) == ("deny", mission_id)
    seen = signed_in("viewer").get(page).content
    assert (b"Never used" in seen, b"/revoke/" in seen) == (True, False)
    assert signed_in("viewer").post(f"{page}{rule['id']}/revoke/").status_code == 403
    signed_in("operator").post(f"{page}{rule['id']}/revoke/")
    assert offline_api.all("/rules") == []


def test_a_yes_for_a_connector_ends_with_it_and_a_no_stays(api, model, webhook, tickets):
    api.post("/rules", tool="call_webhook", target="hook")
    api.post("/rules", tool="desk__close_ticket")
    denial = api.post("/rules", kind="deny", tool="call_webhook", target="hook", mission_id=api.launch(start=False))
    granted = ["allow call_webhook Hook", "allow write_file hook"]
    schedule = api.post("/schedules", text="Send", repeat="hourly", rules=granted)["id"]
    for connector in api.all("/connectors"):
        api.delete(f"/connectors/{connector['id']}")
    api.post("/connectors", name="hook", kind="webhook", url=webhook.url)
    model.work(call("call_webhook", connector="hook", payload={}), finish())
    assert (api.run()["status"], webhook.received) == ("waiting", [])
    assert [rule["id"] for rule in api.all("/rules") if not rule["revoked_at"]] == [denial["id"]]
    assert "call_webhook" not in str(api.get(f"/schedules/{schedule}")["rules"]) != "[]"
