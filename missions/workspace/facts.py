"""What a model should know about its sandbox before its first command."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from missions.config import AutonomyConfig
from missions.workspace import programs, running
from missions.workspace.environment import Environment
from missions.workspace.files import WorkspaceError
from missions.workspace.packages.installed import installed_in
from missions.workspace.packages.listing import Package


@dataclass(frozen=True)
class SandboxFacts:
    can_install: bool
    programs: dict[str, str]
    """By name, with the version where it is known."""
    packages: list[Package]
    """Those of the environment and the workspace, without the host's."""
    timeout_sec: int
    memory_mb: int


def facts_of(config: AutonomyConfig, root: Path, environment: Environment) -> SandboxFacts | None:
    """None if no command can run. It makes no file and no query, and starts a process only the first time."""
    if not config.sandbox or running.why_no_commands(config):
        return None
    found = {}
    with suppress(WorkspaceError):  # a toolchain is missing, and the first command will say so
        found = programs.versions()
    return SandboxFacts(
        can_install=running.can_install(config),
        programs=found | {"pip": "", "uv": _uv_version()},
        packages=sorted(installed_in(environment.home, environment.folder, root)),
        timeout_sec=config.sandbox.timeout_sec,
        memory_mb=config.sandbox.memory_mb,
    )


@cache
def _uv_version() -> str:
    return version("uv")
