"""The journal as a download of any size, oldest first."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Annotated, Literal

from django.http import StreamingHttpResponse
from django.utils import timezone

from foundation.db import return_connection
from foundation.values import Choice
from journal import titles
from journal.models import Event
from journal.schemas import EventOut
from journal.search import Filters, events_after
from tenants.models import Tenant
from tenants.scoping import current_tenant, in_tenant

BATCH = 1000
COLUMNS = ("id", "at", "kind", "mission_id", "seq", "goal_id", "text", "data")
ADDED_COLUMNS = ("mission_title", "local_time")
_JSON = json.JSONEncoder(ensure_ascii=False)
# A spreadsheet that splits at semicolons or tabs starts a cell after those too, and may ignore the quotes.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "\ufeff]{0,20}[=+\-@＝＋－＠])|^(?=\s+[=+\-@＝＋－＠])')


class ExportQuery(Filters):
    format: Annotated[Literal["jsonl", "csv"], Choice] = "jsonl"


def download(query: ExportQuery) -> StreamingHttpResponse:
    now = timezone.now()
    query = query.model_copy(update={"until": query.until or max(now, query.since or now)})  # or it might never end
    first = _batch(query, None)  # here, so that a bad query is refused before the answer begins
    tenant = current_tenant()
    batches = _batches(tenant, query, first)
    is_csv = query.format == "csv"
    body, kind = (_csv(tenant, batches), "text/csv") if is_csv else (_lines(batches), "application/x-ndjson")
    name = f"journal-{timezone.localdate()}.{query.format}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(body, content_type=f"{kind}; charset=utf-8", headers=headers)


def _batch(filters: Filters, last: Event | None) -> list[Event]:
    """Named tuples with an event's fields, as making models of them would take a quarter of the time."""
    return events_after(filters, last, BATCH, newest_first=False, columns=COLUMNS[1:])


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


def _csv(tenant: Tenant, batches: Iterator[list[Event]]) -> Iterator[str]:
    yield f"\ufeff{','.join(COLUMNS + ADDED_COLUMNS)}\r\n"  # the mark tells Excel that it is UTF-8
    zone = tenant.zone
    for events in batches:
        with in_tenant(tenant):
            named = {key: inert(title) for key, title in titles.by_id(e.mission_id for e in events).items()}
        return_connection()
        rows = io.StringIO()
        csv.writer(rows).writerows(
            (
                *(e.pk, e.at.isoformat(), e.kind, e.mission_id, e.seq, e.goal_id, inert(e.text), _json_cell(e)),
                named.get(e.mission_id, ""),
                e.at.astimezone(zone).isoformat(" ")[:19],  # with no offset, so that a spreadsheet reads it as a time
            )
            for e in events
        )
        yield rows.getvalue()


def inert(cell: str) -> str:
    """Text for a CSV file, in which no spreadsheet finds a formula."""
    return _FORMULA.sub("'", cell)


def _json_cell(event: Event) -> str:
    """It starts with a brace, and with its semicolons escaped no cell can start inside it."""
    return _JSON.encode(event.data).replace(";", "\\u003b")
