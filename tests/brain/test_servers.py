"""Missions against servers that imitate what each provider is documented, or reported, to do."""

import json
from decimal import Decimal

import pytest

from tests.brain.servers import USAGE, Raw, completion, delta, error, stream, tool_call
from tests.support.missions import outcome, skip_back_offs, statuses
from tests.support.model import call, finish, goals, in_order, say, write

COMPLETED = ("finished", "completed")
WRITE = json.dumps({"path": "a.md", "content": "text"})
THOUGHT = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}


def history(model):
    """The first reply of the model, as it was last sent back."""
    return next(message for message in model.asked("work")[-1].messages if message["role"] == "assistant")


def test_an_unknown_server_gets_only_the_calls_that_the_mission_needs(api, model):
    api.use(model, kind="ollama")
    assert outcome(api.run()) == COMPLETED
    assert [request.purpose for request in model.requests] == ["plan", "work", "plan"]
    assert model.look_ups == []


def test_output_is_limited_by_the_name_that_ollama_reads(api, model):
    api.run()
    assert {request.body["max_tokens"] for request in model.requests} == {32_000}


def test_a_refusal_of_max_tokens_is_learned_once_and_costs_nothing(api, model):
    said = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    model.quirk = lambda request: error(400, said) if "max_tokens" in request.body else None
    missions = [api.run(), api.run()]
    assert [request.body.get("max_completion_tokens") for request in model.requests] == [None] + [32_000] * 6
    assert sum(Decimal(mission["spent_usd"]) for mission in missions) == model.bill


def test_an_output_limit_above_the_models_own_is_lowered(api, model):
    said = "max_tokens is too large: 32000. This model supports at most 2048 completion tokens."
    model.quirk = lambda request: error(400, said) if request.body["max_tokens"] > 2048 else None
    assert outcome(api.run()) == COMPLETED
    assert [request.body["max_tokens"] for request in model.requests] == [32_000, 2048, 2048, 2048]


def test_an_error_that_only_quotes_the_request_teaches_nothing(api, model):
    model.quirk = lambda request: error(422, f"Unknown user. Input: {list(request.body)}")
    assert outcome(api.run()) == ("paused", "brain_error")
    model.quirk = lambda request: None
    api.run()
    assert {"max_tokens", "stream", "response_format"} <= set(model.requests[-1].body)


def test_a_server_that_overruns_the_limit_is_booked_at_its_real_cost_and_flagged(api, model):
    model.work(finish().but(usage={"completion_tokens": 50_000}))
    mission = api.run()
    assert Decimal(mission["spent_usd"]) == model.bill
    assert len(api.events(mission["id"], "charge.overrun")) == 1


@pytest.mark.parametrize(
    "raw",
    [
        completion(tool_calls=[tool_call("write_file", json.loads(WRITE))]),
        stream(delta(tool_calls=[tool_call("write_file", json.loads(WRITE), index=0)])),
    ],
)
def test_arguments_sent_as_an_object_run_once_and_go_back_as_a_string(api, model, raw):
    model.first_work(raw)
    assert api.file(api.run()["id"], "a.md") == b"text"
    assert [each["function"]["arguments"] for each in history(model)["tool_calls"]] == [WRITE]


def test_streamed_calls_with_no_index_and_no_id_stay_apart(api, model):
    calls = [tool_call("write_file", WRITE.replace("a.md", name), id="") for name in ("a.md", "b.md")]
    model.first_work(stream(*(delta(tool_calls=[each]) for each in calls), finish_reason="stop"))
    mission = api.run()
    assert api.file(mission["id"], "a.md") == api.file(mission["id"], "b.md") == b"text"


@pytest.mark.parametrize(
    "text", [f'<tool_call>{{"name": "write_file", "arguments": {WRITE}}}</tool_call>', 'write_file("a.md", "text")']
)
def test_a_call_printed_as_text_runs_nothing_and_is_asked_for_again(api, model, text):
    model.work(say(text), finish("Gave up.", "failed"))
    mission = api.run()
    assert (statuses(mission), api.file(mission["id"], "a.md")) == (["failed"], None)
    assert "nothing was run" in model.asked("work")[1].last
    assert model.asked("work")[1].tools


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_a_plan_inside_the_thinking_is_not_the_plan(api, model, opening):
    text = f"{opening}```json\n{goals('Decoy').text}\n```</think>Here:\n```json\n{goals('Real').text}\n```"
    model.on["plan"] = in_order(say(text), say({"complete": True}))
    assert [goal["title"] for goal in api.run()["goals"]] == ["Real"]


