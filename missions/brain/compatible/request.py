"""The body of a chat completion request, without the parts that its server is known to refuse."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from pydantic_core import to_json

from missions.brain import json_calls
from missions.brain.messages import Request
from missions.brain.parts import Call, ChatMessage, Image, Opaque, ToolSpec
from missions.brain.provider import Brain
from missions.brain.schemas import plain, without_large_bounds, without_top_choice

# At the 0.8 to 1 that local servers default to, a small model miscopies the names that it is given.
JSON_CALL_TEMPERATURE = 0.1
# Gemini, behind a proxy, takes this in place of a thought signature, for a call that another model made.
_NO_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}

Json = dict[str, Any]


def request_body(brain: Brain, request: Request) -> bytes:
    prompt, rejected = request.prompt, brain.traits.rejected
    body: Json = {"model": brain.model}
    if prompt.purpose == json_calls.SCHEMA_NAME and brain.traits.server:  # hosted reasoning models refuse one
        body["temperature"] = JSON_CALL_TEMPERATURE
    # `max_tokens` first: a server that doesn't take it says so, whereas some ignore the newer name silently.
    body["max_completion_tokens" if "max_tokens" in rejected else "max_tokens"] = request.reply_tokens
    if request.tier:
        body["service_tier"] = request.tier
    if request.effort:
        body["reasoning_effort"] = request.effort
    if not rejected & {"stream", "stream_options"}:  # a stream without its usage would be charged as an estimate
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if prompt.schema and "json_schema" not in rejected:
        schema = prompt.schema if brain.traits.server else without_top_choice(prompt.schema)
        schema = plain(schema) if "schema_keywords" in rejected else without_large_bounds(schema)
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": prompt.purpose, "schema": schema}}
    elif prompt.schema and "json_object" not in rejected:
        body["response_format"] = {"type": "json_object"}
    if prompt.tools:
        body["tools"] = [_tool(tool, rejected) for tool in prompt.tools]
    return to_json(body | {"messages": _history(prompt.messages, rejected)})


def _tool(tool: ToolSpec, rejected: frozenset[str]) -> Json:
    parameters = plain(tool.parameters) if "schema_keywords" in rejected else tool.parameters
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }


def _history(messages: Sequence[ChatMessage], rejected: frozenset[str]) -> list[Json]:
    history = [each for message in messages for each in _translated(message)]
    if "user_after_tool" in rejected:  # Mistral's chat templates
        history = history[:1] + [each for before, after in pairwise(history) for each in _after(before["role"], after)]
    replies = [each for each in history if each["role"] == "assistant"]
    if "missing_reasoning" in rejected or any("reasoning_content" in each for each in replies):  # DeepSeek
        for each in replies:
            each.setdefault("reasoning_content", "")
    if "unsigned_calls" in rejected:
        for calls in filter(None, (each.get("tool_calls") for each in replies)):
            calls[0] = _NO_SIGNATURE | calls[0]
    return history


def _after(role: str, message: Json) -> list[Json]:
    return (
        [{"role": "assistant", "content": "OK"}, message] if (role, message["role"]) == ("tool", "user") else [message]
    )


def _translated(message: ChatMessage) -> Iterator[Json]:
    if message.role == "assistant":
        yield _reply(message)
    elif results := message.results:
        yield from ({"role": "tool", "tool_call_id": each.call_id, "content": each.text} for each in results)
        if images := [_image(each.image) for each in results if each.image]:  # a tool's message holds only text
            yield {"role": "user", "content": [{"type": "text", "text": "The images of those results:"}, *images]}
    else:
        yield {"role": message.role, "content": message.text}


def _reply(message: ChatMessage) -> Json:
    reply: Json = {"role": "assistant", "content": message.text or None}
    of_next: Json = {}
    for part in message.parts:
        if isinstance(part, Opaque):
            (of_next if part.of_next else reply).update(sorted(part.block.items()))
        elif isinstance(part, Call):
            call = {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": part.arguments}}
            reply.setdefault("tool_calls", []).append(call | of_next)
            of_next = {}
    return reply


def _image(image: Image) -> Json:
    return {
        "type": "image_url",
        "image_url": {"url": f"data:{image.media_type};base64,{b64encode(image.data).decode()}"},
    }
