"""What the planner is shown once work has been done, so that its last call is a review of that work."""

from contextlib import suppress

from missions.brain import prompts
from missions.loop.worker.run import Run
from missions.services import account
from missions.tools.documents import to_text
from missions.tools.plain_text import Unreadable
from missions.tools.reading import ReadFile
from missions.workspace.files import WorkspaceError

FILES_READ = 6
# In bytes. More would make the review a large part of a short mission's bill.
MOST_OF_FILES = MOST_OF_PATCHES = 12_000


def record_of(run: Run, room: int) -> str:
    run.save()
    mission, denied = run.mission, lambda path: run.tools.context.denial(ReadFile(path=path))
    change = account.net_change(mission)
    paths = account.deliverables(mission, run.goals, change)
    modified = {file.path for file in change.files if file.status == "modified" and mission.workspace.repository}
    read = [path for path in paths if path not in modified and not denied(path)][:FILES_READ]
    others = [file for file in change.files if file.path not in read and not denied(file.path)]
    # A test that was changed is what the review must not miss.
    others.sort(key=lambda file: file.path not in change.tests_changed)
    each_file, each_patch = (
        min(room // 5, most) // max(len(shown), 1) for most, shown in ((MOST_OF_FILES, read), (MOST_OF_PATCHES, others))
    )
    text = prompts.render(
        "record",
        deliverables=paths,
        files=[(path, prompts.shorten(_text_of(run, path), each_file)) for path in read],
        change=change,
        unlisted=change.count - len(change.files),
        patches=[prompts.shorten(file.patch, max(each_patch, 200)) for file in others if file.patch],
        commands=account.last_commands(mission),
    )
    return text.replace("</record", "<\\/record")


def _text_of(run: Run, path: str) -> str:
    with suppress(Unreadable, WorkspaceError):
        return run.tools.context.masked(to_text(path, run.mission.workspace.folder.read(path), run.cancelled))
    return "[It is not text, or is not there.]"