def test_a_plan_may_speak_of_the_think_tag(api, model):
    model.plan("Strip <think> and </think> from the logs")
    assert api.run()["goals"][0]["title"] == "Strip <think> and </think> from the logs"


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "the request exceeds the available context size", type="exceed_context_size_error", n_ctx=8192),
        error(400, "Your input is too long.", code="context_length_exceeded"),
        error(400, "'max_tokens' is too large: 4096. This model's maximum context length is 8192 tokens"),
        error(400, "prompt is too long: 9000 tokens > 8192 maximum"),
        error(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."),
        error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 8192, Requested 9000."),
    ],
)
def test_a_huge_result_is_shortened_to_fit_a_small_context(api, model, refusal):
    model.quirk = lambda request: refusal if request.size // 4 + request.body["max_tokens"] > 8192 else None
    model.work(call("read_file", path="big.txt"), finish())
    assert outcome(api.run(files={"big.txt": "many words\n" * 200_000})) == COMPLETED
    assert "many words" in model.asked("work")[-1].results[0]


def test_a_stream_that_stops_half_way_runs_nothing(api, model):
    model.first_work(Raw(chunks=[delta(tool_calls=[tool_call("write_file", WRITE, index=0)])]))
    mission = api.run()
    assert (mission["status"], api.file(mission["id"], "a.md")) == ("queued", None)
    assert len(api.events(mission["id"], "charge.estimated")) == 1
    model.first_work(None)
    skip_back_offs()
    assert outcome(api.go_on(mission)) == COMPLETED


def test_a_reply_cut_off_at_the_limit_runs_nothing(api, model):
    model.work(write("a.md").but(finish_reason="length"), finish("Gave up.", "failed"))
    assert api.file(api.run()["id"], "a.md") is None
    assert history(model) == {"role": "assistant", "content": "(no reply)"}


@pytest.mark.parametrize(
    "raw",
    [
        completion(refusal="I can't help with that."),
        stream(delta(refusal="I can't "), delta(refusal="help."), finish_reason="stop"),
        Raw({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}], "usage": USAGE}),
    ],
)
def test_a_refusal_fails_the_goal(api, model, raw):
    model.first_work(raw)
    (goal,) = api.run()["goals"]
    assert (goal["status"], goal["result"][:17]) == ("failed", "The model refused")


def gemini_quota(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "26s"}]
    return Raw([{"error": {"code": 429, "message": "You exceeded your current quota", "details": details}}], 429)


@pytest.mark.parametrize(
    ("raw", "status", "told"),
    [
        (error(429, "Out of money", code="insufficient_quota"), "paused", "Out of money"),
        (error(429, "Rate limit reached", {"Retry-After": "7"}), "queued", "again in 7 s"),
        (gemini_quota("GenerateRequestsPerMinutePerProject"), "queued", "again in 26 s"),
        (gemini_quota("GenerateRequestsPerDayPerProject"), "paused", "exceeded your current quota"),
        (error(402, "Insufficient credits"), "paused", "Insufficient credits"),
        (error(402, "Insufficient credits in flight", {"Retry-After": "9"}), "queued", "again in 9 s"),
        (error(529, "Overloaded"), "queued", "Overloaded"),
        (error(200, "Provider returned error", code=502, metadata={"raw": "it is down"}), "queued", "it is down"),
        (error(200, "Out of money", code="insufficient_quota"), "paused", "Out of money"),
        (error(200, "Wrong key", code="invalid_api_key"), "paused", "Wrong key"),
        (completion("Half a rep", finish_reason="error"), "queued", "broke off"),
        (Raw(chunks=[delta(content="Hal"), delta("error") | {"error": {"message": "Gone"}}]), "queued", "Gone"),
    ],
)
def test_an_error_waits_if_it_will_pass_and_pauses_if_it_will_not(api, model, raw, status, told):
    model.quirk = lambda request: raw
    mission = api.run()
    assert (mission["status"], len(model.requests)) == (status, 1)
    assert told in json.dumps(api.events(mission["id"]))


def reasoning(**fields):
    return {"type": "reasoning.text", "index": 0, **fields}


