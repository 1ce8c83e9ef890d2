from datetime import date

from ninja import Query, Router, Status
from pydantic import BaseModel

from foundation.paging import Page, PageQuery, page_of
from journal.schemas import EventOut
from journal.search import JournalQuery, find
from nightshift.report import archive, settling
from nightshift.report.archive import ReportSettings
from nightshift.report.narrative import report_for
from nightshift.report.schemas import Report, Summary, WindowQuery
from nightshift.report.summary import summarize
from tenants.access import OPERATOR, OWNER, VIEWER, Request

router = Router(tags=["night shift"])


class ActivityQuery(WindowQuery, PageQuery):
    pass


class MorningQuery(PageQuery):
    cursor: date | None = None  # type: ignore[assignment]


class MorningOut(BaseModel):
    day: date
    title: str


@router.get("/night-shift", auth=VIEWER, response=Page[EventOut])
def list_activity(request: Request, query: Query[ActivityQuery]) -> Page[EventOut]:
    """The window's events, newest first."""
    since, until, _ = query.window()
    rows, cursor = find(JournalQuery(since=since, until=until, cursor=query.cursor, limit=query.limit))
    return Page(items=[EventOut.of(row) for row in rows], next=cursor)


@router.get("/night-shift/summary", auth=VIEWER, response=Summary)
def read_summary(request: Request, query: Query[WindowQuery]) -> Summary:
    return summarize(query.window())


@router.get("/night-shift/narrative", auth=VIEWER, response=Report)
def read_narrative(request: Request, query: Query[WindowQuery]) -> Report:
    """Waits for the model, unless it has told these facts before. A viewer gets that story or the template's."""
    return report_for(request.actor, query.window())


@router.post("/night-shift/dismissals", auth=OPERATOR, response={204: None})
def dismiss(request: Request, body: settling.Dismissal) -> Status[None]:
    """Takes an item off `needs_attention`. It stays among the facts."""
    settling.dismiss(request.actor, body)
    return Status(204, None)


@router.get("/night-shift/mornings", auth=VIEWER, response=Page[MorningOut])
def list_mornings(request: Request, query: Query[MorningQuery]) -> Page[MorningOut]:
    rows, cursor = page_of(archive.mornings(), query, "-day")
    return Page(items=[MorningOut(day=row.day, title=row.title) for row in rows], next=cursor)


@router.get("/night-shift/mornings/{day}", auth=VIEWER, response=Report)
def read_morning(request: Request, day: date) -> Report:
    return archive.report_of(day)


@router.get("/night-shift/settings", auth=VIEWER, response=ReportSettings)
def read_report_settings(request: Request) -> ReportSettings:
    return archive.read_settings()


@router.put("/night-shift/settings", auth=OWNER, response=ReportSettings)
def put_report_settings(request: Request, body: ReportSettings) -> ReportSettings:
    archive.change_settings(request.actor, body)
    return body
