from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import models

from foundation.typed_json import optional_json
from missions.workspace.cloned import SHRUNK, Cloned
from missions.workspace.files import Folder
from missions.workspace.room import Room, room_of
from tenants.models import PublicRow


def environment_folder(owner_id: str = "") -> Path:
    """That of a workspace or a schedule. With no id, the folder of them all."""
    return Path(settings.DATA_DIR, "environments", owner_id)


class Workspace(PublicRow):
    """A folder that missions work in. One with a name lasts, and later missions can use it."""

    name = models.CharField(max_length=50, default="")
    # Only the administrator sets these three: they reach into the host.
    host_folder = models.TextField(default="")
    repository = models.TextField(default="")
    setup_command = models.TextField(default="")
    set_up = models.BooleanField(default=False)
    tainted_by = models.TextField(default="")
    cloned = optional_json(Cloned)  # once a mission's own copy of `repository` has been made
    store_id = models.CharField(max_length=23, default="")  # the workspace that keeps an old clone's git objects

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name"], condition=~models.Q(name=""), name="one_workspace_name")
        ]

    @property
    def root(self) -> Path:
        return Path(self.host_folder) if self.host_folder else self.own_folder

    @property
    def is_clone(self) -> bool:
        """Also before it has been made."""
        return bool(self.repository) and not self.name

    @property
    def is_shrunk(self) -> bool:
        return self.is_clone and (self.own_folder / SHRUNK).exists()

    @property
    def own_folder(self) -> Path:
        return Path(settings.DATA_DIR, "workspaces", self.id)

    @property
    def history_folder(self) -> Path:
        return Path(settings.SNAPSHOT_DIR, f"{self.id}.git")

    @property
    def environment_folder(self) -> Path:
        return environment_folder(self.id)

    @property
    def lock_file(self) -> Path:
        return Path(settings.DATA_DIR, "locks", f"{self.id}.lock")

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.root, lambda size: self.room.take(size))

    @property
    def room(self) -> Room:
        return room_of(self.root, self.history_folder, self.environment_folder, bool(self.host_folder))
