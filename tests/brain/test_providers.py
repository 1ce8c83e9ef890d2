"""The addresses, keys and rules of the providers that the hosted wire reaches."""

import json

import pytest

from missions.brain import hosts
from missions.brain.choice import current_brain
from missions.brain.hosts import Api
from tenants.models import Charge
from tests.brain.servers import completion, error, tool_call
from tests.support.dialects import DIALECTS, Chat, sse
from tests.support.missions import outcome, statuses
from tests.support.model import (
    call,
    finish,
    write,
)

COMPLETED = ("finished", "completed")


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
