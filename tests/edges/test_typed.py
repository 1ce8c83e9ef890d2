"""Every number, amount, choice and switch of every input schema takes its value as people type it."""

from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, get_args, get_origin

from django.urls import get_resolver
from pydantic import TypeAdapter, ValidationError

from foundation.paging import PageQuery
from foundation.values import Input

# A card's version is copied from the card, and `all` is a flag in a URL. A hook's kind is read by the list of hooks.
NOT_TYPED = ("version", "all")
ARABIC_DIGITS = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")


def schemas(base):
    for each in base.__subclasses__():
        yield from (each, *schemas(each))


def kinds_in(annotation):
    if get_origin(annotation) in (None, Literal):
        return [annotation]
    if get_origin(annotation) in (list, dict, tuple):
        return []
    parts = get_args(annotation)
    return [kind for part in (parts[:1] if get_origin(annotation) is Annotated else parts) for kind in kinds_in(part)]


def spellings(kind):
    """Pairs of a clean value and another way to type it."""
    if kind is bool:
        return [(True, "Yes"), (True, " TRUE "), (False, "off ")]
    if kind is Decimal:
        return [(5, typed) for typed in ("$5", " 5,00 ", "５ USD")]
    if kind in (int, float):
        return [(n, typed) for n in (7, 2048) for typed in (f" {n} ", f"{n},00", str(n).translate(ARABIC_DIGITS))]
    choices = list(kind) if isinstance(kind, type) and issubclass(kind, Enum) else get_args(kind)
    return [(each, f" {each.upper().replace('_', '-')} ") for each in choices if isinstance(each, str)]


def before(schema, name, typed):
    return schema._trim_switches({name: typed})[name] if issubclass(schema, Input) else typed


def parsed(adapter, value):
    try:
        return adapter.validate_python(value)
    except ValidationError:
        return "refused"


def test_each_field_gives_the_same_result_for_a_typed_value_as_for_a_clean_one():
    assert get_resolver().url_patterns  # which imports every page and route
    tried, wrong = 0, {}
    for schema in {PageQuery, *schemas(PageQuery), *schemas(Input)}:
        if schema.__module__.startswith(("missions.tools", "tests")) or hasattr(schema, "effect"):
            continue  # a model fills these in
        for name, field in schema.model_fields.items():
            pairs = [pair for kind in kinds_in(field.annotation) for pair in spellings(kind)]
            if not pairs or name in NOT_TYPED or (name == "kind" and schema.__name__.endswith("Hook")):
                continue
            adapter = TypeAdapter(field.rebuild_annotation())
            tried += 1
            for clean, typed in pairs:
                if parsed(adapter, before(schema, name, typed)) != parsed(adapter, clean) != "refused":
                    wrong[f"{schema.__name__}.{name}"] = typed
    assert not wrong, str(wrong)
    assert tried > 50
