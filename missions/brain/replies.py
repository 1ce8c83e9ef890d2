"""Makes a `Reply` of what a wire got back: masked, fit to store, and fit to send again."""

import json
import re
import secrets
import string
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

from foundation.values import storable_json
from missions.brain import json_calls
from missions.brain.messages import Answer, RawCall, Reply, ToolCall
from missions.brain.parts import Call, ChatMessage, Opaque, Part, Text, said
from missions.brain.reply_text import without_thinking

MAX_TOOL_CALLS = 128
# The fields of an opaque block that hold words, and so may hold a secret. The rest are ids and ciphertext.
_WORDS = ("text", "summary", "reasoning", "reasoning_content", "raw_content")


class Cleaner(Protocol):
    def __call__(self, value: Any, tool: str = "") -> Any:
        """The value with its secrets masked. `tool` is given with a call's arguments."""


def read_reply(answer: Answer, clean: Cleaner, *, calls_as_json: bool = False, is_hosted: bool = False) -> Reply:
    """`clean` masks secrets, before anything is stored or run."""
    # A provider, or any server that gives the thinking as a part of its own, leaves none of it in the text.
    may_be_opened = not (is_hosted or any(isinstance(part, Opaque) for part in answer.parts))
    given = [
        Text(without_thinking(part.text, may_be_opened=may_be_opened)) if isinstance(part, Text) else part
        for part in answer.parts
    ]
    translated = None
    if answer.cut_off or answer.refused:  # half a reply runs nothing
        given = [part for part in given if isinstance(part, Text)]
    elif calls_as_json and not any(isinstance(part, RawCall) for part in given):
        written = "\n\n".join(part.text for part in given if isinstance(part, Text))
        translated = json_calls.native_part(written)
        given = [translated or json_calls.unreadable(written)]
    parts: list[Part] = []
    calls: list[ToolCall] = []
    for part in given:
        if isinstance(part, Opaque):
            parts.append(replace(part, block=storable_json(part.block)))
        elif isinstance(part, Text) and part.text.strip():
            parts.append(Text(clean(storable_json(part.text))))
        elif isinstance(part, RawCall) and len(calls) < MAX_TOOL_CALLS:
            calls.append(call := _read_call(part, {call.id for call in calls}, clean))
            parts.append(Call(call.id, call.name, json.dumps(call.arguments, ensure_ascii=False)))
        elif parts and isinstance(parts[-1], Opaque) and parts[-1].of_next:
            parts.pop()  # it belonged to the part that is left out
    message = ChatMessage("assistant", tuple(parts))
    text = message.text
    if not (text or calls):  # providers refuse a history that holds an empty message
        message = said("assistant", "(no reply)")
    elif (words := list(_words_in([part.block for part in message.opaque]))) != clean(words):
        message = message.without_opaque()  # a signature would not hold for the masked text
    return Reply(text, calls, message, answer.cut_off, answer.refused, is_json_call=bool(translated))


def _words_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _words_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from [item] if key in _WORDS else _words_in(item)


def _read_call(raw: RawCall, ids_taken: set[str], clean: Cleaner) -> ToolCall:
    call_id = raw.id
    if not re.fullmatch(r"[!-~]+", call_id) or call_id in ids_taken:
        call_id = "".join(secrets.choice(string.ascii_letters) for _ in range(9))  # Mistral's templates want nine
    # A name that providers would refuse in the history must not break every later request.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", raw.name[:64]) or "unnamed"
    if raw.error:
        return ToolCall(call_id, name, {}, clean(storable_json(raw.error)))
    arguments = raw.arguments
    try:
        if arguments is None or isinstance(arguments, str):
            arguments = json.loads((arguments or "").strip() or "{}", strict=False)
        if not isinstance(arguments, dict):
            raise ValueError("They must be one JSON object.")
        return ToolCall(call_id, name, clean(storable_json(arguments), name))
    except (ValueError, RecursionError) as error:
        return ToolCall(call_id, name, {}, f"The arguments are not valid JSON: {error}")
