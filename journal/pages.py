"""The journal's pages. Their filters live in the URL."""

import json
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.urls import reverse

from foundation.db import storable
from foundation.event_kinds import EventKind
from foundation.forms import Form
from foundation.paging import get_or_404
from journal import excerpts, search, titles
from journal.excerpts import FoundFile
from journal.export import ExportQuery, download
from journal.fulltext import SEARCHED_DATA, Phrase, phrases
from journal.models import Event
from tenants.access import Request

PAGE_SIZE = 50
MISSIONS_OFFERED = 6
# By the last word of an event's kind.
_TONES = {
    **dict.fromkeys(("done", "passed", "settled"), "good"),
    **dict.fromkeys(("failed", "blocked", "detected", "contradicted", "unknown", "missed", "down", "overrun"), "bad"),
    **dict.fromkeys(("opened", "waiting", "paused"), "waiting"),
}


def journal(request: Request) -> HttpResponse:
    form = Form.from_url(request)
    form.submit(search.JournalQuery, search.find, limit=PAGE_SIZE)
    events, cursor = form.result or ([], None)
    filters = form.data_for(search.Filters)
    wanted, chosen = phrases(filters.get("q", "")[:500]), filters.get("mission_id", "").strip().lower()
    named, files = titles.by_id({chosen, *(event.mission_id for event in events)}), excerpts.files_of(events, wanted)
    kinds = sorted({*search.kinds(), filters.get("kind", "")} - {""})
    context = {
        "rows": [row for event in events for row in _found_rows(_row(event, named), files.get(event.pk, []), wanted)],
        "cursor": cursor,
        "filters": urlencode(filters),
        "chosen": chosen and named.get(chosen, chosen),
        "kinds": [("", "Any kind"), *((kind, _label(kind)) for kind in kinds)],
        # A link from a report names exact times, which a date field would drop.
        "types": {end: "text" if len(filters.get(end, "")) > 10 else "date" for end in ("since", "until")},
    }
    return form.render("journal/search.html", context | _offered(filters))


def missions(request: Request) -> HttpResponse:
    """What the filter offers while a person types."""
    return render(request, "journal/missions.html", _offered(Form.from_url(request).data_for(search.Filters)))


def _offered(filters: dict[str, Any]) -> dict[str, Any]:
    typed = storable(str(filters.get("mission", ""))[:100])
    found = list(titles.matching(typed)[: MISSIONS_OFFERED + 1]) if typed else []
    return {
        "typed": typed,
        "offered": found[:MISSIONS_OFFERED],
        "has_more": len(found) > MISSIONS_OFFERED,
        "other_filters": urlencode({name: value for name, value in filters.items() if not name.startswith("mission")}),
    }


def export(request: Request) -> HttpResponseBase:
    form = Form.from_url(request)
    if form.submit(ExportQuery, download):
        return form.result  # type: ignore[no-any-return]
    return HttpResponse(" ".join(form.errors.values()), "text/plain; charset=utf-8", status=form.status)


def event(request: Request, event_id: int) -> HttpResponse:
    found = get_or_404(Event.objects.all(), pk=event_id)
    data = {
        name.replace("_", " "): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in found.data.items()
        if value not in ("", [], None)
    }
    row = _row(found, titles.by_id([found.mission_id]))
    return render(request, "journal/event.html", {**row, "data": data.items()})


def _label(kind: str) -> str:
    return kind.replace(".", " ").replace("_", " ").capitalize()


def _row(event: Event, named: dict[str, str]) -> dict[str, Any]:
    has_caveat = "caveats" in event.data
    return {
        "event": event,
        "label": "Done, with a caveat" if has_caveat and event.kind == EventKind.GOAL_DONE else _label(event.kind),
        "tone": "waiting" if has_caveat else _TONES.get(event.kind.rpartition(".")[2], "neutral"),
        "mission": named.get(event.mission_id, ""),
        "url": search.permalink(event),
    }


def _found_rows(row: dict[str, Any], files: list[FoundFile], wanted: list[Phrase]) -> list[dict[str, Any]]:
    """An event's row, or in its place one for each of its deliverables that match."""
    event = row["event"]

    def shown(text: str, excerpt: str) -> dict[str, Any]:
        return row | {"text": excerpts.marked(text[:400], wanted), "excerpt": excerpts.marked(excerpt, wanted)}

    if not files:
        data = " ".join(str(event.data.get(key) or "") for key in SEARCHED_DATA if key not in ("target", "by"))
        return [shown(event.text, excerpts.around(data, wanted))]
    return [
        shown(path, excerpt)
        | {"label": "Deliverable", "tone": "active", "url": reverse("deliverable", args=[event.mission_id, path])}
        for path, excerpt in files
    ]
