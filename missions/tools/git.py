"""Commits, in a clone of a repository."""

import re
from functools import partial
from typing import Literal

from pydantic import Field

from foundation.db import storable
from missions.tools.registry import Context, Effect, Preview, Tool, ToolError, register
from missions.workspace.git_helpers import apart, clone_of, quick_helpers

PATHS_NAMED = 20
_WRITES_TO_GIT = re.compile(
    r"\bgit(?:\s+-[cC]\s+\S+|\s+--\S+)*\s+(?:add|commit|rm|mv|stash|checkout|switch|restore|reset|revert)(?![\w-])"
)


@register
class Commit(Tool):
    """Commit all changes so far to the branch that the owner will get."""

    name = "commit"
    effect = Effect.WRITE

    message: str = Field(min_length=1, max_length=10_000)

    @classmethod
    def offered(cls, context: Context) -> bool:
        return context.mission.workspace.is_clone and context.mission.config.track_changes

    def title(self) -> str:
        subject = self.message.strip().partition("\n")[0]
        return f"Commit “{subject}”"

    def changes_files(self) -> Literal["any"]:
        """None, but so it has the lock, every file is recorded first, and after a crash it is simply run again."""
        return "any"

    def check(self, context: Context) -> None:
        if not self.message.strip():
            raise ToolError("The message is empty. Say in a short line what the change does.")

    def preview(self, context: Context) -> Preview:
        return Preview("text", self.message)

    def run(self, context: Context) -> str:
        from missions.workspace import branch

        mission = context.mission
        clone = clone_of(mission.workspace, (mission.errand_for or mission).restored_at)
        message = context.masked(storable(self.message))
        made = apart(quick_helpers, partial(branch.commit, clone, context.action_id, message), context.cancelled)
        if made is None:
            return "No commit was made: apart from ignored files, nothing has changed since the last one."
        too_large = f" Left out, as too large: {_some(made.too_large)}." * bool(made.too_large)
        return f"Committed {made.id[:8]}: {_some(made.paths)}.{too_large}"


def _some(paths: list[str]) -> str:
    more = len(paths) - PATHS_NAMED
    return ", ".join(paths[:PATHS_NAMED]) + f" and {more:,} more" * (more > 0)


def advice_on(command: str, context: Context) -> str:
    """What to add to the result of a command that tries to write to the clone's repository."""
    if not (Commit.offered(context) and _WRITES_TO_GIT.search(command)):
        return ""
    return (
        "\n[.git is read-only to commands. To commit, call the tool commit(message), which adds all changes itself. "
        "To get a file back, run: git show HEAD:PATH > PATH]"
    )
