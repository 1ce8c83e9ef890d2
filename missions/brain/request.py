"""The body of a request, without the parts that its server is known to refuse."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from missions.brain import json_calls
from missions.brain.messages import ChatMessage, Prompt
from missions.brain.provider import Brain
from missions.brain.schemas import plain, without_large_bounds

# At the 0.8 to 1 that local servers default to, a small model miscopies the names that it is given.
JSON_CALL_TEMPERATURE = 0.1
# Gemini takes this in place of a thought signature, for a call that another model made.
_NO_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


def request_body(brain: Brain, prompt: Prompt) -> bytes:
    """The messages come last, so a conversation's next request starts with the same bytes."""
    rejected = brain.traits.rejected
    body: dict[str, Any] = {"model": brain.model}
    if prompt.tools and brain.calls_as_json:
        prompt = json_calls.translate(prompt)
        if brain.traits.server:  # hosted reasoning models refuse a temperature
            body["temperature"] = JSON_CALL_TEMPERATURE
    # `max_tokens` first: a server that doesn't take it says so, whereas some ignore the newer name silently.
    body["max_completion_tokens" if "max_tokens" in rejected else "max_tokens"] = brain.output_limit
    if not rejected & {"stream", "stream_options"}:  # a stream without its usage would be charged as an estimate
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if prompt.schema and "json_schema" not in rejected:
        # A choice at the top only narrows a schema. Local servers enforce it, and OpenAI refuses it.
        schema = {key: value for key, value in prompt.schema.items() if key != "anyOf" or brain.traits.server}
        schema = plain(schema) if "schema_keywords" in rejected else without_large_bounds(schema)
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": prompt.purpose, "schema": schema}}
    elif prompt.schema and "json_object" not in rejected:
        body["response_format"] = {"type": "json_object"}
    if prompt.tools:
        body["tools"] = list(map(_plain_tool, prompt.tools)) if "schema_keywords" in rejected else prompt.tools
    return to_json(body | {"messages": _history(prompt.messages, rejected)})


def _plain_tool(tool: dict[str, Any]) -> dict[str, Any]:
    return tool | {"function": tool["function"] | {"parameters": plain(tool["function"]["parameters"])}}


def _history(messages: Sequence[ChatMessage], rejected: frozenset[str]) -> Sequence[Any]:
    history: Sequence[Any] = messages
    if rejected & {"provider_fields", "signatures"}:
        history = list(map(_standard_fields, history))
    if "unsigned_calls" in rejected:
        history = [
            each | {"tool_calls": [_NO_SIGNATURE | each["tool_calls"][0], *each["tool_calls"][1:]]}
            if each.get("tool_calls")
            else each
            for each in history
        ]
    return history


def _standard_fields(message: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {key: message[key] for key in ("role", "content", "tool_call_id") if key in message}
    if calls := message.get("tool_calls"):
        kept["tool_calls"] = [{key: call[key] for key in ("id", "type", "function")} for call in calls]
    return kept
