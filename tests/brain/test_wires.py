"""What holds on both wires."""

import json
import re
import threading
from decimal import Decimal
from io import BytesIO

import pytest
from PIL import Image

from journal import live
from tenants.models import Charge, Connector
from tests.brain.servers import Raw, error
from tests.support.loopback import eventually
from tests.support.missions import outcome
from tests.support.model import (
    Error,
    call,
    finish,
    in_order,
    on_every_protocol,
    on_the_hosted_wire,
    say,
    write,
)

COMPLETED = ("finished", "completed")


@on_the_hosted_wire
def test_a_mission_is_planned_worked_and_told_with_thought_a_cache_and_the_standard_tier(api, model):
    model.accounts_tier = "priority"
    model.work(write("a.md").but(text="Writing it.") + write("b.md"), call("read_file", path="a.md"), finish())
    model.on["rubric"] = say({"passed": True, "reason": "Fine."})
    model.on["actions"] = say({"actions": []})
    model.on["narrative"] = say({"sentences": []})
    mission = api.run(verification_hooks=[{"kind": "rubric", "criteria": "It is there"}])
    api.get("/brain/propose-actions")
    api.get("/night-shift/narrative")
    assert (outcome(mission), mission["verified"], model.broken_rules) == (COMPLETED, True, [])
    assert [request.purpose for request in model.requests] == [
        *("plan", "work", "work", "work", "plan", "rubric", "actions", "narrative")
    ]
    assert [request.thoughts for request in model.asked("work")] == [0, 1, 2]
    assert all('"effort": "medium"' in json.dumps(request.body) for request in model.requests)
    assert {request.tier for request in model.requests} <= {"default", "standard_only"}
    assert Decimal(api.get("/tenant")["spent_usd"]) == model.bill
    with api.scope():
        booked = list(Charge.objects.filter(purpose="work").order_by("at").values_list("cached_tokens", "input_tokens"))
    assert [cached for cached, _ in booked] == [0, booked[0][1], booked[1][1]]


@on_every_protocol
def test_the_effort_that_an_owner_chooses_is_sent_until_the_server_refuses_it(api, model):
    api.use(model, effort="High")
    api.run(enabled=False)
    assert '"high"' in json.dumps(model.requests[-1].body)
    model.quirk = lambda r: error(400, "This model does not support effort") if '"high"' in json.dumps(r.body) else None
    assert outcome(api.run()) == COMPLETED


@pytest.mark.parametrize("protocol", ["messages"])
def test_a_model_with_a_thinking_budget_never_gets_more_room_than_was_reserved(api, model):
    api.use(model, model="claude-haiku-4-5", max_output_tokens=3000)
    assert (outcome(api.run()), model.broken_rules) == (COMPLETED, [])
    assert {(request.limit, request.body["thinking"]["type"]) for request in model.requests} == {(3000, "enabled")}


@on_the_hosted_wire
def test_nothing_is_inherited_from_the_environment_and_no_sdk_tries_again(api, model, monkeypatch):
    for maker in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{maker}_{name}", "inherited")
        monkeypatch.setenv(f"{maker}_BASE_URL", f"{model.url}/inherited")
        names = ("Authorization", "X-Api-Key", "X-Gateway-Key", "anthropic-version", "anthropic-beta", "Anthropic-Beta")
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "\n".join(f"{name}: inherited" for name in names))
    api.use(model, api_key="the-tenants-key")
    model.on["plan"] = Error(500)
    assert api.run()["status"] == "queued"
    (request,) = model.requests
    assert "inherited" not in str(request.headers) + request.path
    assert request.headers["authorization"] == "Bearer the-tenants-key"


@on_the_hosted_wire
def test_the_address_guard_holds(api, model, settings):
    settings.PRIVATE_HOSTS = []
    mission = api.run()
    assert (outcome(mission), mission["spent_usd"], model.requests) == (("paused", "brain_error"), "0.00", [])
    assert "is a private address" in mission["detail"]


