"""What holds on both wires, and the rules of the providers that the hosted one reaches."""

import json
import re
import threading
from decimal import Decimal
from io import BytesIO

import pytest
from PIL import Image

from journal import live
from missions.brain import hosts
from missions.brain.choice import current_brain
from missions.brain.hosts import Api
from tenants.models import Charge, Connector
from tests.brain.servers import Raw, completion, error, tool_call
from tests.support.dialects import DIALECTS, Chat, sse
from tests.support.loopback import eventually
from tests.support.missions import outcome, statuses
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


@pytest.mark.parametrize(
    ("base_url", "api", "root"),
    [
        ("https://api.openai.com/v1/chat/completions", Api.RESPONSES, "https://api.openai.com/v1"),
        ("https://EU.api.openai.com", Api.RESPONSES, "https://EU.api.openai.com/v1"),
        ("https://api.anthropic.com/v1/", Api.MESSAGES, "https://api.anthropic.com/v1"),
        ("https://api.anthropic.com/v1/messages", Api.MESSAGES, "https://api.anthropic.com/v1"),
        ("https://mine.openai.azure.com/", Api.AZURE, "https://mine.openai.azure.com/openai/v1"),
        (
            "https://mine.services.ai.azure.com/anthropic",
            Api.MESSAGES,
            "https://mine.services.ai.azure.com/anthropic/v1",
        ),
        (
            "https://generativelanguage.googleapis.com",
            Api.GEMINI,
            "https://generativelanguage.googleapis.com/v1beta/openai",
        ),
        ("https://openrouter.ai/api", Api.OPENROUTER, "https://openrouter.ai/api/v1"),
        ("https://api.deepseek.com", Api.DEEPSEEK, "https://api.deepseek.com/v1"),
        ("https://api.groq.com", Api.GROQ, "https://api.groq.com/openai/v1"),
        ("https://api.openai.com.example.org/v1", Api.CHAT, "https://api.openai.com.example.org/v1"),
        ("https://notopenrouter.ai/v1", Api.CHAT, "https://notopenrouter.ai/v1"),
    ],
)
def test_an_address_gives_the_api(base_url, api, root):
    assert (hosts.api_url(base_url), hosts.api_of(hosts.api_url(base_url), "auto", frozenset())) == (root, api)


@pytest.mark.parametrize(
    ("name", "base_url", "goes_to", "key"),
    [
        ("claude-opus-5-6", "", "https://api.anthropic.com/v1", "for-anthropic"),
        ("gpt-6.1-sol", "", "https://api.openai.com/v1", "for-openai"),
        ("claude-opus-5-6", "https://proxy.example/v1", "https://proxy.example/v1", "for-openai"),
    ],
)
def test_the_anthropic_key_goes_to_anthropic_only(offline_api, settings, name, base_url, goes_to, key):
    settings.ANTHROPIC_API_KEY, settings.OPENAI_API_KEY = "for-anthropic", "for-openai"
    settings.MODEL, settings.OPENAI_BASE_URL = name, base_url
    with offline_api.scope():
        brain = current_brain()
    assert (brain.api_url, brain.api_key, brain.from_environment) == (goes_to, key, True)


class Gemini:
    caches, route = False, "/v1beta/models/gemini-3.5-flash:streamGenerateContent"

    def messages(self, body):
        found = [{"role": "system", "content": body["systemInstruction"]["parts"][0]["text"]}]
        for content in body["contents"]:
            role = "assistant" if content["role"] == "model" else "user"
            found.append({"role": role, "content": "".join(part.get("text", "") for part in content["parts"])})
        return found

    def tools(self, body):
        return {each["name"]: each for group in body.get("tools", []) for each in group["functionDeclarations"]}

    def schema_name(self, body):
        return "plan" if "responseJsonSchema" in body["generationConfig"] else None

    def limit(self, body):
        return body["generationConfig"]["maxOutputTokens"]

    def refusal(self, body):
        calls = [part for content in body["contents"] for part in content["parts"] if "functionCall" in part]
        return any(part.get("thoughtSignature") != "c2lnbmVk" for part in calls) and "A call lacks its signature."

    def stream(self, request, answer, calls, usage):
        from google.genai.types import GenerateContentResponse

        parts = [
            {"functionCall": {"name": name, "args": given}, "thoughtSignature": "c2lnbmVk"}
            for name, given in answer.calls
        ]
        counted = {
            "promptTokenCount": usage["usage"]["prompt_tokens"],
            "candidatesTokenCount": usage["usage"]["completion_tokens"],
        }
        candidate = {"content": {"role": "model", "parts": parts or [{"text": answer.text}]}, "finishReason": "STOP"}
        chunk = {"candidates": [candidate], "usageMetadata": counted, "modelVersion": "gemini-3.5-flash"}
        GenerateContentResponse.model_validate_json(json.dumps(chunk))
        return sse([chunk])


