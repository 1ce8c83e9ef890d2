"""Removes a workspace's files. Only in the data and snapshot folders: never its host folder or its repository."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from missions.workspace.models import Workspace


def erase(workspaces: Iterable[Workspace]) -> None:
    remove(*(path for each in workspaces for path in (each.own_folder, each.history_folder, each.environment_folder)))


def remove(*paths: Path) -> None:
    """An agent can leave folders that are read-only, or nested deeper than shutil goes. Neither follows a link."""
    if roots := [path for path in paths if os.path.lexists(path)]:
        open_up = ["-type", "d", "!", "-perm", "-u=rwx", "-execdir", "chmod", "u+rwx", "{}", ";"]
        subprocess.run(["find", *roots, *open_up], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", "--", *roots], check=True)
