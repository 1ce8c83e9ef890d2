"""Holds a model's claim of "done" against the record."""

import re
from collections.abc import Sequence
from itertools import islice

from missions.models import Action
from missions.tools.registry import Claim, Effect
from missions.workspace.files import Folder

_FILE_NAME = r"[\w./-]+\.(?:md|txt|csv|tsv|json|ya?ml|toml|py|html|pdf|docx|xlsx|png|svg|patch|sh|sql)\b"
_SAYS_IT_MADE = re.compile(
    rf"(?i)\b(?:wrote|written|saved|created)\b(?:\s+[a-z]+){{0,4}}?\s+[`'\"]?(?<![\w./:-])({_FILE_NAME})(?!/)"
)
_NEGATED = re.compile(r"(?i)\b(?:not|never|no|unable|failed)\b|n['’]t")
_CHANGES = (Effect.WRITE, Effect.EXTERNAL, Effect.PAYMENT)


def contradiction(claim: Claim, actions: Sequence[Action], folder: Folder) -> str | None:
    """What in the record speaks against the claim. `actions` are the goal's own, oldest first."""
    for path in claim.files:
        if folder.status(path) is None:
            return f"You list the file {path}, but the workspace has none at that path."
    changes = [action for action in actions if action.effect in _CHANGES or action.changed_paths]
    named = {path.removeprefix("./") for path in claim.files} | set(_said_to_be_made(claim.summary))
    for target in named:
        last = next((a for a in reversed(changes) if a.target == target or target in a.changed_paths), None)
        if last and last.status != Action.Status.DONE and not last.changed_paths:
            return f"Your last change to {target} did not happen. {last.result[:300]}"
        if not folder.is_file(target) and not _is_in_a_subfolder(folder, target) and not last:
            return f"You say that you made {target}, but the workspace has no such file."
    if changes and changes[-1].status == Action.Status.FAILED and not changes[-1].changed_paths:
        return f"Your last change ({changes[-1].title}) failed. {changes[-1].result[:300]}"
    return None


def _said_to_be_made(summary: str) -> list[str]:
    return [
        match[1].removeprefix("./").removeprefix("/workspace/")
        for sentence in re.split(r"[.;!?]\s|\n", summary[:5000])
        if not _NEGATED.search(sentence)
        for match in _SAYS_IT_MADE.finditer(sentence)
    ]


def _is_in_a_subfolder(folder: Folder, name: str) -> bool:
    return folder.status(name) is not None or any(e.path.endswith(f"/{name}") for e in islice(folder.walk(), 50_000))
