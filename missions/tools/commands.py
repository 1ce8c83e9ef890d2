"""Commands in the sandbox."""

import re
from typing import Literal

from pydantic import Field

from missions.tools import git
from missions.tools.registry import Context, Effect, Preview, Result, Tool, register
from missions.workspace import running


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
        mission = context.mission
        ran = running.run_command(mission.workspace, mission.config, self.command, context.cancelled)
        advice = git.advice_on(self.command, context)
        return Result(running.describe(ran) + advice, failed=ran.exit_code != 0, advice=advice.strip())
