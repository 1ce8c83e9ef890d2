"""The statements that every turn and every mission make, with their SQL built once and not on each call.

Building a query costs the ORM about twenty times what running it costs SQLite. Use these where a profile shows that,
and the plain ORM everywhere else. Each is bound to the tenant in scope.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache, wraps
from types import NoneType
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, CharField, Expression, Field, IntegerField, QuerySet, TextField
from django.db.models.query import FlatValuesListIterable, ModelIterable, get_related_populators  # type: ignore[attr-defined]
from django_scopes import scope

from tenants.models import TenantRow
from tenants.scoping import current_tenant

Arguments = TypeVarTuple("Arguments")
RowT = TypeVar("RowT")
Names = tuple[str, ...]

_TENANT = -1
_STORED_AS_IS = ((CharField, str), (TextField, str), (BooleanField, bool), (IntegerField, int))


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
    whatever changes, such as the time, has to be an argument. None equals nothing, as in SQL.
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
        return [read(row, database) for row in _execute(database, sql, filled).rows]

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


def insert(row: TenantRow) -> dict[str, Any]:
    """Returns what it stored, by field."""
    row.claim_for_tenant()
    database, model = connections[DEFAULT_DB_ALIAS], type(row)
    sql, names = _insert_sql(model)
    now = vars(row)
    values = {name: now[name] for name in names}
    done = _execute(database, sql, _for_database(model, values, database))
    if model._meta.auto_field:
        row.pk = done.rows[0][0] if done.rows else done.last_row_id
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return values


def update(row: TenantRow, values: Mapping[str, Any], **where: Any) -> bool:
    """Set these columns of the stored row, if it also matches `where`. Says whether it did."""
    row.claim_for_tenant()
    database, model = connections[DEFAULT_DB_ALIAS], type(row)
    where |= {"id": row.pk, "tenant_id": row.tenant_id}
    params = _for_database(model, values, database) + _for_database(model, where, database)
    return bool(_execute(database, _update_sql(model, tuple(values), tuple(where)), params).changed)


class _Done(NamedTuple):
    rows: list[Any]
    changed: int
    last_row_id: int | None  # on SQLite


def _execute(database: BaseDatabaseWrapper, sql: str, params: list[Any]) -> _Done:
    """Django's cursor costs as much again as SQLite's work, so it is only used where it has something to do."""
    if (
        database.vendor != "sqlite"
        or database.connection is None
        or database.queries_logged
        or database.execute_wrappers
    ):
        with database.cursor() as cursor:
            cursor.execute(sql, params)
            return _Done(
                cursor.fetchall() if cursor.description else [], cursor.rowcount, getattr(cursor, "lastrowid", None)
            )
    database.validate_no_broken_transaction()
    with database.wrap_database_errors:
        found = database.connection.execute(_with_question_marks(sql), params)
        return _Done(found.fetchall(), found.rowcount, found.lastrowid)


@cache
def _with_question_marks(sql: str) -> str:
    return sql % (("?",) * sql.replace("%%", "").count("%s"))


def _for_database(model: type[TenantRow], values: Mapping[str, Any], database: BaseDatabaseWrapper) -> list[Any]:
    columns = _fields(model)
    return [
        value if type(value) in columns[name].as_is else _converted(columns[name].field, value, database)
        for name, value in values.items()
    ]


def _converted(field: "Field[Any, Any]", value: Any, database: BaseDatabaseWrapper) -> Any:
    if type(value) is datetime:
        return database.ops.adapt_datetimefield_value(value)
    return field.get_db_prep_save(value, database)


class _Column(NamedTuple):
    field: "Field[Any, Any]"
    as_is: set[type]  # the types of value that the field would hand on unchanged


@cache
def _fields(model: type[TenantRow]) -> dict[str, _Column]:
    def as_is(field: Any) -> set[type]:
        holder = field.target_field if field.is_relation else field
        return {NoneType, *(plain for kind, plain in _STORED_AS_IS if isinstance(holder, kind))}

    return {field.attname: _Column(field, as_is(field)) for field in model._meta.concrete_fields}


def _each(model: type[TenantRow], names: Sequence[str], suffix: str = "", joiner: str = ", ") -> str:
    return joiner.join(f'"{_fields(model)[name].field.column}"{suffix}' for name in names)


@cache
def _insert_sql(model: type[TenantRow]) -> tuple[str, list[str]]:
    names = [name for name, column in _fields(model).items() if column.field is not model._meta.auto_field]
    columns, marks = _each(model, names), ", ".join(["%s"] * len(names))
    returning = ' RETURNING "id"' if model._meta.auto_field and connections[DEFAULT_DB_ALIAS].vendor != "sqlite" else ""
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({marks}){returning}', names


@cache
def _update_sql(model: type[TenantRow], names: Names, where: Names) -> str:
    assignments, conditions = _each(model, names, " = %s"), _each(model, where, " = %s", " AND ")
    return f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE {conditions}'
