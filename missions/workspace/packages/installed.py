"""Which packages are installed. A command can have written anything there, so no link is followed."""

import json
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from missions.workspace.files import Folder, WorkspaceError
from missions.workspace.packages.listing import Package

_DISTRIBUTION = re.compile(r"(\w[\w.]{0,99})-(\d[\w.+!]{0,99})\.dist-info", re.ASCII)
_MODULE = re.compile(r"(?:^|/)node_modules/((?:@[\w.-]{1,100}/)?[\w.-]{1,100})@(\d[\w.+-]{0,99})$", re.ASCII)
_NPM_RECORD = "node_modules/.package-lock.json"


def installed_in(*folders: Path) -> set[Package]:
    """In the `.venv` and the `node_modules` of each. It lists one folder, and reads npm's record if that is new."""
    found: set[Package] = set()
    for folder in map(Folder, folders):
        for python in _names(folder, ".venv/lib")[:10]:
            matches = map(_DISTRIBUTION.fullmatch, _names(folder, f".venv/lib/{python}/site-packages"))
            found |= {Package("pypi", re.sub(r"[_.]+", "-", each[1]).lower(), each[2]) for each in matches if each}
        if record := folder.status(_NPM_RECORD):
            found |= _node_modules(folder.root, record.st_ctime_ns)
    return found


def _names(folder: Folder, path: str) -> list[str]:
    with suppress(WorkspaceError), folder.parent(f"{path}/any") as (descriptor, _):
        return os.listdir(descriptor)  # noqa: PTH208
    return []


@lru_cache(maxsize=64)
def _node_modules(root: Path, changed_at: int) -> frozenset[Package]:
    with suppress(WorkspaceError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        entries = json.loads(Folder(root).read(_NPM_RECORD))["packages"].items()
        matches = (_MODULE.search(f"{path}@{entry.get('version')}") for path, entry in entries)
        return frozenset(Package("npm", each[1], each[2]) for each in matches if each)
    return frozenset()
