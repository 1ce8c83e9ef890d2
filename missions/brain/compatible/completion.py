"""Reads a chat completion. Nothing in it is trusted to have the right type."""

import json
import re
from decimal import Decimal
from typing import Any

from foundation.money import MAX_USD
from missions.brain.failures import failure_of
from missions.brain.hosts import Api
from missions.brain.loose import count, items, mapping, text_of
from missions.brain.messages import Answer, BrainFailure, RawCall, Request, Unavailable, Usage
from missions.brain.parts import Opaque, Text
from missions.brain.provider import Brain

REASONING_TEXTS = ("reasoning_content", "reasoning")
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_REFUSED = ("content_filter", "refusal", "safety")
_STATUS_OF_ERROR = {"invalid_api_key": 401, "authentication_error": 401, "invalid_request_error": 400}


def first_choice(completion: Any) -> dict[str, Any]:
    return next(iter(items(mapping(completion).get("choices"))), {})


def read_completion(brain: Brain, request: Request, completion: Any) -> Answer:
    choice, usage = first_choice(completion), _usage(mapping(completion))
    message, ending = mapping(choice.get("message")), text_of(choice.get("finish_reason")).lower()
    refusal = text_of(message.get("refusal"))
    cut_off, refused = ending in _CUT_OFF, bool(refusal) or ending.startswith(_REFUSED)
    failure = None
    if (error := mapping(completion).get("error") or choice.get("error")) or ending in ("error", "abort"):
        failure = _reported_failure(brain, request, error)
        failure.billed = any(value for key, value in message.items() if key != "role")  # if a token was made
    elif not (message or cut_off or refused):
        failure = Unavailable("The server's answer holds no reply.", billed=True)
    if failure:
        failure.usage = usage
        raise failure
    parts: list[Text | RawCall | Opaque] = []
    if own_fields := _own_fields(message):
        parts.append(Opaque(brain.model, Api.CHAT, own_fields))
    parts.append(Text(text_of(message.get("content")) or refusal))
    for call in items(message.get("tool_calls")):
        function = mapping(call.get("function"))
        if own_fields := {key: call[key] for key in call.keys() - {"id", "type", "function", "index"} if call[key]}:
            parts.append(Opaque(brain.model, Api.CHAT, own_fields, of_next=True))
        parts.append(RawCall(text_of(call.get("id")), text_of(function.get("name")), function.get("arguments")))
    answer = Answer(parts, cut_off, refused, usage)
    if mapping(completion).get("system_fingerprint") == "fp_ollama":
        answer.server = "ollama"
    elif "predicted_n" in mapping(mapping(completion).get("timings")):
        answer.server = "llama.cpp"
    return answer


def _reported_failure(brain: Brain, request: Request, error: Any) -> BrainFailure:
    """An error that came with a 200."""
    names = [str(mapping(error).get(key)) for key in ("code", "type")]
    statuses = (int(name) if re.fullmatch(r"[45]\d\d", name) else _STATUS_OF_ERROR.get(name) for name in names)
    answer = json.dumps({"error": error or "The reply broke off."})
    return failure_of(brain, request, next(filter(None, statuses), 500), answer, {})


def _own_fields(message: dict[str, Any]) -> dict[str, Any]:
    """Reasoning and signatures, which providers want back as they came. DeepSeek wants even an empty text."""
    fields: dict[str, Any] = {key: message[key] for key in REASONING_TEXTS if isinstance(message.get(key), str)}
    if details := items(message.get("reasoning_details")):
        fields["reasoning_details"] = details
    if details or not fields.get("reasoning"):
        fields.pop("reasoning", None)  # the same text again, or none
    if signature := mapping(message.get("extra_content")):
        fields["extra_content"] = signature
    return fields


def _usage(completion: dict[str, Any]) -> Usage | None:
    """None unless the server really counted: no request has zero input tokens."""
    raw = mapping(completion.get("usage"))
    input_tokens = count(raw.get("prompt_tokens"))
    if not input_tokens or not any(type(raw.get(key)) in (int, float) for key in ("completion_tokens", "total_tokens")):
        return None
    # Some servers count reasoning in the total only.
    output_tokens = max(count(raw.get("completion_tokens")), count(raw.get("total_tokens")) - input_tokens)
    details = mapping(raw.get("prompt_tokens_details"))
    cached = min(count(details.get("cached_tokens")), input_tokens)
    # The second name is Anthropic's, which proxies pass on.
    written = count(details.get("cache_write_tokens") or raw.get("cache_creation_input_tokens"))
    reasoning = min(count(mapping(raw.get("completion_tokens_details")).get("reasoning_tokens")), output_tokens)
    tier = text_of(completion.get("service_tier"))
    return Usage(
        input_tokens, output_tokens, cached, min(written, input_tokens - cached), reasoning, _billed_usd(raw), tier
    )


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
