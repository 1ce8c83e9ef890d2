"""What a goal's brief says about where the agent works: its limits, what will ask, its sandbox and its project."""

from contextlib import suppress
from typing import NamedTuple

from foundation.db import storable
from missions.brain import prompts
from missions.gate import gate
from missions.loop.agent import means
from missions.loop.agent.asking import brain_of
from missions.loop.worker.run import Run
from missions.tools.commands import sandbox_facts
from missions.tools.plain_text import Unreadable, decode
from missions.tools.reading import ReadFile
from missions.tools.registry import Effect
from missions.workspace import service as workspaces
from missions.workspace.files import CONVENTIONS, WorkspaceError

NAMES_SHOWN = 30
MOST_OF_CONVENTIONS = 16_000  # in characters
CONVENTIONS_SHARE = 8  # of a small room
_EFFECTS = {
    Effect.WRITE: "changes to files",
    Effect.EXECUTE: "commands",
    Effect.FETCH: "web requests",
    Effect.EXTERNAL: "whatever acts outside",
    Effect.PAYMENT: "payments",
}


def setting(run: Run, room: int) -> str:
    mission, brain = run.mission, brain_of(run)
    effects = {run.tools.tools[spec.name].effect for spec in run.tools.specs}
    gated = effects - gate.UNASKED[mission.config.level]
    rules = [rule for rule in gate.rules_for(mission) if gate.is_in_force(rule)]
    sandbox = sandbox_facts(mission)
    return prompts.render(
        "setting",
        small=brain.is_small,
        left=means.left(run, brain),
        asking=[words for effect, words in _EFFECTS.items() if effect in gated],
        allowed=_some([gate.describe(rule) for rule in rules if rule.allows]),
        forbidden=_some([gate.describe(rule) for rule in rules if not rule.allows]),
        fetches=Effect.FETCH in effects,
        sandbox=sandbox,
        programs=sandbox and [f"{name} {version}".strip() for name, version in sandbox.programs.items()],
        packages=sandbox and _some([str(package) for package in sandbox.packages]),
        cloned=mission.workspace.cloned,
        conventions=_conventions(run, min(MOST_OF_CONVENTIONS, room // CONVENTIONS_SHARE)),
    )


class _Conventions(NamedTuple):
    name: str
    text: str
    is_cut: bool


def _conventions(run: Run, most: int) -> _Conventions | None:
    for name in CONVENTIONS:
        with suppress(WorkspaceError, Unreadable):
            content = workspaces.as_a_person_left(run.mission.workspace, name)
            if content and content.strip() and not run.tools.context.denial(ReadFile(path=name)):
                text = run.tools.context.masked(decode(content).text.strip())
                return _Conventions(name, storable(text[:most]), len(text) > most)
    return None


def _some(names: list[str]) -> list[str]:
    rest = [f"{len(names) - NAMES_SHOWN} more"] * (len(names) > NAMES_SHOWN)
    return [name[:100] for name in names[:NAMES_SHOWN]] + rest
