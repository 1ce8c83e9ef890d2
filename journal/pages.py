"""The journal's pages. Their filters live in the URL."""

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from foundation.event_kinds import EventKind
from foundation.forms import Form
from foundation.paging import get_or_404
from journal import search
from journal.export import ExportQuery, download
from journal.fulltext import SEARCHED_DATA, phrases
from journal.models import Event
from tenants.access import Request

PAGE_SIZE = 50
RECENT_MISSIONS = 50
EXCERPT = 240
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
    words = [word for phrase in phrases(filters.get("q", "")[:500]) for word in phrase.words]
    chosen = filters.get("mission_id", "")
    titles = _titles({chosen, *(event.mission_id for event in events)})
    recent = Event.objects.filter(kind=EventKind.MISSION_LAUNCHED).order_by("-at").values_list("mission_id", "text")
    missions = dict(recent[:RECENT_MISSIONS]) | ({chosen: titles.get(chosen, chosen)} if chosen else {})
    kinds = sorted({*search.kinds(), filters.get("kind", "")} - {""})
    context = {
        "rows": [_row(event, titles) | {"excerpt": _excerpt(event, words)} for event in events],
        "cursor": cursor,
        "filters": urlencode(filters),
        "missions": [("", "Any mission"), *missions.items()],
        "kinds": [("", "Any kind"), *((kind, _label(kind)) for kind in kinds)],
        # A link from a report names exact times, which a date field would drop.
        "types": {end: "text" if len(filters.get(end, "")) > 10 else "date" for end in ("since", "until")},
    }
    return form.render("journal/search.html", context)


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
    return render(request, "journal/event.html", {**_row(found, _titles([found.mission_id])), "data": data.items()})


def _titles(mission_ids: Iterable[str]) -> dict[str, str]:
    """A mission's first event holds its title."""
    known = [mission_id for mission_id in mission_ids if mission_id.isalnum()]
    return dict(Event.objects.filter(mission_id__in=known, seq=1).values_list("mission_id", "text"))


def _label(kind: str) -> str:
    return kind.replace(".", " ").replace("_", " ").capitalize()


def _row(event: Event, titles: dict[str, str]) -> dict[str, Any]:
    has_caveat = "caveats" in event.data
    return {
        "event": event,
        "label": "Done, with a caveat" if has_caveat and event.kind == EventKind.GOAL_DONE else _label(event.kind),
        "tone": "waiting" if has_caveat else _TONES.get(event.kind.rpartition(".")[2], "neutral"),
        "mission": titles.get(event.mission_id, ""),
        "url": search.permalink(event),
    }


def _excerpt(event: Event, words: list[str]) -> str:
    """The part of an event's data in which a word was found, or else its start."""
    keys = [key for key in SEARCHED_DATA if key not in ("target", "by")]
    text = " ".join(" ".join(str(event.data.get(key) or "") for key in keys).split())
    found = [at for word in words if (at := text.lower().find(word.lower())) >= 0]
    start = max(min(found, default=0) - EXCERPT // 6, 0)
    return f"{'…' * bool(start)}{text[start : start + EXCERPT]}{'…' * (len(text) > start + EXCERPT)}"
