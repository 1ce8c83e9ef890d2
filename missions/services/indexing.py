"""Gives the journal's search the text of deliverables. The files are read after their mission's end, by the sweep."""

import logging
import threading
from contextlib import suppress

from foundation.db import giving_way
from foundation.errors import Refused
from journal import entries
from journal.models import Entry
from missions.models import Handover
from missions.services import handovers
from missions.tools import documents
from missions.tools.documents.screening import unstyled
from missions.tools.plain_text import Unreadable
from tenants.background import Job, JobThreads
from tenants.models import Tenant
from tenants.scoping import across_tenants

log = logging.getLogger(__name__)

LOOK_EVERY_SEC = 2
MAX_FILES = 20  # of one mission
MAX_BYTES = 20_000_000
BATCH = 500
_threads = JobThreads("indexing", most=2)


def handed_over(instance: Handover, created: bool, **_: object) -> None:
    """Their names, and the start of the main one, are found at once."""
    if created and (paths := [each.path for each in instance.deliverables[:MAX_FILES]]):
        entries.expect_deliverables(instance.mission_id, dict.fromkeys(paths, "") | {paths[0]: instance.excerpt})


def removed(instance: Handover, **_: object) -> None:
    """With its mission, or to make way for a follow-up's."""
    if instance.deliverables:
        entries.forget_deliverables([instance.mission_id])


def read_due() -> list[threading.Thread]:
    """The sweep's chore."""
    with across_tenants():
        tenants = list(Tenant.objects.filter(pk__in=Entry.objects.filter(is_due=True).values("tenant")))
    return _threads.start(Job(tenant.pk, tenant, read_latest) for tenant in tenants)


def read_latest() -> None:
    with giving_way():
        for entry in list(Entry.objects.filter(is_due=True).order_by("-pk")[:BATCH]):
            try:
                text = _text_of(entry)
            except Exception:  # or it would stay due, and keep all older ones waiting
                log.exception("A deliverable of the mission %s could not be read for the search", entry.mission_id)
                text = entry.text
            entries.fill(entry, text)


def _text_of(entry: Entry) -> str:
    """One that is too large, gone or not made of text is found by its name."""
    handover = Handover.objects.select_related("mission__workspace").filter(mission=entry.mission_id).first()
    if handover and any(each.path == entry.path and each.size <= MAX_BYTES for each in handover.deliverables):
        with suppress(Refused, Unreadable):
            text = documents.to_text(entry.path, content := handovers.content(handover, entry.path))
            return unstyled(text) if documents.is_document(entry.path, content) else text
    return entry.text
