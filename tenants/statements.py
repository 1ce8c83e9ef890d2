"""The insert and the update that every turn makes, with their SQL built once and not on each call.

Having the ORM build a turn's statements took a third of its CPU time. Each is bound to the tenant in scope.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from types import NoneType
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, CharField, Field, IntegerField, TextField

from tenants.models import TenantRow

Names = tuple[str, ...]

_STORED_AS_IS = ((CharField, str), (TextField, str), (BooleanField, bool), (IntegerField, int))


def insert(row: TenantRow) -> dict[str, Any]:
    """Returns what it stored, by field."""
    row.claim_for_tenant()
    database, model = connections[DEFAULT_DB_ALIAS], type(row)
    sql, names = _insert_sql(model)
    now = vars(row)
    values = {name: now[name] for name in names}
    done = execute(database, sql, _for_database(model, values, database))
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
    return bool(execute(database, _update_sql(model, tuple(values), tuple(where)), params).changed)


class Done(NamedTuple):
    rows: list[Any]
    changed: int
    last_row_id: int | None  # on SQLite


def execute(database: BaseDatabaseWrapper, sql: str, params: list[Any]) -> Done:
    """Django's cursor costs as much again as SQLite's work, so it is only used where it has something to do."""
    watched = database.queries_logged or database.execute_wrappers
    if watched or database.vendor != "sqlite" or database.connection is None:
        with database.cursor() as cursor:
            cursor.execute(sql, params)
            rows = cursor.fetchall() if cursor.description else []
            return Done(rows, cursor.rowcount, getattr(cursor, "lastrowid", None))
    database.validate_no_broken_transaction()
    with database.wrap_database_errors:
        found = database.connection.execute(_with_question_marks(sql), params)
        return Done(found.fetchall(), found.rowcount, found.lastrowid)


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
