"""Removes a workspace's files. Only in the data and snapshot folders: never its host folder or its repository."""

import subprocess
from collections.abc import Iterable

from missions.workspace.models import Workspace


def erase(workspaces: Iterable[Workspace]) -> None:
    """An agent can leave folders that are read-only, or nested deeper than shutil goes. Neither follows a link."""
    if roots := [root for each in workspaces for root in (each.own_folder, each.history_folder) if root.exists()]:
        open_up = ["-type", "d", "!", "-perm", "-u=rwx", "-execdir", "chmod", "u+rwx", "{}", ";"]
        subprocess.run(["find", *roots, *open_up], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", "--", *roots], check=True)
