"""Workspaces as missions use them: made, locked and recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from django.conf import settings
from django.db.models import Q, QuerySet
from filelock import FileLock, Timeout
from pydantic import Field

from foundation.db import storable, write
from foundation.errors import Conflict, Invalid
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Input, Slug, Storable, expanded
from missions.workspace.files import CONVENTIONS, WorkspaceError, ancestors
from missions.workspace.models import Workspace
from missions.workspace.rebuildable import Rebuildable
from tenants.access import Actor
from tenants.models import Role
from tenants.prepared import first, prepared
from tenants.signals import announce

if TYPE_CHECKING:
    from missions.workspace.history import History


class Busy(Conflict):
    def __init__(self) -> None:
        super().__init__("An agent is changing this workspace just now. Try again in a moment.")


class HostWorkspace(Input):
    """A lasting workspace with the settings that only the administrator may give."""

    name: Slug
    repository: Annotated[str, Field(max_length=2000), Storable] = ""
    setup_command: Annotated[str, Field(max_length=2000), Storable] = ""


@contextmanager
def locked(workspace: Workspace, timeout_sec: float = 10) -> Iterator[None]:
    """One lock for writes, commands, uploads and undo. The kernel frees it if its holder dies."""
    lock = FileLock(workspace.lock_file, timeout=timeout_sec)
    try:
        lock.acquire(poll_interval=0.02)
    except Timeout:
        raise Busy from None
    try:
        yield
    finally:
        lock.release()


def history(workspace: Workspace) -> "History":
    from missions.workspace.history import History

    return History(workspace.root, workspace.history_folder, of_clone=workspace.is_clone)


def rebuildable(workspace: Workspace) -> Rebuildable:
    """The `leave_out` for one walk of its folder. Afterwards its `left_out` names the folders."""
    return Rebuildable(workspace.root, lambda folder: history(workspace).standing(folder))


def note_attached(workspace: Workspace, paths: list[str]) -> None:
    """Record them if the next scan would not do: a branch needs to know of them, and no scan enters an environment."""
    is_left_out, folders = rebuildable(workspace), (folder for path in paths for folder in ancestors(path))
    if workspace.is_clone or any(is_left_out(folder, workspace.folder.has_in(folder)) for folder in folders):
        history(workspace).attach(paths)


def as_a_person_left(workspace: Workspace, path: str) -> bytes | None:
    """A file without what any agent did to it, or None if no person made one there. It needs no lock."""
    return history(workspace).as_a_person_left(path, _content(workspace, path))


@contextmanager
def minding_conventions(workspace: Workspace) -> Iterator[None]:
    """Around what an agent may do unrecorded, such as through a check, so that it never passes for a person's."""
    before = {path: _content(workspace, path) for path in CONVENTIONS}
    try:
        yield
    finally:
        for path, content in before.items():
            if (after := _content(workspace, path)) != content:
                history(workspace).blame_agent(path, content, after)


def _content(workspace: Workspace, path: str) -> bytes | None:
    try:
        return workspace.folder.read(path)
    except WorkspaceError:
        return None


def lasting() -> QuerySet[Workspace]:
    return Workspace.objects.exclude(name="")


def find(id_or_name: str) -> Workspace:
    wanted = storable(id_or_name)
    return get_or_404(lasting().filter(Q(pk=wanted) | Q(name=wanted)))


def create(actor: Actor, given: HostWorkspace) -> Workspace:
    """A lasting workspace under a name that is free."""
    actor.require(Role.OPERATOR)
    with write():
        workspace, is_new = Workspace.objects.get_or_create(name=given.name)
        if not is_new:
            raise Conflict(f"There is a workspace named {given.name} already.")
        if given.repository or given.setup_command:
            return register(actor, given)
        announce(EventKind.WORKSPACE_CHANGED, f"Made the workspace {given.name}", actor.name)
    return workspace


def for_mission(name: str | None) -> Workspace:
    """The lasting workspace of that name, or a new one that is not saved yet. A clone is made when it starts."""
    workspace = Workspace()
    if name:
        with write():
            workspace = Workspace.objects.get_or_create(name=name)[0]
    if workspace.repository:
        from missions.workspace.repository import check_source

        check_source(Path(workspace.repository))
        workspace = Workspace(repository=workspace.repository, setup_command=workspace.setup_command)
    workspace.root.mkdir(parents=True, exist_ok=True)
    return workspace


def in_host_folder(actor: Actor, folder: Path) -> Workspace:
    actor.require("administrator")
    path = str(_host_path(folder, "workspace"))
    if found := _in_folder(path):
        return found[0]
    with write():
        return first(_in_folder(path)) or Workspace.objects.create(host_folder=path)


@prepared
def _in_folder(path: str) -> QuerySet[Workspace]:
    return Workspace.objects.filter(host_folder=path).order_by("pk")[:1]


def register(actor: Actor, given: HostWorkspace) -> Workspace:
    """Give a named workspace a set-up command, or a git repository that each of its missions gets a clone of."""
    actor.require("administrator")
    repository = ""
    if given.repository:
        path = _host_path(Path(given.repository), "repository")
        if not (path / ".git").exists() and not (path / "HEAD").is_file():
            raise Invalid(f"{path} is not a git repository.", field="repository")
        repository = str(path)
    with write():
        if earlier := lasting().filter(name=given.name).first():
            _change_over(earlier, repository, given.setup_command)
        values = {"repository": repository, "setup_command": given.setup_command}
        workspace = Workspace.objects.update_or_create(name=given.name, defaults=values | {"set_up": False})[0]
        announce(EventKind.WORKSPACE_CHANGED, f"Set up the workspace {given.name}", actor.name, **values)
    return workspace


def _change_over(earlier: Workspace, repository: str, setup_command: str) -> None:
    if repository and not earlier.repository and earlier.root.exists() and any(earlier.root.iterdir()):
        why = f"The workspace {earlier.name} holds files, which no mission would see again. Choose another name."
        raise Invalid(why, field="name")
    if earlier.repository:  # a follow-up tries the set-up again, in a clone where it has failed
        clones = Workspace.objects.filter(name="", repository=earlier.repository, setup_command=earlier.setup_command)
        clones.filter(set_up=False).exclude(setup_command="").update(setup_command=setup_command)


def _host_path(folder: Path, field: str) -> Path:
    path = expanded(folder).resolve()
    if not path.is_dir():
        raise Invalid(f"{path} is not a folder.", field=field)
    if any(path.is_relative_to(own) or own.is_relative_to(path) for own in own_folders()):
        raise Invalid(f"{path} overlaps the data folder, which holds the keys. Choose another.", field=field)
    return path


def own_folders() -> list[Path]:
    return [settings.DATA_DIR, settings.SNAPSHOT_DIR]
