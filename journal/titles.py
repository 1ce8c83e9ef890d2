"""Missions' titles, as their events tell them, and finding missions by typing."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from journal.folding import folded_words
from journal.models import Event, Title
from tenants import statements
from tenants.prepared import first, prepared


def launched(event: Event) -> None:
    heading = " ".join(folded_words(event.text))
    statements.insert(Title(mission_id=event.mission_id, at=event.at, text=event.text, heading=heading))


def rename(mission_id: str, text: str) -> None:
    if title := first(_of(mission_id)):
        statements.update(title, {"text": text, "heading": f"{' '.join(folded_words(text))}\n{title.heading}"})


def heading_of(mission_id: str) -> str:
    title = first(_of(mission_id))
    return title.heading if title else ""


@prepared
def _of(mission_id: str) -> QuerySet[Title]:
    return Title.objects.filter(mission_id=mission_id)


def by_id(mission_ids: Iterable[str]) -> dict[str, str]:
    known = {mission_id for mission_id in mission_ids if mission_id.isalnum()}
    return dict(Title.objects.filter(mission_id__in=known).values_list("mission_id", "text"))


def matching(typed: str) -> QuerySet[Title]:
    """Those that hold each typed word, or part of a word, newest first. A mission's id finds it too."""
    holds_all = Q(*(("heading__contains", word) for word in folded_words(typed)))
    return Title.objects.filter(holds_all | Q(mission_id=typed.strip().lower())).order_by("-mission_id")
