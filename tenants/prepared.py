"""Queries that the ORM builds once, and not on each call.

Building a query costs the ORM many times what running it costs SQLite. Use this where a profile shows that, and the
plain ORM everywhere else.
"""

import inspect
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, wraps
from typing import Any, TypeVar, TypeVarTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, Field, QuerySet
from django.db.models.query import FlatValuesListIterable, ModelIterable, get_related_populators  # type: ignore[attr-defined]
from django_scopes import scope

from tenants.scoping import current_tenant
from tenants.statements import execute

Arguments = TypeVarTuple("Arguments")
RowT = TypeVar("RowT")

_TENANT = -1


class _Slot(Expression):
    """Stands for an argument while a query is built."""

    def __init__(self, place: int) -> None:
        super().__init__(output_field=Field())
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


def prepared(build: "Callable[[*Arguments], QuerySet[Any, RowT]]") -> Callable[[*Arguments], list[RowT]]:
    """Turns a function that builds a query into one that fetches its rows: models, tuples or flat values.

    The function runs only once, on stand-ins for its arguments. So it may only compare fields with them, and
    whatever changes, such as the time, has to be an argument. None equals nothing, as in SQL. A tenant's rows are
    those of the tenant in scope at each call.
    """

    @cache
    def compiled() -> tuple[str, Sequence[Any], Callable[[Sequence[Any], BaseDatabaseWrapper], RowT]]:
        slots: Any = map(_Slot, range(len(inspect.signature(build).parameters)))
        with scope(tenant=_Slot(_TENANT)):
            query = build(*slots)
        compiler = query.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, params = compiler.as_sql()
        return sql, params, _reader(query, compiler)

    @wraps(build)
    def fetch(*arguments: Any) -> list[RowT]:
        database = connections[DEFAULT_DB_ALIAS]
        sql, params, read = compiled()
        filled = [_fill(each, arguments, database) if type(each) is _Slot else each for each in params]
        return [read(row, database) for row in execute(database, sql, filled).rows]

    return fetch  # type: ignore[return-value]


def first(rows: Sequence[RowT]) -> RowT | None:
    return rows[0] if rows else None


def _fill(slot: _Slot, arguments: Sequence[Any], database: BaseDatabaseWrapper) -> Any:
    value = current_tenant().pk if slot.place == _TENANT else arguments[slot.place]
    return database.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value


def _reader(query: Any, compiler: Any) -> Callable[[Sequence[Any], BaseDatabaseWrapper], Any]:
    """Makes of a fetched row what the query itself would."""
    columns = [column for column, _, _ in compiler.select]
    converters = [
        (place, convert, column)
        for place, (functions, column) in compiler.get_converters(columns).items()
        for convert in functions
    ]

    def converted(row: Sequence[Any], database: BaseDatabaseWrapper) -> list[Any]:
        values = list(row)
        for place, convert, column in converters:
            values[place] = convert(values[place], column, database)
        return values

    if query._iterable_class is FlatValuesListIterable:
        return lambda row, database: converted(row, database)[0]
    if query._iterable_class is not ModelIterable:
        return lambda row, database: tuple(converted(row, database))
    names = [columns[place].target.attname for place in compiler.klass_info["select_fields"]]
    related = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)

    def model(row: Sequence[Any], database: BaseDatabaseWrapper) -> Any:
        values = converted(row, database)
        found = query.model.from_db(DEFAULT_DB_ALIAS, names, values[: len(names)])
        for relation in related:
            relation.populate(values, found)
        return found

    return model
