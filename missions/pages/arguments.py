"""An action's arguments as form fields: one for each value, however it is nested."""

import copy
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from foundation.errors import Invalid
from foundation.values import plain_number

MAX_FIELDS = 200
LONGEST_LINE = 80


@dataclass(frozen=True)
class Argument:
    name: str
    path: tuple[str | int, ...]
    value: Any

    @property
    def label(self) -> str:
        return " › ".join(str(key + 1) if isinstance(key, int) else key for key in self.path)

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
        return (
            "textarea" if "\n" in self.text or len(self.text) > LONGEST_LINE or self.path[-1] == "content" else "text"
        )

    def read(self, typed: str) -> Any:
        if isinstance(self.value, bool):
            return typed == "true"
        if not isinstance(self.value, int | float):
            return typed.replace("\n", "\r\n") if "\r\n" in (self.value or "") else typed
        try:
            plain = str(plain_number(typed))
            return int(plain) if plain.lstrip("-").isdecimal() else float(plain)
        except ValueError:
            raise Invalid("Write a number, such as 12 or 0.5.", field=self.name) from None


def fields_of(arguments: dict[str, Any]) -> list[Argument]:
    leaves = islice(_leaves(arguments, ()), MAX_FIELDS)
    return [Argument(f"argument-{place}", path, value) for place, (path, value) in enumerate(leaves)]


def _leaves(value: Any, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def edited(arguments: dict[str, Any], typed: Mapping[str, str]) -> dict[str, Any]:
    """A value that was left alone stays exactly as it was."""
    result = copy.deepcopy(arguments)
    for field in fields_of(arguments):
        if typed.get(field.name, field.text) != field.text:
            holder: Any = result
            for key in field.path[:-1]:
                holder = holder[key]
            holder[field.path[-1]] = field.read(typed[field.name])
    return result
