"""Between our conversation and pydantic-ai's messages. None of its types is ever stored."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_ai import messages as theirs
from pydantic_ai.models import Model
from pydantic_core import to_jsonable_python

from missions.brain.messages import RawCall
from missions.brain.parts import Call, CallResult, ChatMessage, Opaque, Text
from missions.brain.provider import Brain


def their_messages(messages: Sequence[ChatMessage], model: Model) -> list[theirs.ModelMessage]:
    """All but the system's, which go as instructions."""
    history: list[theirs.ModelMessage] = []
    for message in messages:
        if message.role == "assistant":
            parts = list(_their_reply(message, model.system))
            history.append(theirs.ModelResponse(parts, model_name=model.model_name, provider_name=model.system))
        elif message.role == "user":
            asked: list[theirs.ModelRequestPart] = list(map(_their_result, message.results))
            asked = asked or [theirs.UserPromptPart(message.text)]
            if history and isinstance(history[-1], theirs.ModelRequest):
                asked = [*history.pop().parts, *asked]
            history.append(theirs.ModelRequest(asked))
    return history


def _their_result(result: CallResult) -> theirs.ToolReturnPart:
    content: Any = result.text
    if image := result.image:
        content = [result.text, theirs.BinaryContent(image.data, media_type=image.media_type)]
    return theirs.ToolReturnPart(result.name, content, result.call_id)


def _their_reply(message: ChatMessage, provider: str) -> Iterator[theirs.ModelResponsePart]:
    own: dict[str, Any] = {}
    for part in message.parts:
        if isinstance(part, Opaque):
            own = {"id": part.block.get("id"), "provider_details": part.block.get("details"), "provider_name": provider}
            if part.of_next:
                continue
            yield theirs.ThinkingPart(part.block.get("text", ""), signature=part.block.get("signature"), **own)
        elif isinstance(part, Text):
            yield theirs.TextPart(part.text, **own)
        elif isinstance(part, Call):
            yield theirs.ToolCallPart(part.name, part.arguments, part.id, **own)
        own = {}


def our_parts(response: theirs.ModelResponse, brain: Brain) -> Iterator[Text | RawCall | Opaque]:
    for part in response.parts:
        if not isinstance(part, theirs.ThinkingPart | theirs.TextPart | theirs.ToolCallPart):
            continue
        own = {"id": part.id, "details": to_jsonable_python(part.provider_details, bytes_mode="base64")}
        if isinstance(part, theirs.ThinkingPart):
            own |= {"text": part.content, "signature": part.signature}
        if block := {key: value for key, value in own.items() if value}:
            yield Opaque(brain.model, brain.api, block, of_next=not isinstance(part, theirs.ThinkingPart))
        if isinstance(part, theirs.TextPart):
            yield Text(part.content)
        elif isinstance(part, theirs.ToolCallPart):
            yield RawCall(part.tool_call_id, part.tool_name, part.args)
