"""Git's work is done in helpers, since libgit2 would keep the leases from being renewed."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from missions.workspace.apart import GaveUp, Helpers
from missions.workspace.files import WorkspaceError
from missions.workspace.models import Workspace

if TYPE_CHECKING:
    from missions.workspace.branch import Clone

GIT_SEC = 1800

ResultT = TypeVar("ResultT")
Cancelled = Callable[[], bool]

# So that no commit and no page waits for long clones.
slow_helpers, quick_helpers = Helpers(), Helpers()


class Interrupted(WorkspaceError):
    """It was cancelled, and can be done again."""


def apart(helpers: Helpers, work: "partial[ResultT]", cancelled: Cancelled = lambda: False) -> ResultT:
    try:
        return helpers.run(work, GIT_SEC, cancelled)
    except GaveUp:
        if cancelled():
            raise Interrupted("It was interrupted before it ended.") from None
        raise WorkspaceError(f"Git needed more than {GIT_SEC // 60} minutes or 2 GB of memory for this.") from None


def clone_of(workspace: Workspace, restored_at: datetime | None) -> "Clone":
    """What a helper needs to know of it."""
    from missions.workspace.branch import Clone

    if not workspace.cloned:
        raise WorkspaceError("The repository is cloned when the mission starts, and it has not started yet.")
    after = restored_at.timestamp() if restored_at else 0
    return Clone(workspace.root, workspace.history_folder, workspace.cloned.commit, after)
