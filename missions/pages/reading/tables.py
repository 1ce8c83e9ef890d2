"""As much of a table as a page can show."""

import csv
import io
from itertools import groupby, islice

ROWS_SHOWN, COLUMNS_SHOWN = 200, 50
CELLS_A_TABLE = 3000


def first_rows(text: str, most: int = ROWS_SHOWN, columns: int = COLUMNS_SHOWN) -> tuple[list[list[str]], bool]:
    """Of a CSV, and whether there is more. There are none if it is no CSV."""
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    try:
        rows = list(islice(filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)), most + 1))
    except csv.Error:
        return [], False
    return [row[:columns] for row in rows[:most]], len(rows) > most or any(len(row) > columns for row in rows)


def with_short_tables(markdown: str) -> str:
    """So that a workbook's long first sheet does not hide the others."""
    kept: list[str] = []
    for is_table, group in groupby(markdown.split("\n"), key=lambda line: line.startswith("|")):
        lines = list(group)
        most = 2 + min(ROWS_SHOWN, CELLS_A_TABLE // lines[0].count("|")) if is_table else len(lines)
        kept += lines[:most]
        if len(lines) > most:
            kept += ["", f"*Rows not shown here: {len(lines) - most:,}.*"]
    return "\n".join(kept)
