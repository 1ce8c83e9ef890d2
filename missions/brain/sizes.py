"""How many tokens a prompt holds: the most that it could, for a reservation, and about how many, for its room."""

from collections.abc import Sequence

from pydantic_core import to_json
from xxhash import xxh3_128

from missions.brain.messages import Counted, Prompt, Usage
from missions.brain.parts import ChatMessage

BYTES_PER_TOKEN = 3  # until a server has counted. On the low side, so that code and other scripts fit too.
_MOST_BYTES_PER_TOKEN = 5  # a server that counts fewer tokens than this leaves some out, such as those it has cached
# What a provider adds by itself: its account of how to call tools, and the marks around a part or a tool.
_ADDED_TO_PROMPT, _ADDED_TO_PART = 500, 30


def size_of(prompt: Prompt) -> int:
    schema = len(to_json(prompt.schema)) if prompt.schema else 0
    return schema + sum(len(tool.readable) for tool in prompt.tools) + sum(each.size for each in prompt.messages)


def count(prompt: Prompt, usage: Usage) -> Counted:
    messages = len(prompt.messages)
    return Counted(messages, _digest(prompt, messages), size_of(prompt), usage.input_tokens, usage.output_tokens)


def about_tokens(size: int, counted: Counted | None) -> float:
    """For a prompt of this many bytes: what the server reported of the last one, and a guess at what is new."""
    if counted is None:
        return size / BYTES_PER_TOKEN
    reported = max(counted.input_tokens, counted.size / _MOST_BYTES_PER_TOKEN)
    return (
        reported + (size - counted.size) / BYTES_PER_TOKEN if size >= counted.size else reported * size / counted.size
    )


def most_tokens(prompt: Prompt) -> int:
    """No token is shorter than a byte, and the server has already counted the part that has not changed."""
    known = prompt.counted
    if known is None or _digest(prompt, known.messages) != known.digest:
        added = _ADDED_TO_PROMPT * bool(prompt.tools or prompt.schema) + _ADDED_TO_PART * len(prompt.tools)
        return size_of(prompt) + added + _added(prompt.messages) + sum(each.opaque_size for each in prompt.messages)
    new = prompt.messages[known.messages :]
    # Sealed reasoning takes many times more bytes than the tokens that it was written in, and counts as those.
    opaque = [each.opaque_size for each in new]
    if opaque:
        opaque[0] = min(opaque[0], known.output_tokens + opaque[0] // BYTES_PER_TOKEN)
    return known.input_tokens + sum(each.size for each in new) + _added(new) + sum(opaque)


def _added(messages: Sequence[ChatMessage]) -> int:
    return _ADDED_TO_PART * sum(len(each.parts) for each in messages)


def _digest(prompt: Prompt, messages: int) -> str:
    digest = xxh3_128(to_json(prompt.schema))
    for tool in prompt.tools:
        digest.update(tool.readable)
    for message in prompt.messages[:messages]:
        digest.update(message.readable)
        digest.update(b"%d %d" % (message.size, message.opaque_size))
    return digest.hexdigest()
