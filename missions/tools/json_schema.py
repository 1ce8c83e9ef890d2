"""Checking arguments against a schema that came from outside, which must not be able to hang a worker."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

MAX_REFERENCES = 10_000


def violations(schema: dict[str, Any], arguments: dict[str, Any]) -> list[str]:
    """The first few. A schema that can't be applied gives none, and leaves the verdict to its server."""
    import re2  # type: ignore[import-untyped]
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    followed = count()

    def pattern(validator: Any, wanted: str, value: Any, _: Any) -> Iterator[ValidationError]:
        options = re2.Options()
        options.log_errors = False
        if isinstance(value, str) and not re2.search(wanted, value, options):
            yield ValidationError(f"It does not match {wanted}")

    def reference(*given: Any) -> Any:
        if next(followed) > MAX_REFERENCES:
            raise RecursionError
        return base.VALIDATORS["$ref"](*given)

    try:
        base = validators.validator_for(schema, Draft202012Validator)
        keywords = {"pattern": pattern, "$ref": reference, "$dynamicRef": reference}
        # With an empty registry, a reference to another address is an error, and is never fetched.
        validator = validators.extend(base, keywords)(_tamed(schema), registry=Registry())  # type: ignore[no-untyped-call]
        errors = list(islice(validator.iter_errors(arguments), 5))
    except Exception:
        return []
    return [f"{'.'.join(map(str, error.path)) or 'arguments'}: {error.message[:300]}." for error in errors]


def _tamed(value: Any) -> Any:
    """Without the keywords that would bring Python's backtracking regular expressions back in."""
    if isinstance(value, list):
        return [_tamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    dropped = {"$schema", "$recursiveRef", "unevaluatedProperties"}
    if "patternProperties" in value:
        dropped |= {"patternProperties", "additionalProperties"}
    return {key: _tamed(item) for key, item in value.items() if key not in dropped}