SEALED = {"type": "reasoning.encrypted", "data": "b3BhcXVl", "index": 1}
DETAILS = {"reasoning_details": [reasoning(text="Let me see.", signature="c2ln"), SEALED]}
A_CALL = delta(tool_calls=[tool_call("write_file", WRITE, index=0)])


@pytest.mark.parametrize(
    ("raw", "on_message", "on_call"),
    [
        (completion(tool_calls=[tool_call("write_file", WRITE, **THOUGHT)]), {}, THOUGHT),
        (stream(delta(tool_calls=[tool_call("write_file", WRITE, **THOUGHT)])), {}, THOUGHT),
        (completion(tool_calls=[tool_call("write_file", WRITE)], annotations=[], **DETAILS), DETAILS, {}),
        (
            stream(
                delta(reasoning="Let me ", reasoning_details=[reasoning(text="Let me ", signature=None)]),
                delta(reasoning="see.", reasoning_details=[reasoning(text="see.")]),
                delta(reasoning_details=[reasoning(signature="c2ln"), SEALED]),
                A_CALL,
            ),
            DETAILS,
            {},
        ),
        (
            stream(delta(reasoning_content="Hm"), delta(reasoning_content="m."), A_CALL),
            {"reasoning_content": "Hmm."},
            {},
        ),
    ],
)
def test_a_providers_own_fields_go_back_unchanged(api, model, raw, on_message, on_call):
    model.first_work(raw)
    api.run()
    sent_call = tool_call("write_file", WRITE, **on_call)
    assert history(model) == {"role": "assistant", "content": None, "tool_calls": [sent_call], **on_message}


def test_a_server_that_refuses_its_own_reasoning_is_not_sent_it(api, model):
    def quirk(request):
        if any("reasoning_content" in message for message in request.messages):
            return error(400, "messages.2.assistant.reasoning_content: property is unsupported")
        if request.tools and not request.turn:
            return completion(tool_calls=[tool_call("write_file", WRITE)], reasoning_content="Hmm.")

    model.quirk = quirk
    assert outcome(api.run()) == COMPLETED


def test_gemini_takes_over_a_goal_whose_calls_it_did_not_sign(api, model):
    unsigned = error(400, "Function call is missing a thought_signature in functionCall parts.")
    model.quirk = lambda r: unsigned if r.turn and "extra_content" not in r.messages[2]["tool_calls"][0] else None
    model.work(write("a.md"), finish())
    assert outcome(api.run()) == COMPLETED


def test_schema_keywords_that_a_server_refuses_are_left_out(api, model):
    def quirk(request):
        for keyword in ("additionalProperties", "pattern", "maxItems"):
            if f'"{keyword}"' in json.dumps(request.body):
                return error(400, f"Unknown name \"{keyword}\" at 'tools[0].function_declarations[0].parameters'")

    model.quirk = quirk
    assert outcome(api.run()) == COMPLETED
    assert [request.purpose for request in model.requests] == ["plan", "plan", "work", "plan"]


@pytest.mark.parametrize("taken", [{"type": "json_object"}, None])
def test_a_server_that_refuses_json_schema_is_asked_for_what_it_can_do(api, model, taken):
    def quirk(request):
        if request.body.get("response_format") not in (taken, None):
            return error(400, "This response_format type is unavailable now")
        return None if request.tools else completion(model.on["plan"](request).text)

    model.quirk = quirk
    assert outcome(api.run()) == COMPLETED
    assert model.requests[-1].body.get("response_format") == taken


@pytest.mark.parametrize(
    ("prefix", "path"),
    [("", ""), ("", "/"), ("", "/v1/"), ("", "/v1/chat/completions"), ("/api", "/api"), ("/openai", "/openai/")],
)
def test_a_base_url_and_a_key_work_as_people_paste_them(api, model, prefix, path):
    model.prefix = prefix
    api.use(model, base_url=f" {model.url}{path}\n", api_key="pasted-key\n")
    assert outcome(api.run()) == COMPLETED
    assert model.requests[0].headers["authorization"] == "Bearer pasted-key"


@pytest.mark.parametrize("key", [None, "the-tenants-key"])
def test_a_tenants_client_inherits_nothing_from_the_environment(api, model, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "inherited")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/inherited")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer inherited\nX-Gateway-Key: inherited")
    api.use(model, api_key=key)
    assert outcome(api.run()) == COMPLETED
    assert "inherited" not in str([request.headers for request in model.requests])
