"""A scripted OpenAI-compatible server that keeps its own bill."""

import json
import re
import threading
from dataclasses import dataclass, field, replace
from decimal import Decimal

from tests.support.loopback import LoopbackServer

INPUT_USD_PER_MTOK, OUTPUT_USD_PER_MTOK = Decimal(3), Decimal(15)


@dataclass
class Answer:
    text: str | None = None
    calls: list = field(default_factory=list)  # of (name, arguments)
    finish_reason: str | None = None
    usage: object = True  # True: as counted; False: left out; or a dict that updates it, or None to send a null
    delay: float = 0
    until: threading.Event | None = None  # the answer is held back until this is set
    drips_until: threading.Event | None = None  # its text comes twenty words a second until this is set

    def __add__(self, other):
        return replace(self, text=self.text or other.text, calls=self.calls + other.calls)

    def but(self, **changes):
        return replace(self, **changes)


@dataclass
class Error:
    status: int
    message: str = "scripted error"
    code: str | None = None
    headers: dict = field(default_factory=dict)


DROP = object()


def say(text):
    return Answer(text if isinstance(text, str) else json.dumps(text))


def call(name, /, **arguments):
    return Answer(calls=[(name, arguments)])


def write(path, content="text\n"):
    return call("write_file", path=path, content=content)


def finish(summary="All done.", status="done", **arguments):
    return call("finish_goal", status=status, summary=summary, **arguments)


def goals(*titles):
    """A plan. Each goal is a title, or a title and its `after`."""
    planned = [{"title": g} if isinstance(g, str) else {"title": g[0], "after": g[1]} for g in titles]
    return say({"complete": False, "goals": planned})


COMPLETE = say({"complete": True, "goals": []})


@dataclass
class Request:
    body: dict
    size: int
    headers: dict
    path: str

    @property
    def purpose(self):
        """`work`, or the name of the schema: `plan`, `rubric`, `actions`, `narrative`."""
        return self.body.get("response_format", {}).get("json_schema", {}).get("name", "work")

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        return "\n".join(message["content"] or "" for message in self.messages)

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def mission(self):
        return re.search(r"^Mission: (.*)$", self.text, re.M)[1]

    @property
    def goal(self):
        return re.search(r"^Your goal now: (.*)$", self.text, re.M)[1]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]


def in_order(*answers):
    """A script that gives these answers one by one, and then repeats the last."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def by_turn(*answers):
    """A script that goes by how many replies the conversation holds, so a repeated request gets the same answer."""
    return lambda request: answers[min(request.turn, len(answers) - 1)]


class ScriptedModel(LoopbackServer):
    """`on` maps a purpose to an Answer, an Error, DROP, or a function from the Request to one of these."""

    def __init__(self, port=0):
        super().__init__(port)
        self.requests, self.usages = [], []
        self.bill = Decimal(0)
        self.at_once = self.most_at_once = 0
        self.streams = True
        self.on = {"work": finish()}
        self._lock = threading.Lock()
        self.plan("Do the work")

    def plan(self, *titles):
        self.on["plan"] = lambda request: COMPLETE if "Goals so far" in request.text else goals(*titles)

    def work(self, *answers):
        self.on["work"] = by_turn(*answers)

    def asked(self, purpose):
        return [request for request in self.requests if request.purpose == purpose]

    def provider(self, **changes):
        """The `brain_provider` that points at this server, at the prices that it bills."""
        prices = {"input_usd_per_mtok": str(INPUT_USD_PER_MTOK), "output_usd_per_mtok": str(OUTPUT_USD_PER_MTOK)}
        return {"kind": "openai-compatible", "base_url": f"{self.url}/v1", "model": "scripted", **prices, **changes}

    def environment(self):
        """The variables that make this the instance's brain."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "the-administrators-key",
            "AUTONOMY_MODEL": "scripted",
            "AUTONOMY_INPUT_USD_PER_MTOK": str(INPUT_USD_PER_MTOK),
            "AUTONOMY_OUTPUT_USD_PER_MTOK": str(OUTPUT_USD_PER_MTOK),
        }

    def handle(self, handler, body):
        if handler.path != "/v1/chat/completions":
            handler.answer(404, b'{"error": {"message": "no such route"}}')
            return
        request = Request(json.loads(body), len(body), {k.lower(): v for k, v in handler.headers.items()}, handler.path)
        with self._lock:
            self.requests.append(request)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            answer = self.on.get(request.purpose, Error(400, f"no script for {request.purpose}"))
            while callable(answer):
                answer = answer(request)
            if isinstance(answer, Answer):
                usage = self._charge(request, answer)
                self.closed.wait(answer.delay)
                while answer.until and not (answer.until.wait(0.05) or self.closed.is_set()):
                    pass
        finally:
            with self._lock:
                self.at_once -= 1
        if answer is DROP:
            handler.hang_up()
        elif isinstance(answer, Error):
            error = {"error": {"message": answer.message, "code": answer.code}}
            handler.answer(answer.status, json.dumps(error).encode(), headers=answer.headers)
        else:
            self._reply(handler, request, answer, usage)

    def _charge(self, request, answer):
        limit = request.body.get("max_tokens") or request.body.get("max_completion_tokens") or 10**9
        written = len(answer.text or "") + len(json.dumps(answer.calls))
        usage = {"prompt_tokens": request.size // 4, "completion_tokens": min(written // 4 + 1, limit)}
        usage |= answer.usage if isinstance(answer.usage, dict) else {}
        cost = usage["prompt_tokens"] * INPUT_USD_PER_MTOK + usage["completion_tokens"] * OUTPUT_USD_PER_MTOK
        with self._lock:
            self.usages.append(usage)
            self.bill += cost / 1_000_000
        return {} if answer.usage is False else {"usage": None if answer.usage is None else usage}

    def _reply(self, handler, request, answer, usage):
        calls = [
            {
                "id": f"call_{request.turn}_{place}",
                "type": "function",
                "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
            }
            for place, (name, given) in enumerate(answer.calls)
        ]
        reason = answer.finish_reason or ("tool_calls" if calls else "stop")
        if not (self.streams and request.body.get("stream")):
            message = {"role": "assistant", "content": answer.text, "tool_calls": calls or None}
            completion = {"choices": [{"index": 0, "message": message, "finish_reason": reason}], **usage}
            handler.answer(200, json.dumps(completion).encode())
            return
        text = answer.text or ""
        deltas = [{"content": text[: len(text) // 2]}, {"content": text[len(text) // 2 :]}] if text else []
        if answer.drips_until:
            deltas = [{"content": word} for word in re.findall(r"\s*\S+", text)]
        for index, each in enumerate(calls):
            arguments = each["function"]["arguments"]
            start = each | {"index": index, "function": each["function"] | {"arguments": arguments[:5]}}
            deltas += [
                {"tool_calls": [start]},
                {"tool_calls": [{"index": index, "function": {"arguments": arguments[5:]}}]},
            ]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}, {"choices": [], **usage}]
        stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        handler.answer(200, b"", "text/event-stream", {"Content-Length": len(stream)})
        for line in stream.encode().splitlines(keepends=True):
            handler.wfile.write(line)
            if answer.drips_until and line.strip():
                handler.wfile.flush()
                answer.drips_until.wait(0.05)
