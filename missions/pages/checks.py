"""The launch form's checks: one field for a command that must pass, and a row for each further hook."""

import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from foundation.forms import Form

UNTIL = "until"
WHEN = [("mission", "Before the mission ends"), ("goal", "After each goal")]
# Each kind's fields, with their labels and controls.
KINDS = {
    "command": [("command", "This command must pass", "text")],
    "file": [("path", "This file must exist", "text"), ("contains", "And hold this text (optional)", "text")],
    "rubric": [("criteria", "A model judges the work by this", "textarea")],
}
_KIND_FIELD = re.compile(r"(check-\w{1,16})-kind")


def new_row(kind: str) -> dict[str, str]:
    return {f"check-{secrets.token_hex(4)}-kind": kind}


def as_values(hooks: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for place, hook in enumerate(hooks):
        if place == 0 and hook["kind"] == "command" and hook["when"] == "mission":
            values[UNTIL] = hook["command"]
        else:
            values |= {f"check-{place}-{name}": value for name, value in hook.items()}
    return values


def _rows(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(row[1], kind) for name, kind in values.items() if (row := _KIND_FIELD.fullmatch(name)) and kind in KINDS]


def rows_of(form: Form) -> list[dict[str, Any]]:
    return [
        {"id": row, "kind": kind, "fields": [(f"{row}-{name}", *rest) for name, *rest in KINDS[kind]], "when": WHEN}
        for row, kind in _rows(form.values)
    ]


def typed_hooks(form: Form) -> dict[str, dict[str, str]]:
    """The hooks that were filled in, by their row."""
    hooks = {UNTIL: {"kind": "command", "command": form.typed[UNTIL]}} if form.typed.get(UNTIL, "").strip() else {}
    for row, kind in _rows(form.typed):
        given = {name: text for name, *_ in KINDS[kind] if (text := form.typed.get(f"{row}-{name}", "").strip())}
        if given:
            hooks[row] = given | {"kind": kind, "when": form.typed.get(f"{row}-when", "mission")}
    return hooks


def point_at_rows(form: Form) -> None:
    """Move each error from its place in the schema to the field that it was typed in."""
    hooks = typed_hooks(form)
    for at in [at for at in form.errors if at.startswith("verification_hooks")]:
        _, *inside = at.split(".")
        if inside or len(hooks) == 1:
            row = list(hooks)[int(inside[0]) if inside else 0]
            name = inside[-1] if inside else KINDS[hooks[row]["kind"]][0][0]
            form.errors[UNTIL if row == UNTIL else f"{row}-{name}"] = form.errors.pop(at)
