"""Whatever a server sends, only a whole call runs, and the history stays fit to send."""

import copy
import json
import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from missions.brain.compatible.completion import read_completion
from missions.brain.compatible.request import request_body
from missions.brain.compatible.streams import join_stream
from missions.brain.json_calls import translate
from missions.brain.messages import BrainFailure, Prompt, Request
from missions.brain.parts import ChatMessage, ToolSpec
from missions.brain.provider import Brain
from missions.brain.replies import read_reply
from missions.brain.schemas import as_one_object, plain, without_references
from missions.brain.settings import BrainProvider
from tests.brain.servers import as_json, completion, delta, stream, tool_call
from tests.support.missions import skip_back_offs, statuses

ARGUMENTS = {"path": "a.md", "content": "the whole text"}
CALL = tool_call("write_file", json.dumps(ARGUMENTS))
THINKING = {"reasoning_content": "Hm.", "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]}
WHOLE = completion("On it.", "tool_calls", tool_calls=[CALL], **THINKING)
AS_JSON = completion(as_json("write_file", **ARGUMENTS))
STREAMED = stream(delta(content="On it.", **THINKING), delta(tool_calls=[CALL | {"index": 0}]))
BRAIN = Brain(BrainProvider(kind="ollama", model="any"), "any")
JUNK = [
    None,
    True,
    -1,
    1e400,
    float("nan"),
    10**30,
    "",
    " ",
    "\0",
    "\ud800",
    "{",
    "[]",
    [],
    [None],
    [[]],
    {},
    {"a": {}},
]


def mangled(value, dice):
    """A copy in which one part is cut short, left out or replaced."""
    root = [copy.deepcopy(value)]
    places, unvisited = [], [root]
    while unvisited:
        holder = unvisited.pop()
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                unvisited.append(holder[key])
    holder, key = dice.choice(places[1:] or places)
    if isinstance(holder[key], str) and holder[key] and dice.random() < 0.5:
        holder[key] = holder[key][: dice.randrange(len(holder[key]))]
    elif holder is not root and dice.random() < 0.2:
        del holder[key]
    else:
        holder[key] = dice.choice(JUNK)
    return root[0]


def assert_fit_to_send(message):
    assert "\\u0000" not in json.dumps(message, allow_nan=False).replace("\\\\", "")
    json.dumps(message, ensure_ascii=False).encode()
    calls = message.get("tool_calls", [])
    assert calls or message["content"].strip()
    assert len({call["id"] for call in calls}) == len(calls)
    for call in calls:
        assert call["type"] == "function"
        assert re.fullmatch(r"[!-~]+", call["id"])
        assert re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII)
        assert isinstance(json.loads(call["function"]["arguments"]), dict)


@settings(max_examples=600)
@given(st.sampled_from([WHOLE, AS_JSON, STREAMED]), st.integers(1, 3), st.integers())
def test_a_mangled_reply_is_refused_or_read_into_a_sound_one(raw, damages, seed):
    sent, dice = raw.chunks or raw.body, random.Random(seed)
    for _ in range(damages):
        sent = mangled(sent, dice) or sent
    try:
        whole = join_stream(sent, None) if raw.chunks else sent
        answer = read_completion(BRAIN, Request(Prompt("work", []), 100, None, None), whole)
        usage, reply = answer.usage, read_reply(answer, lambda value, tool="": value, calls_as_json=raw is AS_JSON)
    except (BrainFailure, ValueError):
        return
    assert usage is None or (usage.input_tokens > 0 and usage.output_tokens >= 0)
    stored = ChatMessage.from_stored(json.loads(json.dumps(reply.message.stored())))
    assert stored == reply.message
    assert_fit_to_send(
        json.loads(request_body(BRAIN, Request(Prompt("work", [stored]), 100, None, None)))["messages"][0]
    )
    assert all(call.arguments == ARGUMENTS for call in reply.calls if "content" in call.arguments)


def test_a_mission_outlives_a_run_of_mangled_replies(api, model):
    dice = random.Random(5)
    left = [completion() for _ in range(40)]
    for raw in left:
        raw.body = mangled(WHOLE.body, dice)
    model.quirk = lambda request: left.pop() if request.tools and left else None
    api.use(model, tool_calls="native")
    mission = api.run(mode="iterative", max_iterations=50, doom_loop_threshold=20, budget_usd="1000000")
    while mission["status"] == "queued":
        skip_back_offs()
        mission = api.go_on(mission)
    assert (statuses(mission), left) == (["done"], [])
    assert {file.name: file.read_text() for file in api.root(mission).iterdir()} == {"a.md": "the whole text"}
    messages = model.asked("work")[-1].messages
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            assert_fit_to_send(message)
            ids = [call["id"] for call in message.get("tool_calls", [])]
            assert [result["tool_call_id"] for result in messages[place + 1 : place + 1 + len(ids)]] == ids


def test_a_schema_that_refers_to_itself_is_made_plain():
    node = {"type": "object", "properties": {"pattern": {"const": "x"}, "next": {"$ref": "#/$defs/Node"}}}
    schema = {"$defs": {"Node": node}, "properties": {"a": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}}}
    assert "$" not in json.dumps(without_references(schema))
    assert plain(schema) == {
        "properties": {"a": {"type": "object", "properties": {"pattern": {"enum": ["x"]}, "next": {}}}}
    }


def test_a_remote_tools_mangled_schema_breaks_no_request(offline_api):
    choice = {"anyOf": [{"enum": ["a"]}, {"type": "array", "items": {"$ref": "#/$defs/Row"}}]}
    schema = {
        "$defs": {"Row": {"properties": {"n": {"type": "integer"}}}},
        "properties": {"a": choice},
        "required": ["a"],
        "oneOf": [{"properties": {"b": {"const": 1}}, "required": ["b"]}, {"allOf": [{"$ref": "#/$defs/Row"}]}],
    }
    dice = random.Random(7)
    with offline_api.scope():
        for _ in range(200):
            parameters = mangled(schema, dice)
            tool = ToolSpec("remote", "Does it.", as_one_object(parameters))
            assert "- remote(" in translate(Prompt("work", [], tools=[tool])).messages[0].text
            assert "$defs" not in plain(parameters)
