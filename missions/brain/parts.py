"""A conversation in our own words. It is stored like this, and each wire translates it for its server."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

Role = Literal["system", "user", "assistant"]

# Providers count an image by its area: about a token for 750 pixels, and up to 2,240 for a small one.
_PIXELS_PER_BYTE, _SMALLEST_IMAGE_BYTES = 150, 3000


@dataclass(frozen=True)
class Text:
    text: str
    kind: Literal["text"] = "text"


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    # A JSON object, as text: PostgreSQL would reorder its keys, and the provider's cache would miss after a restart.
    arguments: str
    kind: Literal["call"] = "call"


@dataclass(frozen=True)
class Opaque:
    """Something that only its maker can read, such as signed reasoning. Without it the message is still whole."""

    model: str
    api: str
    block: dict[str, Any]
    of_next: bool = False  # it holds further fields of the text or call that follows it
    kind: Literal["opaque"] = "opaque"


@dataclass(frozen=True)
class Image:
    data: bytes
    media_type: str
    width: int
    height: int


@dataclass(frozen=True)
class CallResult:
    """It is stored on its action, which also holds the reference to its image."""

    call_id: str
    name: str
    text: str
    image: Image | None = None
    # For the recipes that stand in for a model, which decide from these and not from the text.
    done: bool = False
    target: str = ""


Part = Text | Call | Opaque | CallResult
_STORED_PARTS: TypeAdapter[Any] = TypeAdapter(tuple[Annotated[Text | Call | Opaque, Field(discriminator="kind")], ...])


@dataclass(frozen=True)
class ChatMessage:
    role: Role
    parts: tuple[Part, ...]

    @classmethod
    def from_stored(cls, body: dict[str, Any]) -> "ChatMessage":
        return cls(body["role"], _STORED_PARTS.validate_python(body["parts"]))

    def stored(self) -> dict[str, Any]:
        return {"role": self.role, "parts": [dict(vars(part)) for part in self.parts]}

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[CallResult]:
        return [part for part in self.parts if isinstance(part, CallResult)]

    @cached_property
    def opaque(self) -> list[Opaque]:
        return [part for part in self.parts if isinstance(part, Opaque)]

    def without_opaque(self) -> "ChatMessage":
        if not self.opaque:
            return self
        return ChatMessage(self.role, tuple(part for part in self.parts if not isinstance(part, Opaque)))

    @cached_property
    def readable(self) -> bytes:
        """All but the opaque parts and the images, as bytes to measure and to compare."""
        calls = [(call.id, call.name, call.arguments) for call in self.calls]
        return to_json([self.role, self.text, calls, [(each.call_id, each.name, each.text) for each in self.results]])

    @cached_property
    def size(self) -> int:
        """The bytes that a model reads in it. An image counts as a text that takes no fewer tokens."""
        images = [each.image for each in self.results if each.image]
        areas = (max(image.width * image.height // _PIXELS_PER_BYTE, _SMALLEST_IMAGE_BYTES) for image in images)
        return len(self.readable) + sum(areas)

    @cached_property
    def opaque_size(self) -> int:
        return sum(len(json.dumps(part.block)) for part in self.opaque)


def said(role: Role, text: str) -> ChatMessage:
    return ChatMessage(role, (Text(text),))


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    stays_here: bool = False  # its arguments go nowhere outside

    @cached_property
    def readable(self) -> bytes:
        return to_json([self.name, self.description, self.parameters])
