"""Which programs the sandbox has. Only a trial inside it can tell, so one is made for each process, on first need."""

import json
import re
import shutil
import sys
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.conf import settings

from missions.workspace import sandbox
from missions.workspace.bubblewrap import search_path
from missions.workspace.service import own_folders

WITH_VERSION = ("python3", "node", "git")
OTHERS = (
    *("yarn", "pnpm", "make", "gcc", "g++", "cmake", "go", "cargo", "java", "mvn", "ruby", "php"),
    *("jq", "rg", "sqlite3", "pandoc", "pdftotext", "libreoffice", "ffmpeg"),
)
_ABOUT_PYTHON = """
import importlib.util, json, os, sys
print(json.dumps({
    "program": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "version": "%d.%d.%d" % sys.version_info[:3],
    "name": "python%d.%d" % sys.version_info[:2] + "t" * ("t" in sys.abiflags),
    "sites": [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))],
    "has_pytest": bool(importlib.util.find_spec("pytest")),
}))
"""
# npm takes ten times as long as the others to say its version.
_NPM_VERSION = """grep -m 1 '"version"' "$(dirname "$(realpath "$(command -v npm)")")/../package.json\""""
_trying = threading.Lock()


@dataclass(frozen=True)
class Python:
    program: str
    version: str
    name: str
    sites: list[str]
    has_pytest: bool


def toolchains() -> tuple[Path, ...]:
    return _with_a_python(tuple(settings.TOOLCHAINS))


def python() -> Python | None:
    """The first on the sandbox's PATH."""
    with _trying:
        return _python(toolchains())


def versions() -> dict[str, str]:
    """The well-known programs that the host gives commands. A version that was not asked for is empty."""
    with _trying:
        return dict(_versions(toolchains()))


@cache
def _with_a_python(given: tuple[Path, ...]) -> tuple[Path, ...]:
    """Where the system has none, commands get the one that Autonomy runs on."""
    return given if shutil.which("python3", path=search_path(given)) else (*given, Path(sys.base_prefix))


@cache
def _python(folders: tuple[Path, ...]) -> Python | None:
    found = re.search(r"(?m)^\{.*\}$", _output(f"python3 -I -c '{_ABOUT_PYTHON}'", folders))
    return Python(**json.loads(found[0])) if found else None


@cache
def _versions(folders: tuple[Path, ...]) -> dict[str, str]:
    asking = {name: f"{name} --version" for name in WITH_VERSION} | {"npm": _NPM_VERSION}
    present = [name for name in (*asking, *OTHERS) if shutil.which(name, path=search_path(folders))]
    script = "".join(f'echo "{name} $({asking[name]} 2>/dev/null)" & ' for name in present if name in asking)
    said = dict(re.findall(r"(?m)^(\S+) \D*?(\d+(?:\.\d+)+)", _output(f"{script}wait", folders)))
    return {name: said.get(name, "") for name in present}


def _output(script: str, folders: tuple[Path, ...]) -> str:
    with tempfile.TemporaryDirectory() as root:
        ran = sandbox.run(script, Path(root), timeout_sec=60, memory_mb=1024, toolchains=folders, hidden=own_folders())
    return ran.output
