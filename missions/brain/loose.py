"""Reads values out of JSON that may hold anything."""

from typing import Any

_LARGEST_COUNT = 10**9


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[dict[str, Any]]:
    return [item for item in listed(value) if isinstance(item, dict)]


def text_of(value: Any) -> str:
    if isinstance(value, list):
        return "".join(text_of(part.get("text")) for part in items(value))
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return int(min(value, _LARGEST_COUNT)) if type(value) in (int, float) and value > 0 else 0


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
