"""Servers and models that have no working native tool calls, and the connection test."""

import itertools
import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from missions.brain.checkup import check_brain
from missions.brain.choice import current_brain
from tests.brain.servers import as_json, completion, error
from tests.support.missions import outcome, skip_back_offs, statuses
from tests.support.model import by_turn, call, finish, in_order, say

LLAMA_CPP = {"timings": {"predicted_n": 20}}
WRITES = say(as_json("write_file", path="a.md", content="text"))
FINISHES = say(as_json("finish_goal", status="done", summary="Done."))
PRINTED = say('{"name": "write_file", "arguments": {"path": "b.md", "content": "text"}}')


@pytest.fixture(autouse=True)
def _answers_json(model):
    model.on["tool_call"] = lambda request: FINISHES if "Result of write_file: Wrote" in request.text else WRITES


def drops_tools(more=None):
    def quirk(request):
        usage = {"prompt_tokens": len(request.text) // 4, "completion_tokens": 5}
        return completion("I have no tools.", usage=usage, more=more) if request.tools else None

    return quirk


def to_the_end(api, **settings):
    mission = api.run(**settings)
    for _ in range(5):
        skip_back_offs()
        mission = api.go_on(mission)
    return mission


def did_the_work(api, mission):
    return statuses(mission) == ["done"] and api.file(mission["id"], "a.md") == b"text"


def checkup(api):
    with api.scope():
        return {finding.topic: finding for finding in check_brain(api.actor, current_brain()).findings}


def test_json_calls_can_be_chosen_and_leave_no_tool_roles(api, model):
    api.use(model, tool_calls="json")
    assert did_the_work(api, api.run())
    last = model.asked("tool_call")[-1]
    assert [message["role"] for message in last.messages] == ["system", "user", "assistant", "user"]
    assert (last.messages[2]["content"], last.tools, last.goal) == (WRITES.text, [], "Do the work")
    assert "write_file(path, content, append" in last.messages[0]["content"]


def test_the_schema_holds_no_bound_that_would_make_llama_cpp_drop_all_of_it(api, model):
    api.use(model, tool_calls="json")
    api.post("/hives", name="team")
    api.run()
    schema = str(model.asked("tool_call")[0].body["response_format"])
    assert "post_to_hive" in schema
    assert all(int(bound) <= 1000 for bound in re.findall(r"'m(?:in|ax)(?:Length|Items)': (\d+)", schema))


def test_a_model_can_still_just_answer(api, model):
    api.use(model, tool_calls="json")
    model.on["tool_call"] = say(as_json("just_reply", text="Paris."))
    assert [(goal["status"], goal["result"]) for goal in api.run()["goals"]] == [("answered", "Paris.")]


@pytest.mark.parametrize("bad", [PRINTED, say(WRITES.text[:-2]), say('{"call": "write_file"}')])
def test_json_that_is_no_call_runs_nothing_and_is_no_answer(api, model, bad):
    api.use(model, tool_calls="json")
    model.on["tool_call"] = by_turn(bad, say(as_json("finish_goal", status="failed", summary="No.")))
    mission = api.run()
    assert (statuses(mission), list(api.root(mission).glob("*.md"))) == (["failed"], [])
    assert "nothing was run" in model.asked("tool_call")[-1].last


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "registry.ollama.ai/library/gemma:2b does not support tools"),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        error(500, "tools param requires --jinja flag"),
        error(404, "No endpoints found that support tool use."),
    ],
)
def test_a_server_that_refuses_tools_is_asked_once(api, model, refusal):
    model.quirk = lambda request: refusal if request.tools else None
    assert did_the_work(api, api.run())
    assert len(model.asked("work")) == 1


def test_the_answer_of_a_model_that_llama_cpp_showed_no_tools_does_not_count(api, model):
    model.quirk = drops_tools(LLAMA_CPP)
    assert did_the_work(api, to_the_end(api, enabled=False))


def test_another_server_that_drops_tools_ends_up_with_json_calls(api, model):
    model.quirk = drops_tools()
    assert did_the_work(api, api.run(mode="iterative", doom_loop_threshold=5))


