"""What the loop does around a command: it waits for a place in the sandbox, and records what was installed."""

import time
from contextlib import ExitStack

from foundation.db import return_connection
from foundation.event_kinds import EventKind
from missions import taint
from missions.loop.agent.briefing import catch_taint
from missions.loop.worker.endings import StartAgain, Wait
from missions.loop.worker.lease import this_process
from missions.loop.worker.run import Run
from missions.models import Goal, Workspace
from missions.workspace import turns
from missions.workspace.packages.listing import Package
from missions.workspace.running import Ran

TELL_AFTER_SEC = 1
NAMED = 8
MOST_RECORDED = 2000


def wait_for_turn(run: Run, held: ExitStack, title: str, goal: Goal | None = None) -> None:
    """Before the intent is committed. So a pause, a stop or a crash withdraws the command, and nothing is lost."""
    since, has_told, gave_way = time.monotonic(), False, False

    def give_up() -> bool:
        nonlocal has_told, gave_way
        if not has_told and time.monotonic() > since + TELL_AFTER_SEC:
            has_told = True
            run.record(EventKind.COMMAND_QUEUED, f"Waiting for a free sandbox: {title}", goal, waiting=True)
            run.save()
            return_connection()
        gave_way = run.lease.paused or run.lease.settings_changed or this_process.draining
        return gave_way or run.cancelled()

    return_connection()
    try:
        held.enter_context(turns.turn(run.mission.tenant_id, give_up))
    except turns.NoTurn:
        run.save()
        raise (StartAgain if gave_way else Wait(0)) from None
    if has_told:
        text = f"Got a sandbox after {time.monotonic() - since:.0f} s"
        run.record(EventKind.COMMAND_QUEUED, text, goal, waiting=False)
        run.save()


def record_packages(run: Run, ran: Ran, goal: Goal | None) -> None:
    mission = run.mission
    mission.tainted_by = taint.joined(mission.tainted_by, ran.outside)
    if not (ran.installed or ran.downloaded):
        return
    if ran.outside:  # the next mission there may read node_modules without running a command
        catch_taint(run)
        rows = Workspace.objects.filter(pk=mission.workspace_id)
        run.at_next_commit(lambda: rows.update(tainted_by=mission.tainted_by))
    kinds = {"installed": ran.installed, "downloaded": ran.downloaded}
    text = "; ".join(f"{kind} {_in_words(packages)}" for kind, packages in kinds.items() if packages)
    data = {kind: [vars(package) for package in packages[:MOST_RECORDED]] for kind, packages in kinds.items()}
    run.record(EventKind.PACKAGES_INSTALLED, text[0].upper() + text[1:], goal, **data)


def _in_words(packages: list[Package]) -> str:
    more = len(packages) - NAMED
    return ", ".join(map(str, packages[:NAMED])) + (f" and {more:,} more" if more > 0 else "")
