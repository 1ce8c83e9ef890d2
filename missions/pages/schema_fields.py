"""Form fields made from a pydantic schema, so that a new setting shows up by itself."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

SWITCH = ":on"


@dataclass(frozen=True)
class SchemaField:
    name: str
    label: str
    help: str
    control: str = "text"
    choices: list[tuple[str, str]] | None = None


def fields_of(schema: type[BaseModel], labels: Mapping[str, str], skip: Collection[str]) -> list[SchemaField]:
    described = schema.model_json_schema()
    return [
        field
        for name, spec in described["properties"].items()
        if name not in skip
        for field in _fields(name, spec, described.get("$defs", {}), labels)
    ]


def _fields(name: str, spec: Any, definitions: Any, labels: Mapping[str, str]) -> Iterator[SchemaField]:
    options = [definitions.get(each.get("$ref", "").rpartition("/")[2], each) for each in spec.get("anyOf", [spec])]
    kind, about = options[0], spec.get("description", "").replace("False:", "Off:")
    label = labels.get(name) or name.rpartition(".")[2].replace("_", " ").capitalize()
    if "properties" in kind:
        if any(option.get("const") is False for option in options):
            yield SchemaField(name + SWITCH, label, about, "checkbox")
        for inner, inner_spec in kind["properties"].items():
            yield from _fields(f"{name}.{inner}", inner_spec, definitions, labels)
    elif "enum" in kind:
        unset = [("", "Automatic")] if {"type": "null"} in options else []
        choices = [(value, value.replace("_", " ").capitalize()) for value in kind["enum"]]
        yield SchemaField(name, label, about, choices=unset + choices)
    else:
        yield SchemaField(name, label, about, {"boolean": "checkbox", "array": "textarea"}.get(kind["type"], "text"))


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """A schema's dump, by the names of its form fields."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat[name + SWITCH] = value is not False
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": item for inner, item in value.items()}
        else:
            flat[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return flat


def switched_off(typed: Mapping[str, str]) -> dict[str, bool]:
    return {
        name.removesuffix(SWITCH): False for name, text in typed.items() if name.endswith(SWITCH) and text == "false"
    }
