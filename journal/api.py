from django.http import StreamingHttpResponse
from ninja import Query, Router

from foundation.paging import Page
from journal.export import ExportQuery, download
from journal.schemas import EventOut
from journal.search import JournalQuery, find
from tenants.access import VIEWER, Request

router = Router(tags=["journal"])

_FILE = {"schema": {"type": "string"}}
_DOWNLOAD = {"responses": {200: {"description": "OK", "content": {"application/x-ndjson": _FILE, "text/csv": _FILE}}}}


@router.get("/journal", auth=VIEWER, response=Page[EventOut])
def search_journal(request: Request, query: Query[JournalQuery]) -> Page[EventOut]:
    """The events that match, newest first."""
    rows, cursor = find(query)
    return Page(items=[EventOut.of(row) for row in rows], next=cursor)


@router.get("/journal/export", auth=VIEWER, openapi_extra=_DOWNLOAD)
def export_journal(request: Request, query: Query[ExportQuery]) -> StreamingHttpResponse:
    """All the events that match, oldest first, as JSON Lines or CSV."""
    return download(query)
