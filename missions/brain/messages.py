"""What goes to a model, and what comes back."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from foundation.values import explain, problems
from missions.brain.parts import ChatMessage, Opaque, Text, ToolSpec, said

PROBE = "probe"  # the purpose of the smallest possible request
ShapeT = TypeVar("ShapeT", bound=BaseModel)
Server = Literal["", "llama.cpp", "ollama"]  # as its answers show


class Counted(NamedTuple):
    """An earlier request of the same conversation, as its server counted it."""

    messages: int
    digest: str
    size: int  # in bytes
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Usage:
    """Cached and cache-write tokens are part of the input, and reasoning tokens part of the output."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    billed_usd: Decimal | None = None  # if the server says what it charged
    tier: str = ""  # the service tier that it says it used


@dataclass
class Prompt:
    purpose: str  # for a structured reply, also the name of its schema
    messages: Sequence[ChatMessage]
    schema: dict[str, Any] | None = None
    tools: Sequence[ToolSpec] = ()
    counted: Counted | None = None
    reply_tokens: int | None = None  # in place of the model's usual limit
    economy: bool = False
    cache_key: str = ""  # the same for all the requests of a conversation. A prompt without one is not cached.
    offline: Callable[[], "Reply"] | None = None  # how the offline brain answers it
    on_text: Callable[[str], None] | None = None  # called with the text so far, as it is written


@dataclass(frozen=True)
class Request:
    """One try at a prompt, as a wire sends it."""

    prompt: Prompt
    reply_tokens: int
    tier: Literal["default", "flex"] | None
    effort: str | None


@dataclass(frozen=True)
class RawCall:
    """A tool call as a server sent it."""

    id: str
    name: str
    arguments: Any
    error: str = ""


@dataclass
class Answer:
    """What a wire got back, before anything in it is checked or masked."""

    parts: list[Text | RawCall | Opaque]
    cut_off: bool = False
    refused: bool = False
    usage: Usage | None = None
    server: Server = ""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]
    error: str = ""  # why the arguments could not be read


@dataclass
class Reply:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    message: ChatMessage = field(default_factory=lambda: said("assistant", ""))  # as it goes back in later requests
    cut_off: bool = False
    refused: bool = False
    is_json_call: bool = False  # it came as JSON, in the form that stands in for native tool calls
    usage: Usage | None = None
    counted: Counted | None = None
    server: Server = ""
    limit: int = 0  # the tokens that it was allowed
    short_of_money: bool = False  # that limit was all that a cap left
    more_room: int = 0  # if it was cut off: a higher limit that is worth a try
    earlier_thoughts_refused: bool = False  # it was asked for again without the opaque parts


class BrainFailure(Exception):
    """A call that gave no reply. `billed` is true if the server may charge for it all the same."""

    usage: Usage | None = None  # if the server counted it nevertheless
    of_probe = False

    def __init__(self, message: str, *, billed: bool = False) -> None:
        super().__init__(message)
        self.billed = billed

    @property
    def is_lost(self) -> bool:
        """Nobody can say what it cost, so it is charged at the most that it could."""
        return self.billed and self.usage is None


class Unavailable(BrainFailure):
    """Worth trying again later."""

    def __init__(self, message: str, *, billed: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message, billed=billed)
        self.retry_after = retry_after


class ContextFull(BrainFailure):
    """The prompt is longer than the model takes."""

    def __init__(self, message: str, *, context_tokens: int | None = None) -> None:
        super().__init__(message)
        self.context_tokens = context_tokens


class Unparsed(Exception):
    """A reply that is not in the shape asked for."""


def is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def json_part(text: str) -> str:
    """The JSON object in a text, which may stand in a code fence or between sentences. Empty if there is none."""
    if not is_json(text):
        text = next(reversed(re.findall(r"(?ms)^```\w*[ \t]*\n(\s*\{.*?)^```", text)), text)
    start = text.find("{")
    return text[start : text.rfind("}") + 1] if start >= 0 else ""


def structured(reply: Reply, shape: type[ShapeT]) -> ShapeT:
    if reply.refused:
        raise Unparsed(f"The model refused. {reply.text[:300]}".strip())
    if reply.cut_off:
        raise Unparsed(f"The reply was cut off at its limit of {reply.limit:,} tokens.")
    if not (text := json_part(reply.text)):
        raise Unparsed("The reply holds no JSON object.")
    try:
        return shape.model_validate_json(text)
    except ValidationError as error:
        raise Unparsed(explain(problems(error.errors()[:3]))) from None
