"""A scripted model server that keeps its own bill."""

import json
import re
import threading
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

import pytest

from tests.support.dialects import DIALECTS, as_call, seal, text_in
from tests.support.loopback import LoopbackServer

INPUT_USD_PER_MTOK, OUTPUT_USD_PER_MTOK = Decimal(3), Decimal(15)
READ_USD_PER_MTOK, WRITE_USD_PER_MTOK = Decimal("0.3"), Decimal("3.75")
TIERS = {"flex": Decimal("0.5"), "priority": 2}

on_every_protocol = pytest.mark.parametrize("protocol", ["chat", "messages", "responses"])
on_the_hosted_wire = pytest.mark.parametrize("protocol", ["messages", "responses"])


@dataclass
class Answer:
    text: str | None = None
    calls: list = field(default_factory=list)  # of (name, arguments)
    finish_reason: str | None = None
    usage: object = True  # True: as counted; False: left out; or a dict that updates it, or None to send a null
    thought: str = "Let me see."  # on an API that returns reasoning
    needs_tokens: int = 0  # with a lower limit it is cut off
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


@dataclass
class Overloaded:
    """An error event in a stream that began with a 200."""

    after_a_token: bool = False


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
    dialect: object = DIALECTS["chat"]
    tier: str = "default"
    cost: Decimal = Decimal(0)

    @property
    def purpose(self):
        """`work`, `fold`, `probe`, or the name of the schema: `plan`, `rubric`, `actions`, `narrative`."""
        if "<summary>" in text_in(self.last or ""):
            return "fold"
        return self.dialect.schema_name(self.body) or ("probe" if self.last == "Hi" else "work")

    @cached_property
    def messages(self):
        """As chat completions would have them."""
        return self.dialect.messages(self.body)

    @property
    def text(self):
        return "\n".join(text_in(message["content"] or "") for message in self.messages)

    @property
    def limit(self):
        return self.dialect.limit(self.body)

    @property
    def thoughts(self):
        return sum(len(message.get("thoughts", ())) for message in self.messages)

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
        return list(self.dialect.tools(self.body))


def in_order(*answers):
    """A script that gives these answers one by one, and then repeats the last."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def by_turn(*answers):
    """A script that goes by how many replies the conversation holds, so a repeated request gets the same answer."""
    return lambda request: answers[min(request.turn, len(answers) - 1)]


class ScriptedModel(LoopbackServer):
    """`on` maps a purpose to an Answer, an Error, Overloaded, DROP, or a function from the Request to one of these."""

    def __init__(self, port=0, protocol="chat"):
        super().__init__(port)
        self.protocol, self.dialects = protocol, list(DIALECTS.values())
        self.requests, self.usages, self.broken_rules = [], [], []
        self.accounts_tier, self._cache = "default", {}
        self.bill = Decimal(0)
        self.at_once = self.most_at_once = 0
        self.streams = True
        self.on = {"work": finish(), "fold": say("<summary>What I know.</summary>"), "probe": say("Hello")}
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
        where = {"kind": "openai-compatible", "base_url": f"{self.url}/v1", "model": DIALECTS[self.protocol].model}
        if self.protocol != "chat":
            prices |= {
                "cache_read_usd_per_mtok": str(READ_USD_PER_MTOK),
                "cache_write_usd_per_mtok": str(WRITE_USD_PER_MTOK),
            }
            where["protocol"] = self.protocol
        return {**where, **prices, **changes}

    def environment(self):
        """The variables that make this the instance's brain."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "the-administrators-key",
            "AUTONOMY_MODEL": "scripted",
            "AUTONOMY_INPUT_USD_PER_MTOK": str(INPUT_USD_PER_MTOK),
            "AUTONOMY_OUTPUT_USD_PER_MTOK": str(OUTPUT_USD_PER_MTOK),
        }

    def read(self, handler, body):
        """None for a route that no dialect has."""
        dialect = next((each for each in self.dialects if each.route == handler.path.partition("?")[0]), None)
        headers = {name.lower(): value for name, value in handler.headers.items()}
        if dialect:
            sent = json.loads(body)
            return Request(
                sent, len(body), headers, handler.path, dialect, sent.get("service_tier", self.accounts_tier)
            )

    def handle(self, handler, body):
        if not (request := self.read(handler, body)):
            return handler.answer(404, b'{"error": {"message": "no such route"}}')
        with self._lock:
            self.requests.append(request)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            answer = self.on.get(request.purpose, Error(400, f"no script for {request.purpose}"))
            if rule := request.dialect.refusal(request.body):
                self.broken_rules.append(rule)
                answer = Error(400, rule)
            while callable(answer):
                answer = answer(request)
            if isinstance(answer, Answer):
                if answer.needs_tokens > request.limit:
                    answer = answer.but(text=None, calls=[], finish_reason="length")
                usage = self._charge(request, answer)
                self.closed.wait(answer.delay)
                while answer.until and not (answer.until.wait(0.05) or self.closed.is_set()):
                    pass
        finally:
            with self._lock:
                self.at_once -= 1
        if answer is DROP:
            handler.hang_up()
        elif isinstance(answer, Overloaded):
            self._stream(handler, request.dialect.broken_stream(request, answer))
        elif isinstance(answer, Error):
            error = request.dialect.error(answer.status, answer.message, answer.code)
            handler.answer(answer.status, json.dumps(error).encode(), headers=answer.headers)
        else:
            self._reply(handler, request, answer, usage)

    def _charge(self, request, answer):
        written = max((len(answer.text or "") + len(json.dumps(answer.calls))) // 4 + 1, answer.needs_tokens)
        usage = {"prompt_tokens": request.size // 4, "completion_tokens": min(written, request.limit)}
        usage |= answer.usage if isinstance(answer.usage, dict) else {}
        read = stored = 0
        if request.dialect.caches and {"cache_control", "prompt_cache_key"} & request.body.keys():
            read = min(self._cached_tokens(request), usage["prompt_tokens"])
            stored = usage["prompt_tokens"] - read
            usage["prompt_tokens_details"] = {"cached_tokens": read, "cache_write_tokens": stored}
        cost = (usage["prompt_tokens"] - read - stored) * INPUT_USD_PER_MTOK + read * READ_USD_PER_MTOK
        cost += stored * WRITE_USD_PER_MTOK + usage["completion_tokens"] * OUTPUT_USD_PER_MTOK
        request.cost = cost * TIERS.get(request.tier, 1) / 1_000_000
        with self._lock:
            self.usages.append(usage)
            self.bill += request.cost
        return {} if answer.usage is False else {"usage": None if answer.usage is None else usage}

    def _cached_tokens(self, request):
        """Those of the longest earlier request that this one starts with."""
        key, read = seal(request.body["model"], request.dialect.tools(request.body)), 0
        for message in request.messages:
            key = seal(key, message)
            read = self._cache.get(key, read)
        self._cache[key] = request.size // 4
        return read

    def _reply(self, handler, request, answer, usage):
        calls = [as_call(f"call_{request.turn}_{place}", *each) for place, each in enumerate(answer.calls)]
        if self.streams and (request.body.get("stream") or "alt=sse" in request.path):
            self._stream(handler, request.dialect.stream(request, answer, calls, usage), answer.drips_until)
        else:
            handler.answer(200, json.dumps(request.dialect.whole(request, answer, calls, usage)).encode())

    def _stream(self, handler, events, drips_until=None):
        handler.answer(200, b"", "text/event-stream", {"Content-Length": sum(map(len, events))})
        for event in events:
            handler.wfile.write(event.encode())
            if drips_until:
                handler.wfile.flush()
                drips_until.wait(0.05)
