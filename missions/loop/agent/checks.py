"""Verification hooks: a command, a file, or a model's judgement."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from pydantic import BaseModel

from foundation.db import storable
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from missions.brain import prompts
from missions.brain.messages import Prompt, Unparsed, structured
from missions.brain.schemas import object_of
from missions.config import CommandHook, FileHook, Hook, RubricHook
from missions.loop.agent import commands, doom
from missions.loop.agent.asking import ask, prompt_room
from missions.loop.agent.briefing import catch_taint
from missions.loop.agent.scripts import CallableHook
from missions.loop.worker.endings import Pause, Wait
from missions.loop.worker.recovery import lock_workspace
from missions.loop.worker.run import Run
from missions.models import Action, Goal, Mission
from missions.tools.commands import run_for
from missions.tools.documents import holds, to_text
from missions.tools.plain_text import Unreadable
from missions.tools.reading import ReadFile
from missions.workspace import lookalikes, running
from missions.workspace.files import WorkspaceError
from tenants import vault

AnyHook = Hook | CallableHook

JUDGE_TRIES = 3
FILES_JUDGED = 12
_RUBRIC_SCHEMA = object_of(reason={"type": "string"}, passed={"type": "boolean"})


class Judgement(BaseModel):
    passed: bool
    reason: str = ""


@dataclass(frozen=True)
class Failure:
    check: str
    output: str
    symptom: str  # equal for two failures that differ only in noise


def check(run: Run, hook: AnyHook, goal: Goal | None, report: str, files: Sequence[str]) -> Failure | None:
    """Run one hook on a goal's work or, with no goal, on the mission's."""
    try:
        if isinstance(hook, CommandHook):
            passed, output = _command(run, hook, goal)
        elif isinstance(hook, FileHook):
            passed, output = _file(run, hook)
        elif isinstance(hook, CallableHook):
            run.save_to_start()
            passed, output = hook.passes(run.mission.workspace.root)
        else:
            passed, output = _rubric(run, hook, goal, report, files)
    except (WorkspaceError, Unreadable) as error:
        passed, output = False, str(error)
    catch_taint(run)
    output, name = mask(storable(output), vault.policy())[0], hook.in_words
    run.record(
        EventKind.CHECK_PASSED if passed else EventKind.CHECK_FAILED,
        name,
        goal,
        hook=hook.kind,
        when=hook.when,
        output=prompts.shorten(output, 8000),
    )
    if passed:
        return None
    # A judge words the same objection anew each time, so its words show no progress.
    gist = (
        "" if isinstance(hook, RubricHook) else doom.fingerprint(doom.Exchange("run_command", {}, output, True))["gist"]
    )
    return Failure(name, output, f"{name[:100]} {gist}")


def _command(run: Run, hook: CommandHook, goal: Goal | None) -> tuple[bool, str]:
    with ExitStack() as held:
        lock_workspace(run, held)
        commands.wait_for_turn(run, held, f"Check {hook.command}", goal)
        run.save_to_start()
        ran = run_for(run.tools.context, hook.command)
    commands.record_packages(run, ran, goal)
    if ran.ended_by == "stopped":
        raise Wait(0)
    return ran.exit_code == 0, running.describe(ran)


def _file(run: Run, hook: FileHook) -> tuple[bool, str]:
    folder = run.mission.workspace.folder
    content = folder.read(lookalikes.as_saved(folder, hook.path))
    if hook.contains and not holds(hook.path, content, hook.contains):
        return False, f"{hook.path} exists, but does not hold “{hook.contains}”."
    return True, f"{hook.path} is there ({len(content)} bytes)."


def _rubric(run: Run, hook: RubricHook, goal: Goal | None, report: str, named: Sequence[str]) -> tuple[bool, str]:
    """The judge sees the work itself, and nothing of the conversation that made it."""
    run.save()
    mission, room = run.mission, prompt_room(run)
    changes = Action.objects.filter(mission=mission).order_by("-number").values_list("changed_paths", flat=True)
    files: dict[str, str] = {}
    for path in dict.fromkeys([*named, *(path for paths in changes[:500] for path in paths[:FILES_JUDGED])]):
        if len(files) < FILES_JUDGED and not run.tools.context.denial(ReadFile(path=path)):
            with suppress(WorkspaceError, Unreadable):
                files[path] = to_text(path, mission.workspace.folder.read(path))
    request = prompts.render(
        "rubric_request",
        mission=mission,
        goal=goal,
        criteria=hook.criteria,
        report=prompts.shorten(report, room // 8),
        files=[(path, prompts.shorten(text, room // 2 // len(files))) for path, text in files.items()],
    )
    prompt = Prompt("rubric", [prompts.system(prompts.render("rubric")), prompts.user(request)], _RUBRIC_SCHEMA)
    for _ in range(JUDGE_TRIES):
        with suppress(Unparsed):
            judgement = structured(ask(run, prompt, goal, is_iteration=False), Judgement)
            return judgement.passed, judgement.reason
    raise Pause(Mission.Reason.BRAIN_ERROR, f"The model gave no usable judgement of the rubric in {JUDGE_TRIES} tries.")
