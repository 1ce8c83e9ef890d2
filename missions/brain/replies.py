"""Reads a chat completion into a `Reply`. Nothing in it is trusted to have the right type."""

import json
import re
import secrets
import string
from collections.abc import Callable
from decimal import Decimal
from typing import Any, cast

from missions.brain import json_calls
from missions.brain.loose import count, items, mapping, text_of
from missions.brain.messages import ChatMessage, Reply, ToolCall, Unavailable, Usage, without_thinking
from tenants.money import MAX_USD
from tenants.values import storable_json

MAX_TOOL_CALLS = 128
REASONING_TEXTS = ("reasoning_content", "reasoning")
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_REFUSED = ("content_filter", "refusal", "safety")

Cleaner = Callable[[Any], Any]


def first_choice(completion: Any) -> dict[str, Any]:
    return next(iter(items(mapping(completion).get("choices"))), {})


def read_usage(completion: Any) -> Usage | None:
    """None unless the server really counted: no request has zero input tokens."""
    raw = mapping(mapping(completion).get("usage"))
    input_tokens = count(raw.get("prompt_tokens"))
    if not input_tokens or not any(type(raw.get(key)) in (int, float) for key in ("completion_tokens", "total_tokens")):
        return None
    # Some servers count reasoning in the total only.
    output_tokens = max(count(raw.get("completion_tokens")), count(raw.get("total_tokens")) - input_tokens)
    details = mapping(raw.get("prompt_tokens_details"))
    cached = min(count(details.get("cached_tokens")), input_tokens)
    written = min(count(details.get("cache_write_tokens")), input_tokens - cached)
    reasoning = min(count(mapping(raw.get("completion_tokens_details")).get("reasoning_tokens")), output_tokens)
    return Usage(input_tokens, output_tokens, cached, written, reasoning, _billed_usd(raw))


def _billed_usd(usage: dict[str, Any]) -> Decimal | None:
    """OpenRouter, known by `is_byok`, says what it charged. With the owner's own key the provider charges too."""
    if "is_byok" not in usage:
        return None
    amounts: list[Any] = [usage.get("cost")]
    if usage["is_byok"]:
        amounts.append(mapping(usage.get("cost_details")).get("upstream_inference_cost"))
    if all(type(amount) in (int, float) and 0 <= amount <= MAX_USD for amount in amounts):
        return sum((Decimal(str(amount)) for amount in amounts), Decimal(0))
    return None


def read_reply(completion: Any, clean: Cleaner, *, calls_as_json: bool = False) -> Reply:
    """`clean` masks secrets, before anything is stored or run."""
    choice = first_choice(completion)
    raw, finish_reason = mapping(choice.get("message")), text_of(choice.get("finish_reason")).lower()
    refusal = text_of(raw.get("refusal"))
    cut_off, refused = finish_reason in _CUT_OFF, bool(refusal) or finish_reason.startswith(_REFUSED)
    if not (raw or cut_off or refused):
        raise Unavailable("The server's answer holds no reply.", billed=True)
    written = without_thinking(text_of(raw.get("content"))) or refusal
    said = {"content": written, "tool_calls": raw.get("tool_calls")}
    translated = None
    if cut_off or refused:  # half a reply runs nothing
        del said["tool_calls"]
    elif calls_as_json and not said["tool_calls"]:
        translated = json_calls.native_message(written)
        said = translated or json_calls.unreadable(written)
    text = clean(storable_json(text_of(said.get("content"))))
    # Providers refuse a history that holds an empty message.
    message: dict[str, Any] = {"role": "assistant", "content": text if text.strip() else "(no reply)"}
    calls: list[ToolCall] = []
    for raw_call in items(said.get("tool_calls"))[:MAX_TOOL_CALLS]:
        call = _read_call(raw_call, {call.id for call in calls}, clean)
        calls.append(call)
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        own_fields = {key: value for key, value in raw_call.items() if value and key not in ("index", "error")}
        message.setdefault("tool_calls", []).append(
            storable_json(own_fields | {"id": call.id, "type": "function", "function": function})
        )
    if calls:
        message |= {"content": text or None} | _reasoning(raw, clean)
    if signature := mapping(raw.get("extra_content")):
        message["extra_content"] = storable_json(signature)
    return Reply(text, calls, cast(ChatMessage, message), cut_off, refused, is_json_call=bool(translated))


def _reasoning(raw: dict[str, Any], clean: Cleaner) -> dict[str, Any]:
    """The thinking that led to a tool call, which providers want back with its result."""
    fields: dict[str, Any] = {key: clean(storable_json(text_of(raw[key]))) for key in REASONING_TEXTS if key in raw}
    fields["reasoning_details"] = [
        block | {key: clean(block[key]) for key in ("text", "summary") if key in block}
        for block in storable_json(items(raw.get("reasoning_details")))
    ]
    if fields["reasoning_details"]:
        fields.pop("reasoning", None)  # the same text again
    return {key: value for key, value in fields.items() if value}


def _read_call(raw: dict[str, Any], ids_taken: set[str], clean: Cleaner) -> ToolCall:
    function = mapping(raw.get("function"))
    call_id = text_of(raw.get("id"))
    if not re.fullmatch(r"[!-~]+", call_id) or call_id in ids_taken:
        call_id = "".join(secrets.choice(string.ascii_letters) for _ in range(9))  # Mistral's templates want nine
    # A name that providers would refuse in the history must not break every later request.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", text_of(function.get("name"))[:64]) or "unnamed"
    if error := text_of(raw.get("error")):
        return ToolCall(call_id, name, {}, clean(storable_json(error)))
    arguments = function.get("arguments")
    try:
        if arguments is None or isinstance(arguments, str):
            arguments = json.loads((arguments or "").strip() or "{}", strict=False)
        if not isinstance(arguments, dict):
            raise ValueError("They must be one JSON object.")
        return ToolCall(call_id, name, clean(storable_json(arguments)))
    except (ValueError, RecursionError) as error:
        return ToolCall(call_id, name, {}, f"The arguments are not valid JSON: {error}")
