"""Copies an SQLite database into PostgreSQL. Both must have had the same migrations."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.apps import apps
from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection
from django.db.models import Model

from foundation.errors import Conflict, Invalid
from missions.models import Mission
from tenants.models import Token


def require_unused() -> None:
    """What a mere start has made may go. Anything else could not be set aside, as a folder's data is."""
    tables = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for table in (model._meta.db_table for model in (User, Token, Mission)):
            if table in tables and cursor.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone():
                raise Conflict(
                    "The PostgreSQL database already has users, tokens or missions, so nothing was changed. "
                    "Create an empty one, and name that in DATABASE_URL."
                )


def copy_rows(file: Path) -> None:
    """Call inside a transaction. It replaces every row."""
    models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    with closing(sqlite3.connect(file)) as source, connection.cursor() as cursor:
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # files are moved before the commit
        for statement in connection.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        try:
            for model in models:
                _copy_table(source, model)
            connection.check_constraints()
        except (DataError, IntegrityError) as error:
            said = " ".join(str(error).split())[:500]
            raise Invalid(f"PostgreSQL refuses a row of the backup, so nothing was changed: {said}") from None
        # From where SQLite had got to, so that the id of a deleted row is not used again.
        last_ids = dict(source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"))
        for meta in (model._meta for model in models):
            if meta.auto_field and (last := last_ids.get(meta.db_table)):
                cursor.execute(
                    "SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [meta.db_table, meta.auto_field.column, last]
                )


def _copy_table(source: sqlite3.Connection, model: type[Model]) -> None:
    """Past the ORM, which would renew automatic times. COPY reads SQLite's forms of times, switches and JSON."""
    table = model._meta.db_table
    columns = ", ".join(f'"{field.column}"' for field in model._meta.local_concrete_fields)
    with (
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy(f'COPY "{table}" ({columns}) FROM STDIN') as copy,
    ):
        for row in source.execute(f'SELECT {columns} FROM "{table}"'):
            copy.write_row(row)
