"""Finding events by words, mission, kind and time. A page costs the same wherever it is."""

import re
from datetime import date, datetime, time
from typing import Annotated
from zoneinfo import ZoneInfo

from django.db import connection
from django.db.models import Max, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.urls import reverse
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from foundation.errors import Invalid
from foundation.paging import PageQuery
from foundation.values import Storable
from journal import fulltext
from journal.models import Event
from tenants.scoping import current_tenant

MAX_WORDS = 32


def _read_moment(value: object, time_of_day: time) -> object:
    if not isinstance(value, str):
        return value
    # The + of an offset arrives as a space when it is typed into a URL.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", value.strip()).upper()
    try:
        return (
            datetime.combine(date.fromisoformat(text), time_of_day) if len(text) <= 10 else datetime.fromisoformat(text)
        )
    except ValueError:
        raise ValueError("Give a date such as 2027-01-31, or a time such as 2027-01-31T22:00.") from None


def _in_tenants_zone(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 9000:
        raise ValueError("The year must be between 1970 and 9000.")
    # A fixed offset, as arithmetic in a named zone goes by the wall clock.
    aware = moment if moment.tzinfo else moment.replace(tzinfo=current_tenant().zone)
    return aware.astimezone(ZoneInfo("UTC"))


Since = Annotated[
    datetime, BeforeValidator(lambda value: _read_moment(value, time.min)), AfterValidator(_in_tenants_zone)
]
Until = Annotated[
    datetime, BeforeValidator(lambda value: _read_moment(value, time.max)), AfterValidator(_in_tenants_zone)
]
Name = Annotated[str, Field(max_length=100), Storable, AfterValidator(lambda value: value.strip().lower())]


class Filters(BaseModel):
    q: Annotated[str, Field(max_length=500), Storable] = Field("", description='All of: words, "a phrase", a prefix*.')
    mission_id: Name = ""
    kind: Name = Field("", description="Such as goal.failed.")
    since: Since | None = Field(None, description="A date or a time. With no offset, in the tenant's time zone.")
    until: Until | None = Field(None, description="A date includes that whole day.")


class JournalQuery(Filters, PageQuery):
    pass


def find(query: JournalQuery) -> tuple[list[Event], str | None]:
    """One page, newest first, and the cursor of the next."""
    last = None
    if query.cursor:
        is_id = re.fullmatch(r"[0-9]{1,18}", query.cursor)
        last = Event.objects.filter(pk=query.cursor).only("at", "seq").first() if is_id else None
        if last is None:
            raise Invalid("cursor: Use the `next` of an earlier page.", field="cursor")
    found = list(ordered(query, last, newest_first=True)[: query.limit + 1])
    return found[: query.limit], str(found[query.limit - 1].pk) if len(found) > query.limit else None


def ordered(filters: Filters, last: Event | None, *, newest_first: bool) -> QuerySet[Event]:
    """The events that come after `last`, in the order of the index that finds them."""
    if filters.since and filters.until and filters.since > filters.until:
        raise Invalid("The start must not be after the end.", field="since")
    given = {"mission_id": filters.mission_id, "kind": filters.kind, "at__gte": filters.since, "at__lte": filters.until}
    sign, beyond = ("-", "lt") if newest_first else ("", "gt")
    by_time = not (filters.q.strip() or filters.mission_id)
    if last and by_time:  # in place of that bound, as SQLite would seek by only one of two
        end = filters.until if newest_first else filters.since
        given[f"at__{beyond}e"] = (min if newest_first else max)(last.at, end or last.at)
    events = Event.objects.filter(**{lookup: value for lookup, value in given.items() if value})
    if by_time:
        if last:
            events = events.filter(~Q(at=last.at) | Q(**{f"pk__{beyond}": last.pk}))
        return events.order_by(f"{sign}at", f"{sign}pk")
    if not filters.q.strip():
        return (events.filter(**{f"seq__{beyond}": last.seq or 0}) if last else events).order_by(f"{sign}seq")

    wanted = fulltext.phrases(filters.q)
    if not 0 < sum(len(phrase.words) for phrase in wanted) <= MAX_WORDS:
        raise Invalid(f"Search for 1 to {MAX_WORDS} words. Punctuation is not searched.", field="q")
    found, column = fulltext.matching(events, wanted)
    if filters.mission_id:  # spares the index of words all that came before and after the mission
        ids = Event.objects.filter(mission_id=filters.mission_id).order_by("seq").values_list("pk", flat=True)
        found = found.extra(where=[f"{column} BETWEEN %s AND %s"], params=[ids.first() or 0, ids.last() or 0])
    elif any(given.values()) and any(phrase.is_indexed for phrase in wanted):
        if narrowed := fulltext.among_few(found, events, scattered=bool(filters.kind)):
            found, column = narrowed
        elif filters.until and newest_first and not last and fulltext.is_common_after(filters.until, wanted):
            # Ids only roughly follow time, so the greatest is not simply the latest event's.
            found = found.extra(where=[f"{column} <= %s"], params=[events.aggregate(last=Max("pk"))["last"]])
    if last:
        found = found.extra(where=[f"{column} {'<' if newest_first else '>'} %s"], params=[last.pk])
    return found.order_by(RawSQL(column, ()).desc() if newest_first else RawSQL(column, ()).asc())


def kinds() -> list[str]:
    """The kinds that this tenant has. It hops along the index, where DISTINCT would read all of it."""
    least = "SELECT min(kind) FROM journal_event WHERE tenant_id = %s"
    hops = (
        f"WITH RECURSIVE seen(name) AS ({least} UNION ALL SELECT ({least} AND kind > name) FROM seen WHERE name > '')"
    )
    with connection.cursor() as cursor:
        cursor.execute(f"{hops} SELECT name FROM seen WHERE name > ''", [current_tenant().pk] * 2)
        return [name for (name,) in cursor.fetchall()]


def permalink(event: Event) -> str:
    return (
        reverse("mission-event", args=[event.mission_id, event.seq])
        if event.seq
        else reverse("journal-event", args=[event.pk])
    )
