"""What a tool is, and which tools there are."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from importlib.metadata import entry_points
from typing import Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from foundation.errors import Refused
from foundation.guardrails import Hit, has_marker, mask
from foundation.values import explain, problems
from missions.brain.parts import Image, ToolSpec
from missions.brain.schemas import as_one_object
from missions.models import Mission
from missions.models.values import Claim
from missions.tools.plain_text import Unreadable
from missions.workspace.files import Folder, WorkspaceError
from tenants import vault
from tenants.connectors import all_connectors
from tenants.models import Connector

log = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "autonomy.tools"


class Effect(StrEnum):
    CONTROL = "control"  # steers the loop, and is never gated
    READ = "read"
    WRITE = "write"
    EXECUTE = "execute"
    FETCH = "fetch"
    EXTERNAL = "external"
    PAYMENT = "payment"


# What acts outside this machine, and so can't be undone or safely repeated.
OUTWARD = (Effect.EXTERNAL, Effect.PAYMENT)
INWARD = (Effect.READ, Effect.WRITE, Effect.EXECUTE)


class ToolError(Exception):
    """Nothing happened. The message goes to the model, so it says what to do instead."""

    def __init__(self, message: str, outside: str = "", advice: str = "") -> None:
        super().__init__(f"{message} {advice}".strip())
        self.advice = advice  # the part that is only for the model, and is left out of reports
        self.outside = outside  # whom the message may quote


class OutcomeUnknown(Exception):
    """The request was sent and no answer came, so it may have happened. A person settles it."""


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False
    outside: str = ""  # where the text came from, if from outside; it taints the mission
    links: list[str] = field(default_factory=list)  # web addresses that the mission may now fetch
    image: Image | None = None
    exit_code: int | None = None
    advice: str = ""  # how the text ends, if that is only for the model

    @classmethod
    def of(cls, error: ToolError) -> "Result":
        return cls(f"Error: {error}", failed=True, outside=error.outside, advice=error.advice)


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Question:
    text: str


Outcome = str | Result | Sleep | Question | Claim


@dataclass(frozen=True)
class Preview:
    """What a card shows of an action. If `state_digest` differs when it is about to run, the card is shown anew."""

    kind: Literal["diff", "command", "json", "text"]
    text: str
    state_digest: str = ""


@dataclass
class Context:
    """What a tool may know and reach."""

    mission: Mission
    cancelled: Callable[[], bool] = lambda: False
    action_id: str = ""
    result_limit: int = 24_000  # the bytes of one result that the model will be shown
    denial: Callable[["Tool"], str] = lambda tool: ""  # why a rule forbids a call, if one does
    denied_targets: Callable[[type["Tool"]], list[str]] = lambda tool: []  # for a tool that passes many on its way
    save: Callable[[], None] = lambda: None  # commits the turn's earlier actions, for a tool that looks them up
    tools_changed: bool = False  # set by a tool that finds the toolbox out of date
    hits: list[Hit] = field(default_factory=list)

    def masked(self, text: str) -> str:
        """Every result is masked. A tool that cuts its text calls this first, as half a secret is not recognised."""
        text, hits = mask(text, vault.policy())
        self.hits += hits
        return text

    @property
    def folder(self) -> Folder:
        return self.mission.workspace.folder

    @cached_property
    def connectors(self) -> list[Connector]:
        return all_connectors()

    def connector_names(self, kind: str) -> list[str]:
        return [connector.name for connector in self.connectors if connector.kind == kind]

    def connector(self, kind: str, name: str) -> Connector:
        """Read afresh, so that one removed a moment ago is not used."""
        if found := Connector.objects.filter(kind=kind, name=name.strip().lower()).first():
            return found
        others = ", ".join(self.connector_names(kind))
        raise ToolError(f"There is no {kind} connector named {name}." + (f" Use one of: {others}." if others else ""))


class _BareSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Every request pays for the schemas, and an empty default goes without saying."""
        found = super().default_schema(schema)
        return found if found.get("default") else {key: value for key, value in found.items() if key != "default"}


@cache
def _parameters(tool: type["Tool"]) -> dict[str, Any]:
    schema = tool.model_json_schema(schema_generator=_BareSchema)
    return {key: value for key, value in schema.items() if key not in ("title", "description", "additionalProperties")}


