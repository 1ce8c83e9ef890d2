"""What the planner is shown once work has been done, so that its last call is a review of that work."""

from django.db.models import QuerySet

from foundation.guardrails import blocked
from missions.brain import prompts
from missions.loop.worker.run import Run
from missions.models import Action
from missions.services import account
from missions.tools.documents import to_text
from missions.tools.git import Commit
from missions.tools.plain_text import Unreadable
from missions.tools.reading import ReadFile
from missions.workspace.files import WorkspaceError
from tenants import vault

FILES_READ, COMMITS_LISTED = 6, 30
# In bytes. More would make the review a large part of a short mission's bill.
MOST_OF_FILES = MOST_OF_PATCHES = 12_000


def record_of(run: Run, room: int) -> str:
    run.save()
    mission = run.mission

    def denied(path: str) -> str:
        return run.tools.context.denial(ReadFile(path=path))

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
        files=[(path, _allowed(prompts.shorten(_text_of(run, path), each_file))) for path in read],
        change=change,
        unlisted=change.count - len(change.files),
        patches=[_allowed(prompts.shorten(file.patch, max(each_patch, 200))) for file in others if file.patch],
        commits=_done(run, Commit.name).values_list("title", flat=True)[:COMMITS_LISTED]
        if mission.workspace.is_clone
        else [],
        commands=account.last_commands(mission),
    )
    return prompts.shorten(text, room // 2).replace("</record", "<\\/record")


def _allowed(text: str) -> str:
    return "[A guardrail withheld this, because it holds a blocked phrase.]" if blocked(text, vault.policy()) else text


def _done(run: Run, tool: str) -> QuerySet[Action]:
    return Action.objects.filter(mission=run.mission, tool=tool, status=Action.Status.DONE).order_by("number")


def _text_of(run: Run, path: str) -> str:
    try:
        return run.tools.context.masked(to_text(path, run.mission.workspace.folder.read(path), run.cancelled))
    except WorkspaceError as error:
        return f"[{error}]"
    except Unreadable:
        seen = _done(run, ReadFile.name).filter(target=path).exclude(picture_id="").exists()
        return "[An image, which the agent has looked at.]" if seen else "[It is there, and can't be read as text.]"
