"""Holds a model's claim of "done" against the record."""

from collections.abc import Sequence
from contextlib import suppress

from missions.models import Action
from missions.models.values import Claim
from missions.services import account
from missions.tools.documents import document_kind, is_document
from missions.tools.files import EditFile
from missions.tools.plain_text import Unreadable, decode
from missions.tools.registry import OUTWARD, Effect
from missions.workspace.files import Folder

_CHANGES = (Effect.WRITE, *OUTWARD)
MAX_CAVEATS = 10
_SAMPLE_BYTES = 8192
_CAVEATS: dict[str, str] = {
    Action.Status.REJECTED: "Not approved, so not run",
    Action.Status.FAILED: "Failed",
    Action.Status.SKIPPED: "Not known to have happened",
}


def contradiction(claim: Claim, actions: Sequence[Action], folder: Folder) -> str | None:
    """What in the record speaks against the claim's `files`. `actions` are the goal's own, oldest first."""
    for path in claim.files:
        if folder.status(path) is None:
            return f"You list the file {path}, but the workspace has none at that path."
        if (kind := document_kind(path)) and folder.is_file(path) and _is_text(folder, path):
            return f"{path} is only text, and not {kind}. Make it with a program, or give it a text file's name."
    changes = [action for action in actions if action.effect in _CHANGES or action.changed_paths]
    made = [action for action in changes if action.status == Action.Status.DONE or action.changed_paths]
    for target in map(folder.clean, claim.files):
        theirs = [action for action in changes if action.target == target or target in action.changed_paths]
        if theirs and theirs[-1] not in made and not (_found_nothing(theirs[-1]) and any(a in made for a in theirs)):
            return f"Your last change to {target} did not happen. {theirs[-1].result[:300]}"
    last = changes[-1] if changes else None
    if last and last.status == Action.Status.FAILED and last not in made and not (made and _found_nothing(last)):
        return f"Your last change ({last.title}) failed. {last.result[:300]}"
    return None


def _found_nothing(action: Action) -> bool:
    """After other changes, such an edit is mostly of something that is right already. The review sees the file."""
    return action.tool == EditFile.name and action.status == Action.Status.FAILED


def _is_text(folder: Folder, path: str) -> bool:
    with suppress(Unreadable), folder.open(path) as file:
        start = file.read(_SAMPLE_BYTES)
        return not is_document(path, start) and not decode(start).is_guess
    return False


def failed_runs(actions: Sequence[Action]) -> list[Action]:
    commands = [each for each in actions if each.effect == Effect.EXECUTE and each.allowed_by and each.ended_at]
    return [each for each in account.last_runs(commands) if account.has_failed(each)]


def caveats(actions: Sequence[Action]) -> list[str]:
    """What a goal that ends well went without. Code can't tell whether it found another way, so a person is told."""
    wanting: list[Action] = []
    for action in actions:
        if action.status == Action.Status.DONE:
            wanting = [earlier for earlier in wanting if not _makes_up_for(action, earlier)]
        elif _lack(action):
            wanting.append(action)
    lines = dict.fromkeys(f"{_lack(action)}: {action.title.rstrip('.')}." for action in wanting)
    lines |= dict.fromkeys(f"Its last run of this failed: {each.target[:200]}" for each in failed_runs(actions))
    return list(lines)[-MAX_CAVEATS:]


def _lack(action: Action) -> str | None:
    if action.held_back == Action.HeldBack.NEVER_REACHED:
        return "Not run" if action.effect in _CHANGES else None
    return _CAVEATS.get(action.status) if action.status == Action.Status.REJECTED or action.effect in OUTWARD else None


def _makes_up_for(later: Action, earlier: Action) -> bool:
    """Another message to the same connector is not the one that a person refused."""
    if (later.tool, later.target) != (earlier.tool, earlier.target):
        return False
    return (
        earlier.status == Action.Status.FAILED or earlier.effect == Effect.WRITE or later.arguments == earlier.arguments
    )
