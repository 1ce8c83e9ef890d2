"""The launch form's standing rules: a row of choices for each."""

import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from foundation.forms import Form
from missions.config import Grant
from missions.pages.rules import KINDS, tool_choices
from missions.pages.schema_fields import flattened

_FIELDS = ("kind", "tool", "target", "expires_in_hours", "after_outside_content")
_KIND_FIELD = re.compile(r"(rule-\w{1,16})-kind")


def new_row() -> dict[str, str]:
    return {f"rule-{secrets.token_hex(4)}-kind": "allow"}


def as_values(grants: Iterable[Grant]) -> dict[str, Any]:
    rows = (flattened(grant.model_dump()) for grant in grants)
    return {f"rule-{place}-{name}": row[name] for place, row in enumerate(rows) for name in _FIELDS}


def _rows(values: Mapping[str, Any]) -> list[str]:
    return [row[1] for name in values if (row := _KIND_FIELD.fullmatch(name))]


def rows_of(form: Form) -> list[dict[str, Any]]:
    rows = _rows(form.values)
    tools = dict(tool_choices()) if rows else {}
    # A tool that has gone stays on offer, so that its rule is refused by name and not dropped.
    chosen = {name: name for row in rows if (name := form.values.get(f"{row}-tool")) and name not in tools}
    return [{"id": row, "kinds": KINDS, "tools": (tools | chosen).items()} for row in rows]


def typed_rules(form: Form) -> dict[str, dict[str, str]]:
    """The rules that were filled in, by their row."""
    given = {
        row: {name: text for name in _FIELDS if (text := form.typed.get(f"{row}-{name}", "").strip())}
        for row in _rows(form.typed)
    }
    return {row: rule for row, rule in given.items() if rule.keys() & {"tool", "target"}}


def point_at_rows(form: Form) -> None:
    """Move each error from its place in the schema to the field that it was typed in."""
    rows = list(typed_rules(form))
    for at in list(form.errors):
        if found := re.fullmatch(r"rules\.(\d+)\.(\w+)", at):
            form.errors[f"{rows[int(found[1])]}-{found[2]}"] = form.errors.pop(at)
