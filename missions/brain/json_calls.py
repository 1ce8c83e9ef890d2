"""Tool calls for a model that can't make them natively: a request with tools becomes one for a JSON object."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from missions.brain import prompts
from missions.brain.loose import listed, mapping, text_of
from missions.brain.messages import Prompt, RawCall, json_part
from missions.brain.parts import ChatMessage, Text, ToolSpec, said
from missions.brain.schemas import object_of, without_references

SCHEMA_NAME = "tool_call"
# A schema leaves no room for a plain reply, so that is offered as one more tool.
PLAIN_REPLY = "just_reply"
_UNREADABLE = "Your reply was not a tool call in the JSON form that you were given, so nothing was run."
_MEANT_AS_A_CALL = re.compile(r'\{\s*"call"\s*:|\A\{\s*"(?:name|tool)"\s*:\s*"\w+"\s*,\s*"arguments"')


def translate(prompt: Prompt) -> Prompt:
    tools = [*prompt.tools, ToolSpec(PLAIN_REPLY, prompts.render("plain_reply"), object_of(text={"type": "string"}))]
    calls, lines = [], []
    for tool in tools:
        parameters = without_references(tool.parameters)
        closed = {"additionalProperties": False} if parameters.get("properties") else {}
        calls.append(object_of(tool={"type": "string", "enum": [tool.name]}, arguments=closed | parameters))
        lines.append(f"{tool.name}({_signature(parameters)}): {tool.description}")
    instructions = prompts.system(prompts.render("json_calls", tools=lines))
    opening = sum(message.role == "system" for message in prompt.messages)
    messages = _as_text([*prompt.messages[:opening], instructions, *prompt.messages[opening:]])
    # The choice stands one level down, because OpenAI takes no `anyOf` at the top of a schema.
    return replace(prompt, purpose=SCHEMA_NAME, messages=messages, schema=object_of(call={"anyOf": calls}), tools=())


def _signature(parameters: dict[str, Any]) -> str:
    required = listed(parameters.get("required"))
    return ", ".join(
        f"{name}{'' if name in required else '?'}{_kind(schema)}"
        for name, schema in mapping(parameters.get("properties")).items()
    )


def _kind(schema: Any) -> str:
    """Nothing for plain text, which most arguments are."""
    if not isinstance(schema, dict):
        return ""
    if "enum" in schema:
        return f": {'|'.join(map(str, listed(schema['enum'])))}"
    if "properties" in schema:
        return f": {{{_signature(schema)}}}"
    if schema.get("type") == "array":
        return f": [{_kind(schema.get('items')).removeprefix(': ') or 'string'}]"
    return "" if schema.get("type", "string") == "string" else f": {schema['type']}"


def _as_text(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """The conversation without calls and results. Turns alternate, as some chat templates demand."""
    shown: list[ChatMessage] = []
    for message in messages:
        calls = (f'{{"call": {{"tool": "{call.name}", "arguments": {call.arguments}}}}}' for call in message.calls)
        results = (prompts.render("json_result", tool=each.name, result=each.text) for each in message.results)
        text = "\n".join(calls) or "\n\n".join(results) or message.text
        if shown and shown[-1].role == message.role:
            text = f"{shown.pop().text}\n\n{text}"
        shown.append(said(message.role, text))
    return shown


def native_part(text: str) -> Text | RawCall | None:
    """What a model with native calls would have sent in place of this text, if it holds a call."""
    try:
        call = json.loads(json_part(text), strict=False)["call"]
        name, arguments = call["tool"], call.get("arguments")
    except (ValueError, RecursionError, KeyError, TypeError):
        return None
    if name == PLAIN_REPLY:
        return Text(text_of(arguments.get("text") if isinstance(arguments, dict) else arguments))
    return RawCall("", text_of(name), arguments)


def unreadable(text: str) -> Text | RawCall:
    """A broken call gets an error, so that it is never taken for an answer. Prose stays a plain reply."""
    return RawCall("", "unreadable", None, _UNREADABLE) if _MEANT_AS_A_CALL.search(text) else Text(text)
