"""The journal as a download of any size, oldest first."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Annotated, Literal, cast

from django.http import StreamingHttpResponse
from django.utils import timezone

from foundation.db import return_connection
from foundation.values import Choice
from journal.models import Event
from journal.schemas import EventOut
from journal.search import Filters, ordered
from tenants.models import Tenant
from tenants.scoping import current_tenant, in_tenant

BATCH = 1000
COLUMNS = ("id", "at", "kind", "mission_id", "seq", "goal_id", "text", "data")
_JSON = json.JSONEncoder(ensure_ascii=False)
# A spreadsheet that splits at semicolons or tabs starts a cell after those too, and may ignore the quotes.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "\ufeff]{0,20}[=+\-@＝＋－＠])|^(?=\s+[=+\-@＝＋－＠])')


class ExportQuery(Filters):
    format: Annotated[Literal["jsonl", "csv"], Choice] = "jsonl"


def download(query: ExportQuery) -> StreamingHttpResponse:
    now = timezone.now()
    query = query.model_copy(update={"until": query.until or max(now, query.since or now)})  # or it might never end
    first = _batch(query, None)  # here, so that a bad query is refused before the answer begins
    batches = _batches(current_tenant(), query, first)
    body, kind = (_csv(batches), "text/csv") if query.format == "csv" else (_lines(batches), "application/x-ndjson")
    name = f"journal-{timezone.localdate()}.{query.format}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(body, content_type=f"{kind}; charset=utf-8", headers=headers)


def _batch(filters: Filters, last: Event | None) -> list[Event]:
    """Named tuples with an event's fields, as making models of them would take a quarter of the time."""
    rows = ordered(filters, last, newest_first=False).values_list("pk", *COLUMNS[1:], named=True)
    return cast(list[Event], list(rows[:BATCH]))


def _batches(tenant: Tenant, filters: Filters, events: list[Event]) -> Iterator[list[Event]]:
    """A body is read after the view has left its tenant. No scope and no connection is held while the client reads."""
    while events:
        return_connection()
        yield events
        with in_tenant(tenant):
            events = _batch(filters, events[-1]) if len(events) == BATCH else []


def _lines(batches: Iterator[list[Event]]) -> Iterator[str]:
    for events in batches:
        lines = "".join(f"{EventOut.of(event).model_dump_json()}\n" for event in events)
        # Some readers end a line at these too.
        yield lines.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def _csv(batches: Iterator[list[Event]]) -> Iterator[str]:
    yield f"\ufeff{','.join(COLUMNS)}\r\n"  # the mark tells Excel that it is UTF-8
    for events in batches:
        rows = io.StringIO()
        csv.writer(rows).writerows(
            (e.pk, e.at.isoformat(), e.kind, e.mission_id, e.seq, e.goal_id, inert(e.text), _json_cell(e))
            for e in events
        )
        yield rows.getvalue()


def inert(cell: str) -> str:
    """Text for a CSV file, in which no spreadsheet finds a formula."""
    return _FORMULA.sub("'", cell)


def _json_cell(event: Event) -> str:
    """It starts with a brace, and with its semicolons escaped no cell can start inside it."""
    return _JSON.encode(event.data).replace(";", "\\u003b")
