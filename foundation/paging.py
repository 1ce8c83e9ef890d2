"""Lists that cost the same on any page: a cursor is the key of the last row shown."""

from typing import Annotated, Any, Generic, TypeVar

from django.db.models import Model, Q, QuerySet
from pydantic import BaseModel, Field

from foundation.errors import Invalid, NotFound
from foundation.values import Storable, Typed

RowT = TypeVar("RowT", bound=Model)
ItemT = TypeVar("ItemT")


class PageQuery(BaseModel):
    cursor: Annotated[str, Field(max_length=100), Storable] | None = None
    limit: Annotated[int, Field(ge=1, le=1000), Typed] = 100


class Page(BaseModel, Generic[ItemT]):
    items: list[ItemT]
    next: str | None


def page_of(rows: QuerySet[RowT], query: PageQuery, order: str = "-pk") -> tuple[list[RowT], str | None]:
    key = order.removeprefix("-")
    if query.cursor:
        try:
            rows = rows.filter(**{f"{key}__{'gt' if key == order else 'lt'}": query.cursor})
        except ValueError:
            raise Invalid("cursor: Use the `next` of an earlier page.", field="cursor") from None
    found = list(rows.order_by(order)[: query.limit + 1])
    items = found[: query.limit]
    return items, str(getattr(items[-1], key)) if len(found) > query.limit else None


def latest_first(rows: QuerySet[RowT], time_field: str, before: Any, limit: int) -> tuple[list[RowT], Any]:
    """A page by a time that rows may share. `before` and the cursor that it returns are the id of a row."""
    if before:
        at = getattr(get_or_404(rows, pk=before), time_field)
        rows = rows.filter(Q(**{f"{time_field}__lt": at}) | Q(pk__lt=before), **{f"{time_field}__lte": at})
    found = list(rows.order_by(f"-{time_field}", "-pk")[: limit + 1])
    return found[:limit], found[limit - 1].pk if len(found) > limit else None


def get_or_404(rows: QuerySet[RowT], **lookup: Any) -> RowT:
    """One row in scope. Another tenant's looks the same as one that does not exist."""
    found = [] if any("\0" in str(value) for value in lookup.values()) else list(rows.filter(**lookup)[:1])
    if not found:
        raise NotFound(f"There is no such {rows.model._meta.verbose_name}.")
    return found[0]