def test_an_untested_llama_cpp_starts_with_json_calls_and_a_test_can_find_native_ones(api, model):
    plan = model.on["plan"]
    model.quirk = lambda request: completion(plan(request).text, more=LLAMA_CPP) if request.purpose == "plan" else None
    assert did_the_work(api, api.run())
    assert model.asked("work") == model.look_ups == []
    assert checkup(api)["tools"].text == "It calls tools."
    api.run()
    assert model.requests[-2].tools


def test_a_model_that_keeps_printing_its_calls_ends_up_with_json_calls(api, model):
    model.work(PRINTED)
    mission = api.run(doom_loop_threshold=5)
    assert did_the_work(api, mission)
    assert (len(model.asked("work")), api.file(mission["id"], "b.md")) == (3, None)


def test_so_does_one_whose_calls_the_server_cannot_parse(api, model):
    model.quirk = lambda request: error(500, "error parsing tool call: raw='{'") if request.tools else None
    assert did_the_work(api, to_the_end(api))


def test_native_calls_come_back_if_json_is_no_better(api, model):
    del model.on["tool_call"]
    model.work(PRINTED, PRINTED, PRINTED, finish())
    assert statuses(api.run(doom_loop_threshold=5)) == ["done"]


def test_a_healthy_model_that_talks_or_slips_keeps_its_native_calls(api, model):
    talk = [say(f"Thinking about {topic}.") for topic in ("cats", "dogs", "owls", "eels")]
    slips = itertools.chain(*((PRINTED, call("write_file", path=f"{n}.md", content=str(n))) for n in range(4)))
    model.on["work"] = in_order(*talk, *slips, finish())
    assert statuses(api.run(mode="iterative", doom_loop_threshold=9)) == ["done"]
    assert model.asked("tool_call") == []


def test_the_connection_test_finds_dropped_tools_and_missions_then_do_without(api, model):
    model.quirk, script = drops_tools(), model.on["tool_call"]
    model.on["tool_call"] = say(as_json("write_file", path="name.txt", content="Tom"))
    model.on["test"] = say({"colour": "red"}).but(usage=False)
    found = checkup(api)
    assert "asked for as JSON" in found["tools"].text
    assert [found[topic].verdict for topic in ("tools", "schema", "usage")] == ["good", "warning", "warning"]
    model.requests.clear()
    model.on["tool_call"] = script
    assert did_the_work(api, api.run())
    assert model.asked("work") == []


def test_the_connection_test_fails_a_model_that_makes_no_call_either_way(api, model):
    model.on["work"] = model.on["tool_call"] = say("Tom is a good name.")
    assert checkup(api)["tools"].verdict == "bad"


def test_prompts_fit_the_context_that_ollama_has_loaded(api, model):
    def longest_request():
        model.requests.clear()
        assert outcome(api.run(files={"big.txt": "many words\n" * 200_000})) == ("finished", "completed")
        return max(request.size // 4 + request.body["max_tokens"] for request in model.requests)

    api.use(model, kind="ollama")
    model.work(call("read_file", path="big.txt"), finish())
    assert longest_request() <= 4096

    model.lists["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 3000}]}
    model.work(finish())
    context = checkup(api)["context"].text
    assert "3,000 tokens" in context
    assert "OLLAMA_CONTEXT_LENGTH" in context
    model.work(call("read_file", path="big.txt"), finish())
    assert longest_request() <= 3000

    model.lists["/api/ps"]["models"][0]["context_length"] = 32768
    with time_machine.travel(timezone.now() + timedelta(minutes=6)):
        assert 8192 < longest_request() <= 32768


def test_an_answer_given_as_json_shows_that_json_works(api, model):
    model.work(PRINTED)
    model.on["tool_call"] = say(as_json("just_reply", text="Paris."))
    for _ in range(2):
        assert statuses(api.run(doom_loop_threshold=5)) == ["answered"]
    assert len(model.asked("work")) == 3
