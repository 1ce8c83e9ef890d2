"""Tells SQLite's planner which columns narrow a search. PostgreSQL finds that out by itself.

Left alone, SQLite takes any index's first column to leave ten rows. It would then walk all of a tenant's rows rather
than look up a few by another index. Fixed figures give the same plans at every size, where ANALYZE's would go stale.
"""

from collections import defaultdict

from django.db import connections, transaction

ROWS, ROWS_IN_PARTIAL_INDEX, ROWS_FOR_A_KEY = 1_000_000, 1000, 10
# Each of these has few values, so it leaves about a tenth of the rows.
_BROAD = {"tenant_id", "status", "state", "kind"}
_INDEXED_COLUMNS = """
    SELECT t.name, i.name, i."unique", i.partial, c.name
    FROM sqlite_master t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
    WHERE t.type = 'table' ORDER BY c.seqno
"""


def _figures(columns: list[str], unique: bool, partial: bool) -> str:
    """The rows of an index, and how many are left after each of its columns."""
    left = [ROWS_IN_PARTIAL_INDEX if partial else ROWS]
    for column in columns:
        left.append(max(left[-1] // 10 if column in _BROAD else min(left[-1] - 1, ROWS_FOR_A_KEY), 1))
    if unique:
        left[-1] = 1
    return " ".join(map(str, left))


def install(using: str, **_: object) -> None:
    """Runs after each migration."""
    if connections[using].vendor != "sqlite":
        return
    with transaction.atomic(using), connections[using].cursor() as cursor:
        indexes = defaultdict(list)
        for *index, column in cursor.execute(_INDEXED_COLUMNS).fetchall():
            indexes[tuple(index)].append(column)
        rows = [(table, name, _figures(columns, *kind)) for (table, name, *kind), columns in indexes.items()]
        cursor.execute("ANALYZE sqlite_master")  # makes the table of figures
        cursor.execute("DELETE FROM sqlite_stat1")
        cursor.executemany("INSERT INTO sqlite_stat1 VALUES (%s, %s, %s)", rows)
        cursor.execute("ANALYZE sqlite_master")  # reads it
