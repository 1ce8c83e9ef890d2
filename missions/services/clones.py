"""A mission's clone of a repository: made, turned into a branch, and filled again once it has shrunk.

Unless a function says otherwise, the caller holds the workspace's lock.
"""

import logging
import os
import re
from functools import partial
from pathlib import Path

from foundation.db import storable, write
from foundation.event_kinds import EventKind
from foundation.guardrails import mask_data
from journal.models import Event
from missions.models import Action, Mission, Workspace
from missions.workspace import service as workspaces
from missions.workspace.cloned import FACTS, FILLED, Cloned
from missions.workspace.files import WorkspaceError, ancestors
from missions.workspace.git_helpers import Cancelled, apart, clone_of, quick_helpers, slow_helpers
from tenants import vault

log = logging.getLogger(__name__)

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def make(workspace: Workspace, cancelled: Cancelled) -> Cloned:
    """Clone its repository around the files that were attached to it. The caller saves what is returned."""
    from missions.workspace import repository

    workspace.root.mkdir(parents=True, exist_ok=True)
    try:
        cloned = apart(slow_helpers, partial(repository.clone, Path(workspace.repository), workspace.root), cancelled)
    except WorkspaceError:
        repository.discard_unfinished(workspace.root)
        raise
    cloned.subject = storable(cloned.subject)
    return Cloned.model_validate(mask_data(cloned.model_dump(), vault.policy())[0] | {"commit": cloned.commit})


def record_start(workspace: Workspace, cancelled: Cancelled) -> None:
    """What differs from this later is somebody's edit, and what the set-up made is not."""
    apart(slow_helpers, partial(workspaces.history(workspace).checkpoint), cancelled)


def is_from_before(workspace: Workspace) -> bool:
    """Whether release 0.1.0 cloned it, and noted neither its commit nor what was attached."""
    is_unnoted = workspace.is_clone and not workspace.cloned and not (workspace.root / FACTS).exists()
    return is_unnoted and (workspace.root / ".git" / "HEAD").exists()


def adopt(workspace: Workspace) -> None:
    """Note those now. The rows know its files even if the history has been forgotten."""
    from missions.workspace import repository

    missions = Mission.objects.filter(workspace=workspace).values("pk")
    attached = Event.objects.filter(mission_id__in=missions, kind=EventKind.FILE_ATTACHED)
    paths = {data["path"] for data in attached.values_list("data", flat=True)}
    changed = Action.objects.filter(mission__in=missions).values_list("changed_paths", flat=True)
    paths |= {name for each in changed for path in each for name in _readings(path)}
    rebuildable = workspaces.rebuildable(workspace)
    files = {path for path, _ in workspace.folder.scan("", rebuildable)}
    skipped = set(rebuildable.skipped)
    gone = {path for path in paths - files if skipped.isdisjoint(ancestors(path))}
    workspaces.history(workspace).attach(sorted(paths & files | gone))
    workspace.cloned = repository.facts_of(workspace.root)
    with write():
        workspace.save(update_fields=["cloned"])


def _readings(path: str) -> set[str]:
    """The names that a `printable` path can stand for."""
    return {path, os.fsdecode(_ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), os.fsencode(path)))}


def base_of(workspace: Workspace) -> str:
    """The commit that it began at, or nothing if it is no clone yet. The caller does not hold the lock."""
    if is_from_before(workspace):
        with workspaces.locked(workspace):
            adopt(workspace)
    return workspace.cloned.commit if workspace.cloned else ""


def bring_in_step(mission: Mission) -> None:
    """Make the clone's log agree with an undo. If that fails, the undo stands, and the next commit does it."""
    workspace = mission.workspace
    if workspace.cloned and workspaces.history(workspace).has_commits():
        from missions.workspace import branch

        try:
            apart(quick_helpers, partial(branch.bring_in_step, clone_of(workspace, mission.restored_at)))
        except WorkspaceError as error:
            log.warning("The log of the clone %s is out of date: %s", workspace.pk, error)


def apply(mission: Mission, name: str, goals: list[str]) -> str:
    from missions.workspace import branch

    source = Path(mission.workspace.repository)
    return apart(
        quick_helpers, partial(branch.apply, clone_of(mission.workspace, mission.restored_at), source, name, goals)
    )


def fill(workspace: Workspace, cancelled: Cancelled = lambda: False) -> None:
    """Bring back what an old run's clone gave up."""
    if workspace.is_shrunk and workspace.cloned:
        from missions.workspace import shrinking

        (workspace.root / FILLED).touch()
        work = partial(shrinking.fill, workspace.root, workspace.history_folder, workspace.cloned.commit)
        apart(slow_helpers, work, cancelled)
