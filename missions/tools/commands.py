"""Commands in the sandbox."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from missions.models import Mission
from missions.tools import git
from missions.tools.files import DeleteFile, WriteFile
from missions.tools.paths import folded
from missions.tools.reading import ReadFile
from missions.tools.registry import Context, Effect, Preview, Result, Tool, register
from missions.workspace import running
from missions.workspace.denied import Denied
from missions.workspace.environment import Environment
from missions.workspace.facts import SandboxFacts, facts_of
from missions.workspace.models import Workspace


@dataclass(frozen=True)
class CommandOutcome(Result):
    ran: running.Ran | None = None


def environment_of(mission: Mission, workspace: Workspace | None = None) -> Environment:
    return Environment.of(workspace or mission.workspace, mission.shown_id or mission.id, mission.schedule_id)


def denied_by(targets: Callable[[type[Tool]], list[str]]) -> Denied:
    """What the rules about the file tools keep from commands."""
    return Denied(targets(ReadFile), targets(WriteFile), targets(DeleteFile), folded)


def sandbox_facts(mission: Mission) -> SandboxFacts | None:
    """For the prompt. None if the mission can run no command."""
    return facts_of(mission.config, mission.workspace.root, environment_of(mission))


def run_for(context: Context, command: str, timeout_sec: int | None = None) -> running.Ran:
    """An agent's command or a check's, which runs the agent's code and so may do no more."""
    mission = context.mission
    return running.run_command(
        mission.workspace,
        mission.config,
        command,
        context.cancelled,
        timeout_sec=timeout_sec,
        environment=environment_of(mission),
        denied=denied_by(context.denied_targets),
    )


def _words(command: str) -> str:
    unquoted = re.sub(r"""['"\\]""", "", command)
    return " ".join(["", *re.findall(r"[^\s;&|()<>`/]+|\S", unquoted), ""])


@register
class RunCommand(Tool):
    """Run a shell command in the workspace. It has no network."""

    name = "run_command"
    effect = Effect.EXECUTE
    target_field = "command"

    command: str = Field(min_length=1)
    timeout_sec: int | None = Field(None, ge=1)

    @classmethod
    def description(cls, context: Context) -> str:
        if running.can_install(context.mission.config):
            return "Run a shell command in the workspace. It has no network, but pip, uv and npm can install packages."
        return super().description(context)

    @classmethod
    def offered(cls, context: Context) -> bool:
        return running.why_no_commands(context.mission.config) is None

    def title(self) -> str:
        line = " ".join(self.command.split())
        return f"Run {line if len(line) <= 80 else line[:79] + '…'}"

    def target(self) -> str:
        return self.command.strip()

    def forbidden_by(self, rule_target: str) -> bool:
        """Wherever the rule's words stand in a row, however they are spaced or quoted."""
        return _words(rule_target) in _words(self.command)

    def changes_files(self) -> Literal["any"]:
        return "any"

    def preview(self, context: Context) -> Preview:
        return Preview("command", self.command)

    def run(self, context: Context) -> Result:
        limits = context.mission.config.sandbox
        longest = limits.timeout_sec if limits else 1
        seconds = min(self.timeout_sec or longest, longest)
        ran = run_for(context, self.command, seconds)
        text = running.describe(ran)
        if ran.ended_by == "timeout":
            text += f"\n[It had {seconds} s. A command of this mission can have up to {longest} s.]"
        advice = git.advice_on(self.command, context)
        return CommandOutcome(
            text + advice,
            failed=ran.exit_code != 0,
            advice=advice.strip(),
            outside=ran.outside,
            exit_code=ran.exit_code,
            ran=ran,
        )