class Tool(BaseModel):
    """A call of a tool. The fields are its arguments, and the class's docstring is what the model reads."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    effect: ClassVar[Effect]
    # It only touches the database, so it runs inside the transaction that records its result.
    transactional: ClassVar[bool] = False
    # Once its mission has read outside content, no ordinary rule lets it run unasked.
    # A tool whose effect is `external` is held to that whether it says so or not.
    reaches_outside: ClassVar[bool] = False
    # It sets `outside` itself where that is due. Of any other tool that fetches or acts outside, every result taints.
    names_its_sources: ClassVar[bool] = False
    # The argument of which `target` is the canonical spelling.
    target_field: ClassVar[str] = ""
    # Tools whose deny rules bind this one too, because it could do what they are forbidden to.
    denied_with: ClassVar[tuple[str, ...]] = ()
    # It knows what a [masked: ...] marker in its arguments stands for. Any other tool refuses one.
    puts_secrets_back: ClassVar[bool] = False

    @classmethod
    def offered(cls, context: Context) -> bool:
        return True

    @classmethod
    def is_of_use(cls, context: Context) -> bool:
        """If not, it takes no room in the prompt, and still runs for a model that was told its name."""
        return True

    @classmethod
    def description(cls, context: Context) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        return _parameters(cls)

    def as_meant(self, context: Context) -> Self:
        """The call with its arguments made exact, before the gate sees it."""
        return self

    def title(self) -> str:
        """The call in plain words."""
        return self.name.replace("_", " ").capitalize()

    def target(self) -> str:
        """What it acts on."""
        return ""

    def narrowest_rule(self) -> str:
        """The target of the rule that "always allow" offers."""
        return self.target()

    @classmethod
    def rule_target(cls, typed: str, context: Context) -> str:
        """A rule's target as it is stored. Raise ToolError if no call could ever match it."""
        if cls.target is Tool.target:
            raise ToolError(f"{cls.name} has no target, so a rule covers all its calls. Leave the target empty.")
        return typed

    def covered_by(self, rule_target: str) -> bool:
        return rule_target == self.target()

    def forbidden_by(self, rule_target: str) -> bool:
        """A rule that denies may reach further than one that allows."""
        return self.covered_by(rule_target)

    def own_source(self) -> str:
        """The source that its answers are marked with, if those alone need not suspend a rule for this call."""
        return ""

    def changes_files(self) -> list[str] | Literal["any"]:
        """The workspace paths that it may change."""
        return []

    def goes_beyond(self, mission: Mission) -> str:
        """Why this call has to ask even at a level that allows its effect, if it has."""
        return ""

    def check(self, context: Context) -> None:
        """Raise ToolError if the call can't work, before a person is troubled with it."""

    def preview(self, context: Context) -> Preview:
        return Preview("json", self.model_dump_json(indent=2))

    def run(self, context: Context) -> Outcome:
        raise ToolError(f"{self.name} has no run method.")


ToolT = TypeVar("ToolT", bound=type[Tool])
Source = Callable[[Context], Iterable[type[Tool]]]

_tools: dict[str, type[Tool]] = {}
_sources: list[Source] = []


def register(tool: ToolT) -> ToolT:
    _tools[tool.name] = tool
    return tool


def register_source(source: Source) -> Source:
    """For tools that depend on the tenant, such as those of its MCP servers."""
    _sources.append(source)
    return source


@cache
def load_packages() -> dict[str, str]:
    """Returns why each broken entry point is broken. It is left out, so that missions which don't need it go on."""
    broken = {}
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        before, sources = dict(_tools), len(_sources)
        try:
            loaded = entry_point.load()  # a module registers its tools as it loads
            if isinstance(loaded, type) and issubclass(loaded, Tool):
                register(loaded)
            for tool in set(_tools.values()) - set(before.values()):
                _check_definition(tool)
        except (Exception, SystemExit) as error:
            log.exception("The tool package %s could not be loaded", entry_point.name)
            broken[entry_point.name] = f"{type(error).__name__}: {error}"
            _tools.clear()
            _tools.update(before)
            del _sources[sources:]
    return broken


def _check_definition(tool: type[Tool]) -> None:
    """A provider would refuse every request that offers such a tool."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
        raise ValueError(f"The name of {tool.__name__} must be up to 64 letters, digits, _ and -.")
    Effect(tool.effect)
    tool.parameters()


def every_tool(context: Context) -> dict[str, type[Tool]]:
    """The tenant's tools by name, offered or not."""
    load_packages()
    return {tool.name: tool for tool in (*_tools.values(), *(tool for source in _sources for tool in source(context)))}


class Toolbox:
    """The tools that one mission is offered."""

    def __init__(self, context: Context) -> None:
        self.context = context
        offered = [tool for tool in every_tool(context).values() if tool.offered(context)]
        # A small model leans to the first tool that it is shown, so those that do the work lead.
        offered.sort(key=lambda tool: (tool.effect != Effect.WRITE, tool.effect == Effect.CONTROL))
        self.tools = {tool.name: tool for tool in offered}

    @cached_property
    def specs(self) -> list[ToolSpec]:
        return [
            ToolSpec(name, tool.description(self.context), as_one_object(tool.parameters()), tool.effect in INWARD)
            for name, tool in self.tools.items()
            if tool.is_of_use(self.context)
        ]

    def parse(self, name: str, arguments: dict[str, Any]) -> Tool:
        if name not in self.tools:
            raise ToolError(f"There is no tool named {name}. Use one of: {', '.join(self.tools)}.")
        tool = self.tools[name]
        try:
            return tool.model_validate(arguments).as_meant(self.context)
        except ValidationError as error:
            takes = ", ".join(tool.parameters().get("properties", ())) or "no arguments"
            raise ToolError(
                f"Wrong arguments. {explain(problems(error.errors()[:5]))} {name} takes: {takes}."
            ) from None

    def checked(self, name: str, arguments: dict[str, Any]) -> Tool:
        tool = self.parse(name, arguments)
        self.check(tool)
        return tool

    def check(self, tool: Tool) -> None:
        is_harmless = tool.effect in (Effect.READ, Effect.CONTROL) or tool.puts_secrets_back
        if not is_harmless and has_marker(tool.model_dump_json()):
            raise ToolError(
                "The arguments hold a [masked: ...] marker, which stands for a secret that you may not see or write. "
                "Leave that part out; to change a file that holds a secret, use edit_file."
            )
        with as_tool_errors():
            tool.check(self.context)


@contextmanager
def as_tool_errors() -> Iterator[None]:
    try:
        yield
    except (WorkspaceError, Unreadable, Refused) as error:
        raise ToolError(str(error)) from None
