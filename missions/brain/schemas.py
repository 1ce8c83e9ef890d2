"""JSON schemas, as servers can take them."""

from typing import Any

from missions.brain.loose import items, listed, mapping, text_of

_PLAIN_KEYWORDS = ("type", "description", "properties", "required", "items", "anyOf", "enum")
_NOT_AT_THE_TOP = {"oneOf", "anyOf", "allOf", "not", "enum", "const", "if", "then", "else", "$ref"}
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


def as_one_object(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAI and Anthropic refuse a whole request if one tool's schema has a choice or a condition at its top.

    This offers the properties of every branch, and tells in words which go together. A call is still checked
    against the tool's own schema.
    """
    if schema.keys().isdisjoint(_NOT_AT_THE_TOP):
        return schema
    return _merged(without_references(schema))


def _merged(schema: dict[str, Any]) -> dict[str, Any]:
    offers = [mapping(schema.get("properties"))]
    required, words = _names(schema.get("required")), [text_of(schema.get("description"))]
    for branch in map(_merged, items(schema.get("allOf"))):
        offers.append(branch["properties"])
        required += branch["required"]
        words.append(branch.get("description", ""))
    for keyword in ("oneOf", "anyOf"):
        if branches := list(map(_merged, items(schema.get(keyword)))):
            offers += [branch["properties"] for branch in branches]
            required += [name for name in branches[0]["required"] if all(name in each["required"] for each in branches)]
            words.append(f"Give the arguments of one of these: {'; '.join(map(_in_words, branches))}.")
    choices: dict[str, list[Any]] = {}
    for name, offer in (pair for properties in offers for pair in properties.items()):
        if offer not in choices.setdefault(name, []):
            choices[name].append(offer)
    merged = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP} | {
        "type": "object",
        "properties": {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in choices.items()},
        "required": list(dict.fromkeys(required)),
    }
    return merged | {"description": " ".join(filter(None, words))} if any(words) else merged


def _names(value: Any) -> list[str]:
    return [name for name in listed(value) if isinstance(name, str)]


def _in_words(branch: dict[str, Any]) -> str:
    def named(name: str) -> str:
        own = mapping(branch["properties"].get(name))
        fixed = [own["const"]] if "const" in own else listed(own.get("enum"))
        return f"{name}={fixed[0]}" if len(fixed) == 1 else name if name in branch["required"] else f"{name}?"

    return f"({', '.join(map(named, dict.fromkeys([*branch['properties'], *branch['required']])))})"


def is_closed(node: Any) -> bool:
    """Whether every object in a schema names all its properties, as a provider that enforces it strictly demands."""
    if isinstance(node, list):
        return all(map(is_closed, node))
    if not isinstance(node, dict):
        return True
    is_open = node.get("type") == "object" and node.get("additionalProperties") is not False
    return not is_open and all(map(is_closed, node.values()))


def without_top_choice(schema: dict[str, Any]) -> dict[str, Any]:
    """In the schema of a reply, a choice at the top only narrows. Local servers enforce it, and providers refuse it."""
    return {key: value for key, value in schema.items() if key != "anyOf"}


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
