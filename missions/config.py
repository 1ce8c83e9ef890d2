"""A mission's settings: the one schema behind the launch form, the API, the command line and Python."""

import re
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from foundation.values import Choice, InHours, Input, InSeconds, Slug, Storable, Typed, Usd

MAX_TEXT = 20_000


class Level(StrEnum):
    SUGGEST = "suggest"
    AUTO_EDIT = "auto_edit"
    FULL_AUTO = "full_auto"


class Mode(StrEnum):
    CALLER = "caller"
    ITERATIVE = "iterative"


AnyLevel = Annotated[Level, Choice]
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT), Storable]
Line = Annotated[str, Field(min_length=1, max_length=2000), Storable]
Steps = Annotated[int, Field(ge=1, le=1000), Typed]
Hours = Annotated[float, Field(gt=0, le=24 * 365), InHours]


class _Hook(Input):
    when: Annotated[Literal["mission", "goal"], Choice] = "mission"


class CommandHook(_Hook):
    kind: Literal["command"] = "command"
    command: Line

    @property
    def in_words(self) -> str:
        return f"The command {self.command} succeeds"


class FileHook(_Hook):
    kind: Literal["file"] = "file"
    path: Line
    contains: Line | None = None

    @property
    def in_words(self) -> str:
        return f"{self.path} holds “{self.contains}”" if self.contains else f"{self.path} exists"


class RubricHook(_Hook):
    kind: Literal["rubric"] = "rubric"
    criteria: Text

    @property
    def in_words(self) -> str:
        return f"In a model's judgement: {self.criteria[:2000]}{'…' * (len(self.criteria) > 2000)}"


def _lower_kind(hook: Any) -> Any:
    if isinstance(hook, dict) and isinstance(hook.get("kind"), str):
        return hook | {"kind": hook["kind"].strip().lower()}
    return hook


Hook = Annotated[CommandHook | FileHook | RubricHook, Field(discriminator="kind"), BeforeValidator(_lower_kind)]


class SandboxLimits(Input):
    timeout_sec: Annotated[int, Field(ge=1, le=3600), InSeconds] = 300
    memory_mb: Annotated[int, Field(ge=32, le=65536), Typed] = 2048
    packages: bool = Field(True, description="False: commands can install nothing from PyPI or npm.")


class Grant(Input):
    """A standing rule. It may also be one line of text, such as `allow write_file docs/`."""

    kind: Annotated[Literal["allow", "deny"], Choice] = "allow"
    tool: Annotated[str, Field(min_length=1, max_length=200), Storable]
    target: Annotated[str, Field(max_length=2000), Storable] = Field(
        "", description="A folder or file, a host, a connector or a command. Empty: any."
    )
    expires_in_hours: Hours | None = None
    after_outside_content: bool = Field(False, description="It also holds once the mission has read outside content.")

    @model_validator(mode="before")
    @classmethod
    def _from_line(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        line = " ".join(value.split(None, 2)).rstrip()
        rest, also = re.subn(r"(?i),? ?also after outside content$", "", line)
        words = rest.split(None, 2)
        if len(words) < 2 or words[0].lower() not in ("allow", "deny"):
            raise ValueError("Write a rule as allow or deny, a tool, and perhaps a target: allow write_file docs/")
        return dict(zip(("kind", "tool", "target"), words, strict=False), after_outside_content=bool(also))


class AutonomyConfig(Input):
    enabled: bool = Field(True, description="False: the text is the one goal, and nothing is proposed.")
    max_steps: Steps = Field(3, description="How many goals it may start.")
    max_iterations: Annotated[int, Field(ge=1, le=10_000), Typed] = Field(200, description="Model calls for one goal.")
    budget_usd: Usd = Field(Decimal(2), description="The mission's own ceiling.")
    max_hours: Hours = Field(12, description="Its time, not counting waiting and paused.")
    economy: bool = Field(False, description="Use the provider's slower half-price tier, where the model has one.")
    level: AnyLevel = Field(Level.SUGGEST, description="What it may do without asking.")
    mode: Annotated[Mode, Choice] | None = Field(
        None, description="caller: a plain reply ends a goal. iterative (full_auto's default): only completion does."
    )
    completion_promise: Line | None = Field(
        None, description="A reply that ends with <promise>THIS TEXT</promise> completes the goal."
    )
    clear_context: bool = Field(
        False, description="Each pass starts from the goal, the workspace and the last failed check alone."
    )
    verification_hooks: list[Hook] = Field([], max_length=20, description="Checks that the work has to pass.")
    doom_loop_threshold: Annotated[int, Field(ge=2, le=20), Typed] = Field(
        3, description="Repeats without progress that count as a loop."
    )
    auto_escalate: bool = Field(
        True, description="On a loop or a failed check, try a nudge, a new plan and a stronger model before a person."
    )
    observe: bool = Field(False, description="Also emit OpenTelemetry spans.")
    track_changes: bool = Field(True, description="Record each change to files, so that it can be undone.")
    snapshot: bool = Field(False, description="Keep a restore point of the whole workspace from before the run.")
    sandbox: SandboxLimits | Literal[False] = Field(
        SandboxLimits(), description="The limits of commands. False: no commands at all."
    )
    workspace: Slug | None = Field(None, description="The name of a lasting workspace. It is made on first use.")
    approval_hours: Hours | None = Field(None, description="An approval not given in this time expires.")
    deliver_to: Slug | None = Field(None, description="A notification channel that gets the result, or the failure.")
    rules: list[Grant] = Field(
        [], max_length=100, description="Standing rules for this mission, such as: allow call_webhook crm"
    )

    @field_validator("sandbox", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        word = str(value).strip().lower()
        if word in ("true", "on", "yes"):
            return {}
        return False if word in ("false", "off", "no") else value

    @field_validator("verification_hooks", mode="before")
    @classmethod
    def _none_is_empty(cls, value: Any) -> Any:
        return [] if value is None else value

    @field_validator("rules", mode="before")
    @classmethod
    def _one_a_line(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [line for line in value.splitlines() if line.strip()]
        return [value] if isinstance(value, dict) else [] if value is None else value

    @property
    def iterative(self) -> bool:
        return self.mode == Mode.ITERATIVE if self.mode else self.level == Level.FULL_AUTO

    def hooks(self, when: str) -> list[Hook]:
        return [hook for hook in self.verification_hooks if hook.when == when]


def default_level(host_folder: object) -> Level:
    """For a terminal or a script: a new workspace may be changed unasked, and a person's own folder may not."""
    return Level.SUGGEST if host_folder else Level.AUTO_EDIT
