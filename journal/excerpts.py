"""The part of a text that shows why a search found it."""

import re
from typing import NamedTuple

from foundation.guardrails import mask
from journal import fulltext
from journal.folding import folded
from journal.fulltext import Phrase
from journal.models import Event
from tenants import vault

LENGTH = 240
EXCERPTS_PER_EVENT = 3
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|ly|[esy])$")


class FoundFile(NamedTuple):
    path: str
    excerpt: str


def _pattern(phrase: Phrase) -> str:
    """Near enough to the index's stems: a word may have another ending."""
    if not phrase.is_indexed:
        return r"\W*".join(re.escape(folded(word)) for word in phrase.words)
    stems = (re.escape(_ENDING.sub("", folded(word))) for word in phrase.words)
    return r"(?<![^\W_])" + r"[\W_]+".join(rf"{stem}[^\W_]*" for stem in stems)


def around(text: str, wanted: list[Phrase]) -> str:
    """Where the phrase that comes last in it first stands, with the others if they are near. Else its start."""
    text = " ".join(text.split())
    plain = folded(text)
    found = [match.start() for phrase in wanted if (match := re.search(_pattern(phrase), plain))]
    start = max(min((at for at in found if at > max(found) - LENGTH // 3), default=0) - LENGTH // 6, 0)
    if start:
        start = text.find(" ", start, start + LENGTH // 6) + 1 or start
    return f"{'…' * bool(start)}{text[start : start + LENGTH]}{'…' * (len(text) > start + LENGTH)}"


def marked(text: str, wanted: list[Phrase]) -> list[tuple[str, bool]]:
    """The text in pieces, and whether each is one that was searched for."""
    pieces, done = [], 0
    for match in re.finditer("|".join(map(_pattern, wanted)), folded(text)) if wanted else ():
        pieces += [(text[done : match.start()], False), (text[match.start() : match.end()], True)]
        done = match.end()
    return [*pieces, (text[done:], False)]


def files_of(events: list[Event], wanted: list[Phrase]) -> dict[int, list[FoundFile]]:
    """The deliverables that match, by the id of the event that handed them over. The first few have an excerpt."""
    found: dict[int, list[FoundFile]] = {}
    if not (wanted and events):
        return found
    rows = fulltext.matching_entries(wanted, event__in=events).exclude(path="").order_by("pk")
    for event_id, path, text in rows.values_list("event", "path", "text").iterator(chunk_size=20):
        files = found.setdefault(event_id, [])
        # Masked again, as a secret may have been stored since.
        excerpt = around(mask(text, vault.policy())[0], wanted) if len(files) < EXCERPTS_PER_EVENT else ""
        files.append(FoundFile(path, excerpt))
    return found
