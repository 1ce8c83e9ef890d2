"""An action's arguments as form fields: one for each value, however it is nested, and two to change each list."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from foundation.errors import Invalid
from foundation.forms import lines
from foundation.values import in_words, plain_number

MAX_FIELDS = 400
LONGEST_LINE = 80
Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Argument:
    """One value."""

    path: Path
    value: Any
    name: str = ""
    help = ""

    @property
    def label(self) -> str:
        return _in_words(self.path)

    @property
    def text(self) -> str:
        """As a browser gives it back when it is left alone."""
        if isinstance(self.value, str):
            return self.value.replace("\r\n", "\n").replace("\r", "\n")
        return "" if self.value is None else json.dumps(self.value)

    @property
    def control(self) -> str:
        if isinstance(self.value, bool):
            return "checkbox"
        is_long = "\n" in self.text or len(self.text) > LONGEST_LINE or self.path[-1] == "content"
        return "textarea" if is_long else "text"

    def apply(self, holder: Any, typed: str) -> None:
        holder[self.path[-1]] = _like(self.value, typed, self.name)


class Removal(Argument):
    """Takes one item out of its list."""

    text, control = "false", "checkbox"

    @property
    def label(self) -> str:
        return f"Leave out {_in_words(self.path)}"

    def apply(self, holder: Any, typed: str) -> None:
        del holder[self.path[-1]]


class Addition(Argument):
    """Puts more items at the end of a list, each of the kind that its last one is."""

    text, control = "", "textarea"

    @property
    def label(self) -> str:
        return f"Add to {_in_words(self.path)}"

    @property
    def help(self) -> str:  # type: ignore[override]
        is_nested = self.value and isinstance(self.value[-1], dict | list)
        return (
            f"One a line, such as {json.dumps(self.value[-1], ensure_ascii=False)[:200]}"
            if is_nested
            else "One a line."
        )

    def apply(self, holder: Any, typed: str) -> None:
        last = self.value[-1] if self.value else None
        holder[self.path[-1]] += [_like(last, line, self.name) for line in lines(typed)]


def _in_words(path: Path) -> str:
    return " › ".join([in_words(str(path[0])), *(str(key + 1) if isinstance(key, int) else key for key in path[1:])])


def _like(was: Any, typed: str, field: str) -> Any:
    """What was typed, as the kind of value that it replaces. In place of null it is JSON if it can be, else text."""
    if isinstance(was, str):
        return typed.replace("\n", "\r\n") if "\r\n" in was else typed
    if typed.strip() in ("", "null"):
        return None
    if type(was) in (int, float):
        with suppress(ValueError):
            plain = str(plain_number(typed.replace("$", "")))
            return int(plain) if plain.lstrip("-").isdecimal() else float(plain)
        raise Invalid("Write a number, such as 12 or 0.5.", field=field)
    try:
        return json.loads(typed)
    except (ValueError, RecursionError):
        if was is None:
            return typed
        raise Invalid("Write each item as the others are written, on a line of its own.", field=field) from None


def fields_of(arguments: dict[str, Any]) -> list[Argument]:
    found = islice(_fields(arguments, ()), MAX_FIELDS)
    return [kind(path, value, f"argument-{place}") for place, (kind, path, value) in enumerate(found)]


def _fields(value: Any, path: Path) -> Iterator[tuple[type[Argument], Path, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, (*path, key))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from _fields(item, (*path, place))
            yield Removal, (*path, place), item
        yield Addition, path, value
    else:
        yield Argument, path, value


def edited(arguments: dict[str, Any], typed: Mapping[str, str]) -> dict[str, Any] | None:
    """None if nothing was changed. A value that was left alone stays exactly as it was."""
    changed = [field for field in fields_of(arguments) if typed.get(field.name, field.text) != field.text]
    removals = [field for field in changed if isinstance(field, Removal)]
    result = json.loads(json.dumps(arguments))
    # Removals come last, and from the end, so that no path is moved before it is used.
    for field in [*(each for each in changed if each not in removals), *sorted(removals, key=_deepest_and_last)]:
        holder = result
        for key in field.path[:-1]:
            holder = holder[key]
        field.apply(holder, typed[field.name])
    return result if changed else None


def at_their_fields(arguments: dict[str, Any], errors: Mapping[str, str]) -> dict[str, str]:
    """A tool names each error by its value's path."""
    names = {".".join(map(str, field.path)): field.name for field in reversed(fields_of(arguments))}
    return {names.get(at, at): text for at, text in errors.items()}


def _deepest_and_last(removal: Argument) -> tuple[int, int]:
    return -len(removal.path), -int(removal.path[-1])
