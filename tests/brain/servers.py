"""A server that sends exactly what a test gives it, to imitate one provider."""

import json
from dataclasses import dataclass, field

from tests.support.model import ScriptedModel

USAGE = {"prompt_tokens": 2000, "completion_tokens": 20}


@dataclass
class Raw:
    """A whole answer, or with `chunks` a stream."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    chunks: list | None = None


def completion(content=None, finish_reason="stop", usage=USAGE, more=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Raw({"choices": [choice], "usage": usage, **(more or {})})


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def stream(*deltas, finish_reason="tool_calls"):
    return Raw(chunks=[*deltas, delta(finish_reason), {"choices": [], "usage": USAGE}])


def error(status, message, headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


def tool_call(name, arguments, **fields):
    return {"id": f"id_{name}", "type": "function", "function": {"name": name, "arguments": arguments}, **fields}


def as_json(name, /, **arguments):
    return json.dumps({"call": {"tool": name, "arguments": arguments}})


class Provider(ScriptedModel):
    """`quirk` sees each request first, and may answer with a `Raw`. `lists` holds the answers to GET, by path."""

    def __init__(self, **options):
        super().__init__(**options)
        self.quirk = lambda request: None
        self.lists, self.look_ups, self.prefix = {}, [], ""

    def handle(self, handler, body):
        if not handler.path.startswith(self.prefix):
            return handler.answer(404, b"404 page not found")
        handler.path = handler.path.removeprefix(self.prefix)
        if handler.command == "GET":
            self.look_ups.append(handler.path)
            return handler.answer(200 if handler.path in self.lists else 404, _encode(self.lists.get(handler.path)))
        if not (request := self.read(handler, body)) or (raw := self.quirk(request)) is None:
            return super().handle(handler, body)
        self.requests.append(request)
        if isinstance(raw.body, bytes):
            return handler.answer(raw.status, raw.body, "text/html", raw.headers)
        if raw.chunks is None:
            return handler.answer(raw.status, _encode(raw.body), headers=raw.headers)
        events = b"".join(b"data: " + _encode(chunk) + b"\n\n" for chunk in raw.chunks)
        return handler.answer(200, b": processing\n\n" + events, "text/event-stream")

    def first_work(self, raw):
        """The first turn of a goal gets this answer, and later ones the script's."""
        self.quirk = lambda request: raw if request.tools and not request.turn else None


def _encode(value):
    return json.dumps(value).encode()
