"""Finding events by words, mission, kind and time. A page costs the same wherever it is."""

import re
from datetime import date, datetime, time
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from django.db import connection
from django.db.models import CharField, Max, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.urls import reverse
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from foundation.errors import Invalid
from foundation.paging import PageQuery
from foundation.values import Storable
from journal import fulltext, titles
from journal.models import Event
from tenants.scoping import current_tenant

MAX_WORDS = 32
FEW_MISSIONS = 200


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
    mission: Name = Field("", description="Words, or parts of words, of a mission's title.")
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
    found = events_after(query, last, query.limit + 1, newest_first=True)
    return found[: query.limit], str(found[query.limit - 1].pk) if len(found) > query.limit else None


def events_after(
    filters: Filters, last: Event | None, most: int, *, newest_first: bool, columns: tuple[str, ...] = ()
) -> list[Event]:
    """Those that match by their own words or by an entry's. With `columns`, they are named tuples of those."""

    def first_of(events: QuerySet[Event]) -> list[Any]:
        return list((events.values_list("pk", *columns, named=True) if columns else events)[:most])

    found = first_of(ordered(filters, last, newest_first=newest_first))
    if not filters.q.strip():
        return found
    beyond, within = ("lt", "gt") if newest_first else ("gt", "lt")
    among = {
        "mission_id": filters.mission_id,
        f"event__{beyond}": last and last.pk,
        f"event__{within}": len(found) == most and found[-1].pk,  # any further one belongs to a later page
    }
    wanted = fulltext.phrases(filters.q)
    entries = fulltext.matching_entries(wanted, **{lookup: value for lookup, value in among.items() if value})
    more = _filtered(_lookups(filters), filters.mission).filter(pk__in=entries.values("event"))
    both = {event.pk: event for event in found + first_of(more.order_by("-pk" if newest_first else "pk"))}
    return [both[pk] for pk in sorted(both, reverse=newest_first)[:most]]


def _lookups(filters: Filters) -> dict[str, Any]:
    return {"mission_id": filters.mission_id, "kind": filters.kind, "at__gte": filters.since, "at__lte": filters.until}


def _filtered(lookups: dict[str, Any], mission: str) -> QuerySet[Event]:
    events = Event.objects.filter(**{lookup: value for lookup, value in lookups.items() if value})
    if not mission:
        return events
    ids = titles.matching(mission).values_list("mission_id", flat=True)
    if len(few := list(ids[: FEW_MISSIONS + 1])) <= FEW_MISSIONS:
        return events.filter(mission_id__in=few or ["none"])  # an empty list makes no SQL to narrow by
    # Past the index by mission, by which all their events would be read and sorted to give one page.
    return events.alias(of=RawSQL("journal_event.mission_id || ''", (), CharField())).filter(of__in=ids.order_by())


def ordered(filters: Filters, last: Event | None, *, newest_first: bool) -> QuerySet[Event]:
    """The events that match by their own words and come after `last`, in the order of the index that finds them."""
    if filters.since and filters.until and filters.since > filters.until:
        raise Invalid("The start must not be after the end.", field="since")
    given = _lookups(filters)
    sign, beyond = ("-", "lt") if newest_first else ("", "gt")
    by_time = not (filters.q.strip() or filters.mission_id)
    if last and by_time:  # in place of that bound, as SQLite would seek by only one of two
        end = filters.until if newest_first else filters.since
        given[f"at__{beyond}e"] = (min if newest_first else max)(last.at, end or last.at)
    events = _filtered(given, filters.mission)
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
    elif (filters.mission or any(given.values())) and any(phrase.is_indexed for phrase in wanted):
        if narrowed := fulltext.among_few(found, events, scattered=bool(filters.kind or filters.mission)):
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
