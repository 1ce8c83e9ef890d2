"""Keeps the gateway's address out of lock files.

Listings name files by their public addresses, so uv and npm never write it. But pip-tools and pipenv copy the index's.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from missions.workspace.files import Folder, WorkspaceError
from missions.workspace.packages.window import ADDRESS

_LOCK_FILE = re.compile(r"(?i).*(requirements|constraints).*\.(txt|in)|(.*/)?(Pipfile|[^/]*lock\.\w+|[^/]*\.lock)")
_PUBLIC = {f"{ADDRESS}/simple": "https://pypi.org/simple", f"{ADDRESS}/npm": "https://registry.npmjs.org"}
_NOT_THE_PROJECT = {".git", "node_modules", "site-packages"}


def name_public_registries(root: Path) -> None:
    folder = Folder(root)
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _NOT_THE_PROJECT]
        prefix = os.path.relpath(parent, root)
        for path in filter(_LOCK_FILE.fullmatch, (f"{prefix}/{name}" for name in names)):
            with suppress(WorkspaceError):
                before = after = folder.read(path)
                for ours, public in _PUBLIC.items():
                    after = after.replace(ours.encode(), public.encode())
                if after != before:
                    folder.write(path, after)
