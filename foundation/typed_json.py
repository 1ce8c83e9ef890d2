"""A JSON column whose value has a type in Python."""

from typing import Any, TypeVar, cast

from django.db import models
from pydantic import TypeAdapter

ValueT = TypeVar("ValueT")


class TypedJson(models.JSONField):
    def __init__(self, kind: Any = Any, **options: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(kind)
        super().__init__(**options)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        stored = super().from_db_value(value, expression, connection)
        return None if stored is None else self._adapter.validate_python(stored)

    def get_prep_value(self, value: Any) -> Any:
        return None if value is None else self._adapter.dump_python(value, mode="json")

    def deconstruct(self) -> Any:
        """To a migration it is a plain JSON column, so that no migration depends on today's types."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options

    def clone(self) -> Any:
        return models.JSONField(**self.deconstruct()[3])


def typed_json(kind: type[ValueT], **options: Any) -> "models.Field[ValueT, ValueT]":
    return cast("models.Field[ValueT, ValueT]", TypedJson(kind, **options))


def optional_json(kind: type[ValueT]) -> "models.Field[ValueT | None, ValueT | None]":
    return cast("models.Field[ValueT | None, ValueT | None]", TypedJson(kind, null=True))
