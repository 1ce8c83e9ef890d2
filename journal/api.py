from django.http import StreamingHttpResponse
from ninja import Query, Router

from foundation.paging import Page
from journal import excerpts, titles
from journal.export import ExportQuery, download
from journal.fulltext import phrases
from journal.schemas import FileOut, FoundOut
from journal.search import JournalQuery, find
from tenants.access import VIEWER, Request

router = Router(tags=["journal"])

_FILE = {"schema": {"type": "string"}}
_DOWNLOAD = {"responses": {200: {"description": "OK", "content": {"application/x-ndjson": _FILE, "text/csv": _FILE}}}}


@router.get("/journal", auth=VIEWER, response=Page[FoundOut])
def search_journal(request: Request, query: Query[JournalQuery]) -> Page[FoundOut]:
    """The events that match, newest first."""
    rows, cursor = find(query)
    named, files = titles.by_id(row.mission_id for row in rows), excerpts.files_of(rows, phrases(query.q))
    items = [FoundOut.of(row) for row in rows]
    for item in items:
        item.mission_title = named.get(item.mission_id or "")
        item.deliverables = [FileOut(path=path, excerpt=excerpt) for path, excerpt in files.get(item.id, ())]
    return Page(items=items, next=cursor)


@router.get("/journal/export", auth=VIEWER, openapi_extra=_DOWNLOAD)
def export_journal(request: Request, query: Query[ExportQuery]) -> StreamingHttpResponse:
    """All the events that match, oldest first, as JSON Lines or CSV."""
    return download(query)
