"""Python callables that stand in for the model. They exist only in the process that launched their mission."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from foundation.db import return_connection, storable
from missions.loop.worker.endings import Finish, Pause
from missions.loop.worker.lease import LeaseLost
from missions.loop.worker.run import Run
from missions.models import Goal, Mission
from missions.models.values import Claim

MAX_RESULT_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Entry:
    """A goal that has run, and what came of it."""

    goal: str
    result: str
    status: str = Goal.Status.ANSWERED.value
    verified: bool = False
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class CallableHook:
    name: str
    passes: Callable[[Path], tuple[bool, str]]
    kind: ClassVar[str] = "python"
    when: ClassVar[str] = "mission"

    @property
    def in_words(self) -> str:
        return f"The Python check {self.name} passes"


@dataclass(frozen=True)
class Script:
    propose: Callable[[str, Sequence[Entry]], Sequence[str]] | None = None
    execute: Callable[[str], object] | None = None
    hooks: Sequence[CallableHook] = ()


NO_SCRIPT = Script()
in_this_process: dict[str, Script] = {}
# Set while a script's proposer runs, so that a model call made from it still counts against the mission.
proposing: ContextVar[Run | None] = ContextVar("proposing", default=None)


def script_of(run: Run) -> Script:
    if not run.mission.scripted:
        return NO_SCRIPT
    if script := in_this_process.get(run.mission.id):
        return script
    raise Pause(Mission.Reason.BRAIN_ERROR, "It needs the Python program that launched it, and that is not running it.")


def entries(goals: Sequence[Goal]) -> list[Entry]:
    ran = (*Goal.SUCCEEDED, Goal.Status.FAILED)
    return [
        Entry(goal.title, goal.result, str(goal.status), goal.verified, (*goal.caveats,))
        for goal in goals
        if goal.status in ran
    ]


def propose(run: Run, proposer: Callable[[str, Sequence[Entry]], Sequence[str]], known: Sequence[Goal]) -> list[str]:
    run.save_to_start()
    return_connection()
    token = proposing.set(run)
    try:
        proposed = proposer(run.mission.text, entries(known))
        if isinstance(proposed, str) or not all(isinstance(each, str) and each.strip() for each in proposed):
            raise TypeError("It must return a list of goals as text; an empty list says that the mission is complete.")
    except LeaseLost:
        raise
    except Exception as error:
        raise Finish(
            Mission.Reason.FAILED, clean(run, f"The proposer raised {type(error).__name__}: {error}")
        ) from None
    finally:
        proposing.reset(token)
    return [clean(run, title.strip()) for title in proposed]


def execute(run: Run, executor: Callable[[str], object], goal: Goal) -> None:
    with run.commit_to_start():
        goal.iterations += 1
        # This stands if the call is cut off, so that whatever the executor does is never done twice.
        goal.claim = Claim("failed", "The executor was cut off, and may or may not have done its work.")
        run.stage(goal)
    return_connection()
    try:
        result = executor(f"{goal.title}\n\n{goal.advice}".strip())
        claim = Claim("answered", clean(run, "" if result is None else str(result)))
    except Exception as error:
        claim = Claim("failed", clean(run, f"The executor raised {type(error).__name__}: {error}"))
    goal.claim = claim
    run.stage(goal)


def clean(run: Run, text: str) -> str:
    return run.tools.context.masked(storable(text))[:MAX_RESULT_CHARACTERS]
