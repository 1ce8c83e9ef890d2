"""Holds a model's claim of "done" against the record."""

import re
from collections.abc import Sequence
from itertools import islice

from missions.models import Action
from missions.models.values import Claim
from missions.tools.registry import OUTWARD, Effect
from missions.workspace.files import Folder

_FILE_NAME = r"[\w./-]+\.(?:md|txt|csv|tsv|json|ya?ml|toml|py|html|pdf|docx|xlsx|png|svg|patch|sh|sql)\b"
_ASKS_FOR = re.compile(
    rf"(?i)\b(?:write|save|create|produce|put|export)\s(?:[^\n]{{0,200}}?\b(?:to|into|as|in)\s)?[`'\"]?({_FILE_NAME})(?!/)"
)
# "Summarise the survey in X" may name where the survey is. So after "in", X counts only if it is named as a result.
_ASKS_TO_TURN = re.compile(
    r"(?i)\b(?:summari[sz]e|sum up|condense|outline|draft|compile|combine|convert|translate|turn)\s[^\n]{0,200}?\b"
    r"(?:into\s|as\s|(?:in|to)\s(?=\S{0,200}?(?:summar|outline|overview|digest|brief|translat)))"
    rf"[`'\"]?({_FILE_NAME})(?!/)"
)
_BEFORE_A_SOURCE = re.compile(r"(?i)\b(?:is|are|such|found|given|kept|listed|stored|attached) (?:in|as)\b")
_NEGATED = re.compile(r"(?i)\b(?:not|never|no|unable|failed)\b|n['’]t")
_CHANGES = (Effect.WRITE, *OUTWARD)
MAX_CAVEATS = 10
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
    changes = [action for action in actions if action.effect in _CHANGES or action.changed_paths]
    for target in map(folder.clean, claim.files):
        last = next((a for a in reversed(changes) if a.target == target or target in a.changed_paths), None)
        if last and last.status != Action.Status.DONE and not last.changed_paths:
            return f"Your last change to {target} did not happen. {last.result[:300]}"
    if changes and changes[-1].status == Action.Status.FAILED and not changes[-1].changed_paths:
        return f"Your last change ({changes[-1].title}) failed. {changes[-1].result[:300]}"
    return None


def caveats(actions: Sequence[Action]) -> list[str]:
    """What a goal that ends well went without. Code can't tell whether it found another way, so a person is told."""
    wanting: list[Action] = []
    for action in actions:
        if action.status == Action.Status.DONE:
            wanting = [earlier for earlier in wanting if not _makes_up_for(action, earlier)]
        elif _lack(action):
            wanting.append(action)
    lines = dict.fromkeys(f"{_lack(action)}: {action.title.rstrip('.')}." for action in wanting)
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


def never_made(mission_text: str, folder: Folder) -> list[str]:
    """The files that a mission's text asks for in so many words, and that are not there."""
    text = _BEFORE_A_SOURCE.sub("", mission_text[:5000])
    asked = dict.fromkeys([*_files_in(text, _ASKS_FOR), *_files_in(text, _ASKS_TO_TURN)])
    return [path for path in islice(asked, 10) if not _is_anywhere(folder, path)]


def _files_in(text: str, pattern: re.Pattern[str]) -> list[str]:
    return [
        match[1].removeprefix("./").removeprefix("/workspace/")
        for sentence in re.split(r"[.;!?]\s|\n", text[:5000])
        if not _NEGATED.search(sentence)
        for match in pattern.finditer(sentence)
    ]


def _is_anywhere(folder: Folder, name: str) -> bool:
    return folder.status(name) is not None or any(e.path.endswith(f"/{name}") for e in islice(folder.walk(), 50_000))