@on_the_hosted_wire
def test_text_is_shown_as_it_comes_and_stop_cuts_the_call_off(api, model, pool, monkeypatch):
    shown, send = [], live.send
    monkeypatch.setattr(live, "send", lambda tenant, message: shown.append(message) or send(tenant, message))
    model.work(say("word " * 4000).but(drips_until=threading.Event()))
    mission_id = api.launch(enabled=False)
    eventually(lambda: any("word word" in message.get("writing", {}).get("text", "") for message in shown))
    assert Decimal(api.get("/tenant")["reserved_usd"]) > model.bill
    api.post(f"/missions/{mission_id}/stop")
    eventually(lambda: api.events(mission_id, "charge.estimated"))
    assert (api.get("/tenant")["reserved_usd"], api.events(mission_id, "model.replied")) == ("0.00", [])


@on_the_hosted_wire
@pytest.mark.parametrize(
    ("failure", "status"),
    [
        (Error(401, "Wrong key"), "paused"),
        (Error(400, "Your credit balance is too low"), "paused"),
        (Error(429, "Slow down", headers={"Retry-After": "7"}), "queued"),
        (Error(529, "Overloaded"), "queued"),
    ],
)
def test_an_error_is_told_in_the_providers_words_and_costs_nothing(api, model, failure, status):
    model.on["plan"] = failure
    mission = api.run()
    assert (mission["status"], mission["spent_usd"], len(model.requests)) == (status, "0.00", 1)
    advice = ". Check the API key." * (failure.status == 401)
    assert mission["detail"] == f"The model's server answered {failure.status}: {failure.message}{advice}"


@on_the_hosted_wire
def test_the_window_and_the_longest_reply_are_learnt_from_refusals(api, model):
    def quirk(request):
        if request.limit > 8192:
            return error(
                400, f"max_tokens: {request.limit} > 8192, which is the maximum allowed number of output tokens"
            )
        if request.size > 30_000:
            return error(400, "prompt is too long: 9000 tokens > 8192 maximum")

    model.quirk = quirk
    model.work(call("read_file", path="big.txt"), finish())
    assert outcome(api.run(files={"big.txt": "many words\n" * 20_000})) == COMPLETED
    assert "many words" in model.asked("work")[-1].results[0]


@on_every_protocol
@pytest.mark.parametrize(
    "text", ["- precision (0.91)\n- recall (0.84)", "Qwen wraps its reasoning in <think> tags, so strip them"]
)
def test_an_answer_that_resembles_markup_is_kept_whole(api, model, text):
    model.work(say(text))
    mission = api.run(mode="caller")
    assert [(goal["status"], goal["result"]) for goal in mission["goals"]] == [("answered", text)]
    assert len(model.asked("work")) == 1


@on_the_hosted_wire
def test_a_refusal_fails_the_goal(api, model):
    model.work(say("No.").but(finish_reason="content_filter"))
    assert api.run()["goals"][0]["result"].startswith("The model refused")


@on_the_hosted_wire
def test_reasoning_that_holds_a_secret_is_not_kept(api, model):
    api.use(model, api_key="the-tenants-own-key")
    model.work(write("a.md").but(thought="The key is the-tenants-own-key"), write("b.md"), finish())
    assert (outcome(api.run(enabled=False)), model.broken_rules) == (COMPLETED, [])
    assert [request.thoughts for request in model.requests] == [0, 0, 1]


def test_an_unknown_host_moves_to_responses_when_its_refusal_asks_for_that(api, model):
    said = (
        "Function tools with reasoning_effort are not supported for gpt-6.1-sol in /v1/chat/completions. "
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
    )
    model.quirk = lambda request: error(400, said) if request.tools and "chat" in request.path else None
    api.use(model, model="gpt-6.1-sol")
    assert [outcome(api.run()), outcome(api.run())] == [COMPLETED] * 2
    assert [request.path for request in model.requests] == ["/v1/chat/completions"] * 2 + ["/v1/responses"] * 5

    api.use(model, model="gpt-6.1-sol", protocol="chat")
    assert "use /v1/responses" in api.run()["detail"]


