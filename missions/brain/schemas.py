"""JSON schemas, as servers can take them."""

from typing import Any

from missions.brain.loose import listed, mapping

_PLAIN_KEYWORDS = ("type", "description", "properties", "required", "items", "anyOf", "enum")
_MOST_REFERENCES = 200
_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems")
_LARGEST_BOUND = 1000


def object_of(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def without_references(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema that can stand inside another. Where it refers to itself, anything is allowed."""
    definitions = {
        f"#/{key}/{name}": found for key in ("$defs", "definitions") for name, found in mapping(schema.get(key)).items()
    }
    references_left = _MOST_REFERENCES

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        nonlocal references_left
        if isinstance(node, list):
            return [expand(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(name := node.get("$ref"), str):
            references_left -= 1
            found = definitions.get(name) if name not in inside and references_left >= 0 else None
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return expand(found | rest if isinstance(found, dict) else rest, (*inside, name))
        return {key: expand(value, inside) for key, value in node.items()}

    return {key: expand(value, ()) for key, value in schema.items() if key not in ("$defs", "definitions")}


def without_large_bounds(node: Any) -> Any:
    """llama.cpp spells a bound out in its grammar. Past 2,000 it gives up, and silently enforces nothing at all."""
    if isinstance(node, list):
        return [without_large_bounds(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: without_large_bounds(value)
        for key, value in node.items()
        if not (key in _BOUNDS and isinstance(value, int) and value > _LARGEST_BOUND)
    }


def plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Only the keywords that every server takes. Replies are checked against the whole schema all the same."""
    return _plain(without_references(schema))


def _plain(node: Any) -> dict[str, Any]:
    if not isinstance(node, dict):
        return {}
    kept = {key: node[key] for key in _PLAIN_KEYWORDS if key in node}
    if "const" in node:
        kept["enum"] = [node["const"]]
    if not all(isinstance(value, str) for value in listed(kept.get("enum"))):
        del kept["enum"]
    if isinstance(kept.get("type"), list):
        kept["type"] = next((name for name in kept["type"] if name != "null"), "string")
    if isinstance(kept.get("properties"), dict):
        kept["properties"] = {name: _plain(each) for name, each in kept["properties"].items()}
    if "items" in kept:
        kept["items"] = _plain(kept["items"])
    choices = [each for each in map(_plain, listed(kept.pop("anyOf", node.get("oneOf")))) if each.get("type") != "null"]
    if len(choices) == 1:
        return choices[0] | kept
    return kept | {"anyOf": choices} if choices else kept
