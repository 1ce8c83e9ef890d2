"""Trying a mission's checks at its launch, while the person is still there."""

import re
from contextlib import suppress
from functools import partial

from foundation.errors import Invalid
from foundation.event_kinds import EventKind
from missions.config import AutonomyConfig, CommandHook, FileHook
from missions.gate import gate
from missions.lifecycle.change import Change
from missions.models import Mission, Workspace
from missions.tools.commands import denied_by, environment_of
from missions.tools.registry import Context, Tool
from missions.workspace import running
from missions.workspace import service as workspaces
from missions.workspace.erasing import remove
from missions.workspace.files import WorkspaceError

TRIAL_TIMEOUT_SEC = 15
_COMMAND_NOT_FOUND = 127
# Programs that checks often run, and that PyPI or npm has. Any other has to be named in the project's own files.
_INSTALLABLE = {
    *("pytest", "py.test", "tox", "nox", "coverage", "behave", "ruff", "mypy", "pyright", "flake8", "pylint", "black"),
    *("poetry", "pdm", "hatch", "pipenv", "jest", "vitest", "mocha", "ava", "tap", "c8", "nyc", "jasmine", "tsc"),
    *("tsx", "ts-node", "eslint", "prettier", "yarn", "pnpm"),
}
_NAMING_PACKAGES = re.compile(r"pyproject\.toml|setup\.(py|cfg)|Pipfile|package(-lock)?\.json|.*requirements.*\.txt")


def check_hooks(config: AutonomyConfig, workspace: Workspace) -> None:
    for hook in config.verification_hooks:
        if isinstance(hook, CommandHook) and (why := running.why_no_commands(config)):
            raise Invalid(f"A command check can't run. {why}", field="verification_hooks")
        if isinstance(hook, FileHook):
            try:
                workspace.folder.clean(hook.path)
            except WorkspaceError as error:
                raise Invalid(str(error), field="verification_hooks") from None


def try_command_hooks(change: Change, workspace: Workspace) -> None:
    """A check may well fail before the work is done. But a program that can't be had is missing all night."""
    config = change.mission.config
    for hook in config.verification_hooks:
        if not isinstance(hook, CommandHook):
            continue
        ran = _try(change.mission, workspace, hook.command)
        if ran.ended_by == "stopped":  # every sandbox is taken, and a person is waiting
            return
        missing = re.search(r"(?m): ([^/\s:]+): (?:command )?not found$", ran.output)
        still_to_set_up = workspace.setup_command and not workspace.set_up
        program = missing[1] if ran.exit_code == _COMMAND_NOT_FOUND and missing and not still_to_set_up else ""
        verdict = "it passes already" if ran.exit_code == 0 else "it does not pass yet"
        if program:
            _require_installable(program, config, workspace)
        elif running.can_install(config) and (
            module := re.search(r"(?m)/python[\d.]*: No module named (\w+)$", ran.output)
        ):
            program = module[1] if module[1] in _INSTALLABLE else ""
        if program:
            verdict = f"{program} is not installed yet, and the agent will install it"
        change.record(
            EventKind.CHECK_TRIED,
            f"Tried {hook.command} before starting: {verdict}",
            passed=ran.exit_code == 0,
            output=running.describe(ran)[-4000:],
            **({"to_install": program} if program else {}),
        )


def _try(mission: Mission, workspace: Workspace, command: str) -> running.Ran:
    """It installs nothing, and leaves no environment behind for a launch that may yet be refused."""
    config, environment = mission.config, environment_of(mission, workspace)
    limit = min(TRIAL_TIMEOUT_SEC, config.sandbox.timeout_sec if config.sandbox else 1)
    with workspaces.locked(workspace):
        new = [folder for folder in (workspace.environment_folder, environment.tmp) if not folder.exists()]
        try:
            return running.run_command(
                workspace,
                config,
                command,
                timeout_sec=limit,
                patience_sec=5,
                environment=environment,
                denied=denied_by(partial(_denied_targets, mission)),
                may_install=False,
            )
        finally:
            remove(*new)


def _denied_targets(mission: Mission, tool: type[Tool]) -> list[str]:
    """The mission's own rules are not saved yet."""
    binding = (tool.name, *tool.denied_with)
    own = [rule.target for rule in mission.config.rules if rule.kind == "deny" and rule.tool.lower() in binding]
    stored = [tool.rule_target(target, Context(mission)) if target not in ("", "*") else "" for target in own]
    return [*gate.denied_targets(tool, mission), *stored]


def _require_installable(program: str, config: AutonomyConfig, workspace: Workspace) -> None:
    if not running.can_install(config):
        why = "Installing packages is switched off. Change the check"
    elif program in _INSTALLABLE or _is_named_by_the_project(program, workspace):
        return
    else:
        why = "If it is a package, name it in the project's requirements or package.json. Else change the check"
    raise Invalid(
        f"The sandbox has no program named {program}. {why}, or ask the administrator for a set-up command on the "
        "workspace or a folder in AUTONOMY_TOOLCHAINS.",
        field="verification_hooks",
    )


def _is_named_by_the_project(program: str, workspace: Workspace) -> bool:
    word = re.compile(rb"(?i)(?<![\w.-])%b(?![\w.-])" % re.escape(program.encode()))
    for path in workspace.root.iterdir():
        with suppress(WorkspaceError):
            if _NAMING_PACKAGES.fullmatch(path.name) and word.search(workspace.folder.read(path.name)):
                return True
    return False
