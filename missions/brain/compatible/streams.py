"""Joins a stream's chunks into the completion that they spell out."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from missions.brain.compatible.completion import REASONING_TEXTS, first_choice
from missions.brain.loose import items, mapping, text_of
from missions.brain.messages import Unavailable, is_json

_BLOCK_TEXTS = ("text", "summary")


def join_stream(chunks: Iterable[Any], on_text: Callable[[str], None] | None) -> dict[str, Any]:
    completion: dict[str, Any] = {}
    message: dict[str, Any] = {"tool_calls": [], "reasoning_details": []}
    by_index: dict[str, dict[str, Any]] = {}
    finish_reason = None
    for chunk in map(mapping, chunks):
        choice = first_choice(chunk)
        completion |= {key: value for key, value in chunk.items() if value}
        if error := chunk.get("error") or choice.get("error"):
            return completion | {"error": error, "choices": [{"message": message}]}
        finish_reason = choice.get("finish_reason") or finish_reason
        delta = mapping(choice.get("delta"))
        for key in ("content", "refusal", *REASONING_TEXTS):
            if (text := text_of(delta.get(key))) or delta.get(key) == "":
                message[key] = message.get(key, "") + text
        if on_text and text_of(delta.get("content")):
            on_text(message["content"])
        if delta.get("extra_content"):
            message["extra_content"] = delta["extra_content"]
        for piece in items(delta.get("reasoning_details")):
            _add_reasoning(message["reasoning_details"], piece)
        for piece in items(delta.get("tool_calls")):
            index = str(piece.get("index"))
            if index not in by_index or _starts_another(by_index[index], piece):
                by_index[index] = {"function": {"name": "", "arguments": ""}}
                message["tool_calls"].append(by_index[index])
            _add_to_call(by_index[index], piece)
    if not finish_reason:
        raise Unavailable("The reply stopped half way.", billed=True)
    return completion | {"choices": [{"message": message, "finish_reason": finish_reason}]}


def _starts_another(call: dict[str, Any], piece: dict[str, Any]) -> bool:
    """Some servers give every call the same index, and some of those no id either."""
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    function = mapping(piece.get("function"))
    return bool(function.get("name") and function.get("arguments") and is_json(call["function"]["arguments"]))


def _add_to_call(call: dict[str, Any], piece: dict[str, Any]) -> None:
    call.update({key: value for key, value in piece.items() if value and key not in ("index", "function")})
    function, more = call["function"], mapping(piece.get("function"))
    function["name"] = function["name"] or text_of(more.get("name"))
    arguments = more.get("arguments")
    if arguments is not None:
        function["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _add_reasoning(blocks: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """A block's text comes in pieces and its signature last, and the signature holds only for the whole text."""
    last = blocks[-1] if blocks else {}
    goes_on = piece.get("type") in ("reasoning.text", "reasoning.summary") and not last.get("signature")
    if not goes_on or any(last.get(key) != piece.get(key) for key in ("type", "index")):
        blocks.append(dict(piece))
        return
    for key, value in piece.items():
        if key in _BLOCK_TEXTS:
            last[key] = text_of(last.get(key)) + text_of(value)
        elif value:
            last[key] = value