@on_every_protocol
@pytest.mark.parametrize("keyword", ["oneOf", "anyOf", "allOf"])
def test_an_mcp_tool_with_a_choice_at_the_top_of_its_schema_breaks_no_mission(api, model, tickets, keyword):
    by_id = {"properties": {"kind": {"const": "id"}, "id": {"type": "integer"}}, "required": ["kind", "id"]}
    by_name = {"properties": {"kind": {"const": "name"}, "name": {"type": "string"}}, "required": ["kind", "name"]}
    with api.scope():
        connector = Connector.objects.get()
        connector.tools[0]["schema"] = {"$defs": {"ByName": by_name}, keyword: [by_id, {"$ref": "#/$defs/ByName"}]}
        connector.save()
    name = f"desk__{connector.tools[0]['name']}"
    model.work(call(name, kind="id", name="T-1"), finish("It would not.", "failed"))
    api.run()
    request = model.asked("work")[-1]
    schema = request.dialect.tools(request.body)[name]
    assert (model.broken_rules, keyword in schema, set(schema["properties"])) == ([], False, {"kind", "id", "name"})
    assert schema["required"] == (["kind", "id", "name"] if keyword == "allOf" else ["kind"])
    choices = [set(each.split(", ")) for each in re.findall(r"\((.*?)\)", schema.get("description", ""))]
    assert keyword == "allOf" or choices == [{"kind=id", "id"}, {"kind=name", "name"}]
    assert "Wrong arguments" in request.results[0]


def test_a_server_that_takes_no_long_reply_and_does_not_say_how_long_is_asked_for_less(api, model):
    model.quirk = lambda request: error(400, "Invalid max_tokens value") if request.limit > 8192 else None
    assert outcome(api.run()) == COMPLETED
    assert [request.body["max_tokens"] for request in model.requests] == [32_000, 16_384, 8192, 8192, 8192]


def png(width, height):
    Image.new("RGBA", (width, height), (200, 0, 0, 0)).save(saved := BytesIO(), "png")
    return saved.getvalue()


@on_every_protocol
def test_an_image_is_shown_as_it_was_read_to_a_model_that_can_see(api, model):
    model.work(call("read_file", path="chart.dat"), call("delete_file", path="chart.dat"), finish())
    mission = api.run(files={"chart.dat": png(3136, 1000)}, level="suggest")
    api.decide(api.card(), "approve")
    assert (outcome(api.go_on(mission)), model.broken_rules) == (COMPLETED, [])
    _, before, after = model.asked("work")
    assert "chart.dat is an image (1568 × 500 pixels" in before.results[0]
    assert ("iVBORw0KGgo" in json.dumps(after.body), after.messages[: len(before.messages)]) == (True, before.messages)


@pytest.mark.parametrize("fields", [{"vision": False}, {"kind": "ollama"}, {}])
def test_a_model_that_cannot_see_is_told_so(api, model, fields):
    api.use(model, **fields)
    model.quirk = lambda r: error(400, "image input is not supported") if "image_url" in json.dumps(r.body) else None
    model.on["work"] = in_order(call("read_file", path="a.png"), call("read_file", path="cut.png"), finish())
    assert outcome(api.run(files={"a.png": png(10, 10), "cut.png": png(900, 900)[:200]})) == COMPLETED
    assert len(model.asked("work")) == 3 + (not fields)
    seen, cut = model.asked("work")[-1].results
    assert ("can't see images" in seen, "The image is damaged" in cut) == (True, True)


@on_the_hosted_wire
def test_an_answer_that_is_no_stream_is_named(api, model):
    model.quirk = lambda request: Raw({"error": {"message": "Try later"}})
    mission = api.run()
    assert (mission["status"], mission["spent_usd"], "is not a stream" in mission["detail"]) == ("queued", "0.00", True)
