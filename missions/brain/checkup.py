"""The connection test: a few small metered calls that show what a model can do. What it finds is kept."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel

from missions.brain import listing, metered, prompts
from missions.brain.failures import GarbledCall, ToolsRefused
from missions.brain.messages import BrainFailure, Prompt, Reply, Unparsed, Usage, structured
from missions.brain.provider import OLLAMA_DEFAULT_CONTEXT_TOKENS, WORKING_CONTEXT_TOKENS, Brain, Unusable
from missions.brain.schemas import object_of
from tenants.access import Actor
from tenants.ledger import Crowded, OverBudget
from tenants.models import Charge, Role

PROBE_OUTPUT_TOKENS = 1024
SMALL_CONTEXT_TOKENS = 8000
RAISE_OLLAMA_CONTEXT = (
    f"To raise it, start Ollama with OLLAMA_CONTEXT_LENGTH={WORKING_CONTEXT_TOKENS} or move the slider in its "
    "settings, and test again."
)
_TEXT = {"type": "string"}
_TOOLS = [
    {"type": "function", "function": {"name": name, "description": description, "parameters": object_of(**arguments)}}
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

Verdict = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Finding:
    topic: Literal["answers", "tools", "schema", "usage", "context"]
    verdict: Verdict
    text: str


@dataclass
class Checkup:
    findings: list[Finding] = field(default_factory=list)
    calls: int = 0
    cost: int = 0

    @property
    def passed(self) -> bool:
        return all(finding.verdict != "bad" for finding in self.findings)


class _Colour(BaseModel):
    colour: str


class _Examiner(metered.TenantPayer):
    """Makes the test's calls at the tenant's cost, and keeps count."""

    def __init__(self, brain: Brain) -> None:
        self.brain, self.checkup = brain, Checkup()
        self.replies: list[Reply] = []

    def settle(self, charge: Charge, cost: int | None, usage: Usage | None) -> None:
        self.checkup.calls += 1
        self.checkup.cost += charge.amount if cost is None else cost
        super().settle(charge, cost, usage)

    def ask(self, prompt: Prompt, **settings: Any) -> Reply:
        provider = self.brain.provider
        settings["max_output_tokens"] = min(provider.max_output_tokens, PROBE_OUTPUT_TOKENS)
        self.replies.append(
            metered.ask(replace(self.brain, provider=provider.model_copy(update=settings)), prompt, self)
        )
        return self.replies[-1]

    def makes_call(self, task: str, path: str, tool_calls: str) -> bool:
        brief = prompts.render("brief", briefing=f"Mission: {task}", goal={"title": task})
        prompt = Prompt("test", [prompts.system(prompts.render("work")), prompts.user(brief)], tools=_TOOLS)
        try:
            calls = self.ask(prompt, tool_calls=tool_calls).calls
        except (GarbledCall, ToolsRefused):
            return False
        return bool(calls) and not calls[0].error and calls[0].arguments.get("path", path) in (path, f"./{path}")


def check_brain(actor: Actor, brain: Brain) -> Checkup:
    """Test `current_brain()`, or a `draft_brain(...)`. A failure is a finding, not an exception."""
    actor.require(Role.OWNER)
    if brain.offline:
        return Checkup([Finding("answers", "warning", "The offline brain follows a fixed recipe. No model is called.")])
    examiner = _Examiner(brain)
    findings = examiner.checkup.findings
    with suppress(BrainFailure):  # not every server has a list
        listing.list_models(brain)
    try:
        brain.learn(rejected=frozenset(), most_output_tokens=None)  # the server may have changed
        tools = _tools(examiner)
        findings += [Finding("answers", "good", f"{brain.model} answers."), tools]
        findings += [_schema(examiner), _usage(examiner.replies), _context(brain)]
    except Crowded:
        findings.append(Finding("answers", "bad", "Running missions hold all the calls or budget. Try again soon."))
    except (BrainFailure, Unusable, OverBudget) as error:
        findings.append(Finding("answers", "bad", str(error)))
    return examiner.checkup


def _tools(examiner: _Examiner) -> Finding:
    brain = examiner.brain
    chosen = brain.provider.tool_calls
    if chosen != "json":
        if all(examiner.makes_call(task, path, "native") for task, path in _TASKS):
            brain.learn(calls="native", missed_calls=0)
            return Finding("tools", "good", "It calls tools.")
        if chosen == "native":
            return Finding("tools", "bad", "Its native tool calls fail. Set tool calls to automatic, and test again.")
    if any(examiner.makes_call(task, path, "json") for task, path in _TASKS):
        brain.learn(calls="json", missed_calls=0)
        why = "" if chosen == "json" else " Its native calls are missing or unreliable, so missions ask that way."
        return Finding("tools", "good", f"It calls tools when they are asked for as JSON.{why}")
    return Finding("tools", "bad", "It made no usable tool call, so it can't do a mission's work. Try a larger model.")


def _schema(examiner: _Examiner) -> Finding:
    schema = object_of(colour={"type": "string", "enum": [_COLOUR]})
    try:
        reply = examiner.ask(Prompt("test", [prompts.user(prompts.render("test_schema"))], schema))
        colour = structured(reply, _Colour).colour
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
    traits = brain.traits
    tokens = min(filter(None, [traits.context_tokens, brain.provider.context_tokens]), default=None)
    if tokens:
        text = f"Its context is {tokens:,} tokens{'' if tokens == traits.context_tokens else ', as you set it'}."
    elif brain.is_ollama:
        text = f"Ollama does not say how long its context is, so {OLLAMA_DEFAULT_CONTEXT_TOKENS:,} tokens are assumed."
        return Finding("context", "warning", f"{text} If it is longer, enter it as the context length.")
    else:
        text = f"The server does not say how long its context is. Prompts stay under {WORKING_CONTEXT_TOKENS:,} tokens"
        return Finding("context", "good", f"{text}, and are shortened if it refuses one.")
    if tokens >= SMALL_CONTEXT_TOKENS:
        return Finding("context", "good", text)
    advice = RAISE_OLLAMA_CONTEXT if brain.is_ollama and tokens == traits.context_tokens else ""
    return Finding("context", "warning", f"{text} Prompts are shortened to fit, so the agent forgets soon. {advice}")
