import random

import pytest

from missions.brain.parts import ToolSpec
from missions.brain.reply_text import prints_a_call, without_thinking
from missions.brain.schemas import object_of

TEXT = {"type": "string"}
TOOLS = [
    ToolSpec("recall", "", object_of(query=TEXT)),
    ToolSpec("wait", "", object_of(seconds={"type": "number"})),
    ToolSpec("write_file", "", object_of(path=TEXT, content=TEXT)),
]
CALL = '{"name": "write_file", "arguments": {"path": "a.md", "content": "x"}}'
ORDINARY = [
    "- precision (0.91)\n- recall (0.84)",
    "precision(0.91)\nrecall(0.84)",
    "recall(k=5)",
    "wait (about an hour)",
    '{"name": "recall", "value": 0.84}',
    f"Send {CALL} to the server, and it writes the file.",
    f"The request is:\n```json\n{CALL}\n```\nIt writes the file.",
    "Hermes puts calls in <tool_call> tags, and Mistral after [TOOL_CALLS] (see its template)",
    'Here it is:\n```python\ndef write_file(path): ...\n\nwrite_file("a.md")\n```',
    "Qwen wraps its reasoning in <think> tags, so strip them",
    "Strip <think> and </think> from the logs",
    "It ends with </think>.",
    "Split on `</think>` and keep the rest",
    'text.split("</think>")[-1]',
    "A reply looks like this:\n```\nsome thought\n</think>\nthe answer\n```",
    "A reply looks like this:\n<think>\nsome thought\n</think>\nthe answer",
    "<think> tags hold the reasoning",
    '{"content": "a</think>b"}',
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_words_are_neither_a_call_nor_thinking(text):
    assert not prints_a_call(text, TOOLS)
    assert without_thinking(text) == text


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"[{CALL}]",
        CALL.replace('"x"', '"she said "no""'),
        f"I will write it.\n```json\n{CALL}\n```",
        f"I will write it. <tool_call>\n{CALL}\n</tool_call>",
        f"[TOOL_CALLS][{CALL}]",
        '[TOOL_CALLS]write_file{"path": "a.md"}',
        '<function=write_file>{"path": "a.md"}</function>',
        '{"tool": "write_file", "path": "a.md"}',
        '{"arguments": {"query": "x"}, "name": "recall"}',
        'Now:\nwrite_file(path="a.md", content="x")',
        "wait(seconds=5)",
    ],
)
def test_a_reply_that_ends_in_a_call_is_a_printed_call(text):
    assert prints_a_call(text, TOOLS)


def test_thinking_goes_and_whatever_follows_it_stays():
    chance = random.Random(14)
    for answer in ORDINARY:
        opening, ending = chance.choice(["<think>", "\n<think>\n", ""]), chance.choice(["\n</think>\n\n", "</think>\n"])
        assert without_thinking(f"{opening}Let me see.{ending}{answer}") == answer


def test_thinking_that_never_ends_is_no_answer():
    assert without_thinking("<think>\nLet me see") == ""