class ChatAt(Chat):
    """Hosted chat completions, whose usage has its total."""

    def __init__(self, root):
        self.route = f"{root}/chat/completions"

    def schema_name(self, body):
        return "plan" if "You plan a mission" in json.dumps(body["messages"][0]) else None

    def stream(self, request, answer, calls, usage):
        counted = usage["usage"] | {"total_tokens": sum(usage["usage"].values())}
        calls = [each | {"index": index} for index, each in enumerate(calls)]
        delta = {"role": "assistant", "content": answer.text or "", **({"tool_calls": calls} if calls else {})}
        last = self._chunk(request, delta, self._ending(answer)) | {"usage": counted, "x_groq": {"usage": counted}}
        return [*sse([last]), "data: [DONE]\n\n"]


class DeepSeek(ChatAt):
    def refusal(self, body):
        lacks = any("reasoning_content" not in each for each in body["messages"] if each.get("tool_calls"))
        return lacks and "The `reasoning_content` in the thinking mode must be passed back to the API."


class Mistral(ChatAt):
    def refusal(self, body):
        return (
            "tool user" in " ".join(each["role"] for each in body["messages"])
            and "Unexpected role 'user' after role 'tool'"
        )


class AzureResponses(type(DIALECTS["responses"])):
    route = "/openai/v1/responses"


@pytest.fixture
def hosted_as(monkeypatch):
    """Makes loopback stand for a provider's host."""

    def stand_for(provider):
        monkeypatch.setitem(hosts.PROVIDERS, "127.0.0.1", provider)
        forget()

    def forget():
        hosts.provider_at.cache_clear()
        hosts.api_url.cache_clear()

    yield stand_for
    forget()


@pytest.mark.parametrize(
    ("provider", "name", "dialect", "key_header"),
    [
        (Api.RESPONSES, "gpt-6.3-astra", DIALECTS["responses"], "authorization"),
        (Api.MESSAGES, "claude-opus-5-6", DIALECTS["messages"], "x-api-key"),
        (Api.AZURE, "gpt-6.1-sol", AzureResponses(), "authorization"),
        (Api.GEMINI, "gemini-3.5-flash", Gemini(), "x-goog-api-key"),
        (Api.OPENROUTER, "anthropic/claude-opus-5.6", ChatAt("/api/v1"), "authorization"),
        (Api.DEEPSEEK, "deepseek-v4-pro", DeepSeek("/v1"), "authorization"),
        (Api.MISTRAL, "mistral-large-latest", Mistral("/v1"), "authorization"),
        (Api.GROQ, "openai/gpt-oss-120b", ChatAt("/openai/v1"), "authorization"),
    ],
)
def test_settings_that_name_a_providers_address_work_by_themselves(
    api, model, hosted_as, provider, name, dialect, key_header
):
    hosted_as(provider)
    model.dialects = [dialect]
    api.use(model, model=name, api_key="the-tenants-key")
    model.work(write("a.md"), finish())
    mission = api.run(level="suggest")
    api.post(f"/missions/{mission['id']}/messages", text="And be brief.")
    api.decide(api.card(), "approve")
    mission = api.go_on(mission)
    assert (outcome(mission), api.file(mission["id"], "a.md"), model.broken_rules) == (COMPLETED, b"text\n", [])
    assert [name for name, value in model.requests[-1].headers.items() if "the-tenants-key" in value] == [key_header]
    with api.scope():
        booked = list(Charge.objects.order_by("at").values_list("input_tokens", "output_tokens"))
    assert booked == [(each["prompt_tokens"], each["completion_tokens"]) for each in model.usages]


def test_a_providers_model_that_lacks_responses_is_asked_on_chat(api, model, hosted_as):
    hosted_as(Api.RESPONSES)
    said = "The requested model 'old' is not supported with the Responses API."
    model.quirk = lambda request: error(400, said) if "responses" in request.path else None
    assert (outcome(api.run()), len(model.requests)) == (COMPLETED, 4)


def test_deepseek_behind_a_proxy_gets_reasoning_content_on_every_reply(api, model):
    def quirk(request):
        if any("reasoning_content" not in each for each in request.messages if each["role"] == "assistant"):
            return error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return replies.pop(0) if request.tools and replies else None

    a_call = [tool_call("list_files", "{}")]
    replies = [
        completion(tool_calls=a_call),
        completion("Hm.", reasoning_content="Thought."),
        completion(tool_calls=a_call, reasoning_content=""),
    ]
    model.quirk = quirk
    assert statuses(api.run(mode="iterative")) == ["done"]
    sent = [each["reasoning_content"] for each in model.asked("work")[-1].messages if each["role"] == "assistant"]
    assert sent == ["", "Thought.", ""]


def test_mistral_on_vllm_is_nudged_without_a_user_straight_after_a_tool(api, model):
    model.dialects = [Mistral("/v1")]
    model.on["work"] = lambda request: finish() if "going in circles" in request.text else call("list_files")
    assert [outcome(api.run()), outcome(api.run())] == [COMPLETED] * 2
    assert len(model.broken_rules) == 1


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
