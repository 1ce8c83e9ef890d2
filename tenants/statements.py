"""The three statements that every turn makes, with their SQL built once and not on each call.

Having the ORM build them took over half of a turn's CPU time. Fields still convert their own values, and each
statement is bound to the tenant in scope. Use the ORM for everything else.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field

from tenants.models import TenantRow
from tenants.scoping import current_tenant

RowT = TypeVar("RowT", bound=TenantRow)
Names = tuple[str, ...]


def insert(row: TenantRow) -> None:
    row.claim_for_tenant()
    database = connections[DEFAULT_DB_ALIAS]
    sql, fields = _insert_sql(type(row))
    with database.cursor() as cursor:
        cursor.execute(sql, [field.get_db_prep_save(field.pre_save(row, True), database) for field in fields])
        row.pk = cursor.fetchall()[0][0]
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(row: TenantRow, values: Mapping[str, Any], **where: Any) -> bool:
    """Set these columns of the stored row, if it also matches `where`. Says whether it did."""
    row.claim_for_tenant()
    database, model = connections[DEFAULT_DB_ALIAS], type(row)
    where |= {"id": row.pk, "tenant_id": row.tenant_id}
    with database.cursor() as cursor:
        sql = _update_sql(model, tuple(values), tuple(where))
        cursor.execute(sql, _prepared(model, values, database) + _prepared(model, where, database))
        return bool(cursor.rowcount)


def select(model: type[RowT], *, lock: bool = False, **where: Any) -> list[RowT]:
    """The rows whose columns equal `where`, by id."""
    names = tuple(_fields(model))
    return [model.from_db(DEFAULT_DB_ALIAS, names, found) for found in values(model, names, lock=lock, **where)]


def values(model: type[TenantRow], names: Names, *, lock: bool = False, **where: Any) -> list[list[Any]]:
    database = connections[DEFAULT_DB_ALIAS]
    where["tenant_id"] = current_tenant().pk
    nulls = tuple(name for name, value in where.items() if value is None)
    where = {name: value for name, value in where.items() if value is not None}
    with database.cursor() as cursor:
        cursor.execute(_select_sql(model, names, tuple(where), nulls, lock), _prepared(model, where, database))
        rows = [list(row) for row in cursor.fetchall()]
    for place, convert, column in _converters(model, names):
        for row in rows:
            row[place] = convert(row[place], column, database)
    return rows


def _prepared(model: type[TenantRow], given: Mapping[str, Any], database: BaseDatabaseWrapper) -> list[Any]:
    fields = _fields(model)
    return [fields[name].get_db_prep_save(value, database) for name, value in given.items()]


@cache
def _fields(model: type[TenantRow]) -> "dict[str, Field[Any, Any]]":
    return {field.attname: field for field in model._meta.concrete_fields}


@cache
def _converters(model: type[TenantRow], names: Names) -> list[tuple[int, Callable[..., Any], Any]]:
    database = connections[DEFAULT_DB_ALIAS]
    columns = [_fields(model)[name].get_col(model._meta.db_table) for name in names]
    return [
        (place, convert, column)
        for place, column in enumerate(columns)
        for convert in database.ops.get_db_converters(column) + column.get_db_converters(database)
    ]


def _each(model: type[TenantRow], names: Sequence[str], suffix: str = "", joiner: str = ", ") -> str:
    return joiner.join(f'"{_fields(model)[name].column}"{suffix}' for name in names)


@cache
def _insert_sql(model: type[TenantRow]) -> "tuple[str, list[Field[Any, Any]]]":
    fields = {name: field for name, field in _fields(model).items() if field is not model._meta.auto_field}
    columns, marks = _each(model, list(fields)), ", ".join(["%s"] * len(fields))
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({marks}) RETURNING "id"', list(fields.values())


@cache
def _update_sql(model: type[TenantRow], names: Names, where: Names) -> str:
    assignments, conditions = _each(model, names, " = %s"), _each(model, where, " = %s", " AND ")
    return f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE {conditions}'


@cache
def _select_sql(model: type[TenantRow], names: Names, where: Names, nulls: Names, lock: bool) -> str:
    # On SQLite the transaction itself holds the one write lock.
    locking = " FOR NO KEY UPDATE" if lock and connections[DEFAULT_DB_ALIAS].features.has_select_for_update else ""
    conditions = " AND ".join(
        filter(None, [_each(model, where, " = %s", " AND "), _each(model, nulls, " IS NULL", " AND ")])
    )
    return f'SELECT {_each(model, names)} FROM "{model._meta.db_table}" WHERE {conditions} ORDER BY "id"{locking}'
