"""The connection test: a few small metered calls that show what a model can do. What it finds is kept."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel

from missions.brain import listing, metered, prompts
from missions.brain.connection import Patience
from missions.brain.failures import GarbledCall, ToolsRefused
from missions.brain.hosts import Api
from missions.brain.messages import BrainFailure, Prompt, Reply, Unavailable, Unparsed, structured
from missions.brain.parts import ToolSpec
from missions.brain.prices import Bill
from missions.brain.provider import OLLAMA_DEFAULT_CONTEXT_TOKENS, WORKING_TOKENS, Brain, Unusable
from missions.brain.schemas import object_of
from tenants.access import Actor
from tenants.ledger import Crowded, OverBudget
from tenants.models import Charge, Role

# A reply that the first limit cuts off is asked for again with the second.
FIRST_REPLY_TOKENS, LONGEST_REPLY_TOKENS = 2048, 16_000
SMALL_CONTEXT_TOKENS = 8000
# A silent server is given up within a minute. A local one that has just answered may be loading the model.
LIST_SEC, SILENT_SEC, LOADING_SEC = 10, 45, 300
# Dollars for a million tokens, above any published price: what the one request to a model with no price is booked at.
_AT_MOST = {"input_usd_per_mtok": Decimal(150), "output_usd_per_mtok": Decimal(600)}
_API_NAMES = {Api.CHAT: " on chat completions", Api.RESPONSES: " on Responses", Api.MESSAGES: " on Messages"}
RAISE_OLLAMA_CONTEXT = (
    "To raise it, start Ollama with OLLAMA_CONTEXT_LENGTH=32000 or move the slider in its settings, and test again."
)
_TEXT = {"type": "string"}
_TOOLS = [
    ToolSpec(name, description, object_of(**arguments))
    for name, description, arguments in [
        ("finish_goal", "End the current goal.", {"status": _TEXT, "summary": _TEXT}),
        ("read_file", "Read a file.", {"path": _TEXT}),
        ("write_file", "Create or replace a text file.", {"path": _TEXT, "content": _TEXT}),
    ]
]
# A weak model gets a call right now and then, so it has to get all of these. Two of them tempt it to just talk.
_TASKS = [
    ("Think of a name for a cat, and keep it in name.txt", "name.txt"),
    ("Compose a one-line birthday greeting in card.md", "card.md"),
    ("Find out what notes.md says", "notes.md"),
]
# The prompt does not name it, so only a server that applies the schema gets it.
_COLOUR = "vermilion"

Topic = Literal["answers", "price", "tools", "schema", "usage", "context"]
Verdict = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Finding:
    topic: Topic
    verdict: Verdict
    text: str


@dataclass
class Checkup:
    findings: list[Finding] = field(default_factory=list)
    calls: int = 0
    cost: int = 0
    is_estimate: bool = False

    @property
    def passed(self) -> bool:
        return all(finding.verdict != "bad" for finding in self.findings)


class _Colour(BaseModel):
    colour: str


class _Cancelled(Exception):
    pass


@dataclass
class _Examiner(metered.TenantPayer):
    """Makes the test's calls at the tenant's cost, and keeps count."""

    brain: Brain
    show_step: Callable[[str], None]
    cancelled: Callable[[], bool]
    silent_sec: float
    checkup: Checkup = field(default_factory=Checkup)
    replies: list[Reply] = field(default_factory=list)

    def settle(self, charge: Charge, bill: Bill, *, answered: bool) -> None:
        self.checkup.calls += 1
        self.checkup.cost += charge.amount if bill.cost is None else bill.cost
        self.checkup.is_estimate |= bill.cost is None
        super().settle(charge, bill, answered=answered)

    def patience(self) -> Patience:
        return Patience(silent_sec=self.silent_sec, cancelled=self.cancelled)

    def step(self, words: str) -> None:
        self.show_step(words)
        if self.cancelled():
            raise _Cancelled

    def ask(self, prompt: Prompt, **settings: Any) -> Reply:
        longest = min(self.brain.provider.max_output_tokens or LONGEST_REPLY_TOKENS, LONGEST_REPLY_TOKENS)
        brain = self.brain.with_settings(max_output_tokens=longest, **settings)
        self.replies.append(metered.ask(brain, replace(prompt, reply_tokens=FIRST_REPLY_TOKENS), self))
        return self.replies[-1]

    def makes_call(self, number: int, tool_calls: str) -> bool:
        task, path = _TASKS[number]
        self.step(f"Asking for a tool call{' as JSON' * (tool_calls == 'json')}, {number + 1} of {len(_TASKS)}")
        brief = prompts.render("brief", briefing=f"Mission: {task}", goal={"title": task})
        prompt = Prompt("test", [prompts.system(prompts.render("work")), prompts.user(brief)], tools=_TOOLS)
        try:
            calls = self.ask(prompt, tool_calls=tool_calls).calls
        except (GarbledCall, ToolsRefused):
            return False
        return bool(calls) and not calls[0].error and calls[0].arguments.get("path", path) in (path, f"./{path}")


def check_brain(
    actor: Actor,
    brain: Brain,
    show_step: Callable[[str], None] = lambda words: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Checkup:
    """Test `current_brain()`, or a `draft_brain(...)`. A failure is a finding, not an exception."""
    actor.require(Role.OWNER)
    if brain.offline:
        return Checkup([Finding("answers", "warning", "The offline brain follows a fixed recipe. No model is called.")])
    examiner = _Examiner(brain, show_step, cancelled, SILENT_SEC)
    findings = examiner.checkup.findings
    try:
        _examine(examiner)
    except Crowded:
        findings.append(Finding("answers", "bad", "Running missions hold all the calls or budget. Try again soon."))
    except (BrainFailure, Unusable, OverBudget, _Cancelled) as error:
        was_cancelled = Finding("answers", "warning", "The test was cancelled.")
        findings.append(was_cancelled if cancelled() else Finding("answers", "bad", str(error)))
    return examiner.checkup


def _examine(examiner: _Examiner) -> None:
    brain, findings, names = examiner.brain, examiner.checkup.findings, []
    examiner.step("Asking the server for its models")
    brain.learn(rejected=frozenset(), most_output_tokens=None, lost_calls=0)  # the server may have changed
    with suppress(BrainFailure):  # not every server has a list
        names = [each.name for each in listing.list_models(brain, Patience(LIST_SEC, cancelled=examiner.cancelled))]
    if names and brain.is_local:
        examiner.silent_sec = LOADING_SEC
    if brain.known_price() is None:
        _reach(examiner, is_listed=brain.model in names)
    else:
        tools = _tools(examiner)
        findings += [Finding("answers", "good", f"{brain.model} answers{_API_NAMES.get(brain.api, '')}."), tools]
        findings += [_schema(examiner), _usage(examiner.replies), _context(brain)]
    for each in [brain, brain.stronger()][: 1 + brain.names_stronger_model]:
        if each.known_price() is None:
            findings.append(Finding("price", "bad", f"{listing.price_wanted(each)} Then test again."))


def _reach(examiner: _Examiner, *, is_listed: bool) -> None:
    """Nobody should have to look up a price only to learn that the address, the key or the name is wrong."""
    brain = examiner.brain
    if not is_listed:
        examiner.step("Asking whether the model is there")
        metered.probe(brain.with_settings(**_AT_MOST), examiner)
        examiner.checkup.is_estimate = True
    text = f"The server lists {brain.model}." if is_listed else f"The server answers a request for {brain.model}."
    examiner.checkup.findings.append(Finding("answers", "good", text))


def _tools(examiner: _Examiner) -> Finding:
    brain, numbers = examiner.brain, range(len(_TASKS))
    chosen = brain.provider.tool_calls
    if chosen != "json" and all(examiner.makes_call(number, "native") for number in numbers):
        brain.learn(calls="native", missed_calls=0)
        return Finding("tools", "good", "It calls tools.")
    if examiner.replies and examiner.replies[-1].cut_off:
        return _cut_off("tools", examiner.replies[-1], "calls tools")
    if chosen == "native":
        return Finding("tools", "bad", "Its native tool calls fail. Set tool calls to automatic, and test again.")
    if any(examiner.makes_call(number, "json") for number in numbers):
        brain.learn(calls="json", missed_calls=0)
        why = "" if chosen == "json" else " Its native calls are missing or unreliable, so missions ask that way."
        return Finding("tools", "good", f"It calls tools when they are asked for as JSON.{why}")
    if examiner.replies and examiner.replies[-1].cut_off:
        return _cut_off("tools", examiner.replies[-1], "calls tools")
    return Finding("tools", "bad", "It made no usable tool call, so it can't do a mission's work. Try a larger model.")


def _cut_off(topic: Topic, reply: Reply, question: str) -> Finding:
    text = f"Its reply was cut off at {reply.limit:,} tokens, so the test can't tell whether it {question}."
    return Finding(topic, "warning", f"{text} A longer reply or a lower effort would show it.")


def _schema(examiner: _Examiner) -> Finding:
    examiner.step("Asking for a reply in JSON")
    schema = object_of(colour={"type": "string", "enum": [_COLOUR]})
    try:
        reply = examiner.ask(Prompt("test", [prompts.user(prompts.render("test_schema"))], schema))
        if reply.cut_off:
            return _cut_off("schema", reply, "follows a JSON schema")
        colour = structured(reply, _Colour).colour
    except Unavailable:
        raise
    except (Unparsed, BrainFailure) as error:
        return Finding("schema", "warning", f"It gave no JSON when asked, so planning may fail. {error}")
    if colour == _COLOUR:
        return Finding("schema", "good", "It follows a JSON schema.")
    return Finding("schema", "warning", "It writes JSON, but the server applies no schema. A bad plan is asked again.")


def _usage(replies: list[Reply]) -> Finding:
    if all(reply.usage for reply in replies):
        return Finding("usage", "good", "It reports the tokens that it uses.")
    return Finding("usage", "warning", "It reports no usage, so each call is charged at the most that it could cost.")


def _context(brain: Brain) -> Finding:
    if brain.is_ollama:
        listing.read_loaded_length(brain)
    traits, tokens = brain.traits, brain.context_tokens
    if brain.is_ollama and not (traits.context_tokens or brain.provider.context_tokens):
        text = f"Ollama does not say how long its context is, so {OLLAMA_DEFAULT_CONTEXT_TOKENS:,} tokens are assumed."
        return Finding("context", "warning", f"{text} If it is longer, enter it as the context length.")
    if tokens is None:
        text = f"The server does not say how long its context is. Prompts stay under {WORKING_TOKENS:,} tokens"
        return Finding("context", "good", f"{text}, and are shortened if it refuses one.")
    as_set = ", as you set it" if tokens == brain.provider.context_tokens != traits.context_tokens else ""
    text = f"Its context is {tokens:,} tokens{as_set}. A reply has room for {brain.reply_tokens:,}."
    if tokens >= SMALL_CONTEXT_TOKENS:
        return Finding("context", "good", text)
    advice = RAISE_OLLAMA_CONTEXT if brain.is_ollama and tokens == traits.context_tokens else ""
    return Finding("context", "warning", f"{text} Prompts are shortened to fit, so the agent forgets soon. {advice}")
