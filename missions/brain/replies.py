"""Reads a chat completion, whole or streamed, into a `Reply`. Nothing in it is trusted to have the right type."""

import json
import secrets
from collections.abc import Callable, Iterable
from typing import Any, cast

from missions.brain.messages import ChatMessage, Reply, ToolCall, Unavailable, Usage, without_thinking
from tenants.values import storable_json

MAX_TOOL_CALLS = 128
_MAX_TOKENS = 10**9


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(_text(part.get("text")) for part in _items(value))
    return value if isinstance(value, str) else ""


def _count(value: Any) -> int:
    return min(int(value), _MAX_TOKENS) if isinstance(value, int | float) and value > 0 else 0


def read_usage(raw: Any) -> Usage | None:
    """None unless the server really counted: no request has zero input tokens."""
    raw = _mapping(raw)
    input_tokens = _count(raw.get("prompt_tokens"))
    if not input_tokens or (raw.get("completion_tokens") is None and raw.get("total_tokens") is None):
        return None
    # Some servers count reasoning in the total only.
    output_tokens = max(_count(raw.get("completion_tokens")), _count(raw.get("total_tokens")) - input_tokens)
    details = _mapping(raw.get("prompt_tokens_details"))
    cached = min(_count(details.get("cached_tokens")), input_tokens)
    written = min(_count(details.get("cache_write_tokens")), input_tokens - cached)
    reasoning = min(_count(_mapping(raw.get("completion_tokens_details")).get("reasoning_tokens")), output_tokens)
    return Usage(input_tokens, output_tokens, cached, written, reasoning)


def join_stream(chunks: Iterable[Any], on_text: Callable[[str], None] | None) -> dict[str, Any]:
    """The whole completion that a stream's chunks spell out."""
    message: dict[str, Any] = {"content": "", "refusal": ""}
    calls: list[dict[str, Any]] = []
    by_index: dict[str, dict[str, Any]] = {}
    usage = finish_reason = None
    for chunk in map(_mapping, chunks):
        if chunk.get("error"):
            return chunk
        usage = chunk.get("usage") or usage
        for choice in _items(chunk.get("choices"))[:1]:
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = _mapping(choice.get("delta"))
            message["refusal"] += _text(delta.get("refusal"))
            if text := _text(delta.get("content")):
                message["content"] += text
                if on_text:
                    on_text(message["content"])
            for piece in _items(delta.get("tool_calls")):
                index = str(piece.get("index"))
                call = by_index.get(index)
                # Some servers give every call the same index, and tell them apart by id alone.
                if call is None or (piece.get("id") and call.get("id") not in (None, piece["id"])):
                    call = by_index[index] = {"function": {"name": "", "arguments": ""}}
                    calls.append(call)
                _add_piece(call, piece)
    if not finish_reason:
        raise Unavailable("The reply stopped half way.", billed=True)
    return {"choices": [{"message": message | {"tool_calls": calls}, "finish_reason": finish_reason}], "usage": usage}


def _add_piece(call: dict[str, Any], piece: dict[str, Any]) -> None:
    call.update({key: value for key, value in piece.items() if value and key not in ("index", "function")})
    function, more = call["function"], _mapping(piece.get("function"))
    function["name"] = function["name"] or _text(more.get("name"))
    arguments = more.get("arguments")
    function["arguments"] += json.dumps(arguments) if isinstance(arguments, dict) else _text(arguments)


def read_reply(completion: Any, clean: Callable[[Any], Any]) -> Reply:
    """`clean` masks secrets, before anything is stored or run."""
    choices = _items(_mapping(completion).get("choices"))
    if not choices or not isinstance(choices[0].get("message"), dict):
        raise Unavailable("The server's answer holds no reply.", billed=True)
    raw, finish_reason = choices[0]["message"], choices[0].get("finish_reason")
    refusal = _text(raw.get("refusal"))
    text = clean(storable_json(without_thinking(_text(raw.get("content"))) or refusal))
    cut_off = finish_reason == "length"
    refused = bool(refusal) or finish_reason == "content_filter"
    message: dict[str, Any] = {"role": "assistant", "content": text}
    calls: list[ToolCall] = []
    if not (cut_off or refused):  # half a reply runs nothing
        for raw_call in _items(raw.get("tool_calls"))[:MAX_TOOL_CALLS]:
            call = _read_call(raw_call, {call.id for call in calls}, clean)
            calls.append(call)
            function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
            own_fields = {key: value for key, value in raw_call.items() if key != "index"}
            message.setdefault("tool_calls", []).append(
                storable_json(own_fields | {"id": call.id, "type": "function", "function": function})
            )
    if calls and not text:
        message["content"] = None
    return Reply(text, calls, cast(ChatMessage, message), cut_off, refused, read_usage(completion.get("usage")))


def _read_call(raw: dict[str, Any], ids_taken: set[str], clean: Callable[[Any], Any]) -> ToolCall:
    function = _mapping(raw.get("function"))
    call_id = storable_json(_text(raw.get("id")))
    if not call_id or call_id in ids_taken:
        call_id = f"call_{secrets.token_hex(8)}"
    # A name that providers would refuse in the history must not break every later request.
    name = "".join(c if c.isascii() and (c.isalnum() or c in "_-") else "_" for c in _text(function.get("name"))[:64])
    arguments = function.get("arguments") or {}
    try:
        if isinstance(arguments, str):
            arguments = json.loads(arguments.strip() or "{}", strict=False)
        if not isinstance(arguments, dict):
            raise ValueError("They must be one JSON object.")
        return ToolCall(call_id, name or "unnamed", clean(storable_json(arguments)))
    except (ValueError, RecursionError) as error:
        return ToolCall(call_id, name or "unnamed", {}, f"The arguments are not valid JSON: {error}")
