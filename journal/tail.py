"""Without Redis, another process's events reach this server only through the database."""

import asyncio
import logging
import time

from channels.db import database_sync_to_async
from django.db import DatabaseError
from django.db.models import Max, Q

from journal import live
from journal.models import Event
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

EVERY_SEC = 1
MAX_ROWS = 5000
MAX_GAPS = 500
GAP_KEPT_SEC = 30


class Tail:
    """Reads each new event once, and leaves out this process's own, or every page would refresh twice."""

    def __init__(self) -> None:
        with across_tenants():
            self.last: int = Event.objects.aggregate(last=Max("pk"))["last"] or 0
        # PostgreSQL can commit a lower id after a higher one, so skipped ids are looked for a little longer.
        self.gaps: dict[int, float] = {}

    def read(self) -> list[tuple[int, str, str]]:
        with across_tenants():
            new = Event.objects.filter(Q(pk__gt=self.last) | Q(pk__in=self.gaps)).order_by("pk")
            rows = list(new.values_list("pk", "tenant_id", "mission_id", "kind")[:MAX_ROWS])
        found, now = {row[0] for row in rows}, time.monotonic()
        last = max([self.last, *found])
        self.gaps |= dict.fromkeys(range(max(self.last + 1, last - MAX_ROWS), last), now + GAP_KEPT_SEC)
        missing = [(pk, until) for pk, until in self.gaps.items() if pk not in found and until > now]
        self.last, self.gaps = last, dict(missing[-MAX_GAPS:])
        news = found.difference(live.told.copy())
        return [row[1:] for row in rows if row[0] in news]

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(EVERY_SEC)
            try:
                for tenant_id, mission_id, kind in await database_sync_to_async(self.read)():
                    live.gather(tenant_id, [(mission_id, kind)])
            except DatabaseError as error:
                log.warning("New events can't be read: %s", error)
