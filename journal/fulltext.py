"""The word index of events: FTS5 on SQLite, a tsvector with GIN on PostgreSQL. The database keeps it up to date."""

import json
import re
import unicodedata
from datetime import datetime
from typing import NamedTuple

from django.db import connection, connections, transaction
from django.db.models import BooleanField, Count, Max, Min, Q, QuerySet
from django.db.models.expressions import RawSQL

from journal.models import Event
from tenants.scoping import current_tenant

# Besides an event's text. The rest of its data is ids and numbers, which would only swell the index.
SEARCHED_DATA = ("result", "output", "why", "note", "target", "by")
# SQLite finds their ids in an index, whereas PostgreSQL reads their rows. Either takes about 10 ms for so many.
FEW_EVENTS = {"sqlite": 50_000, "postgresql": 15_000}
MANY_MATCHES = 10_000
# Scripts that put no space between words. An index of words can't find a part of a sentence in them.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


class Phrase(NamedTuple):
    words: list[str]
    is_prefix: bool

    @property
    def is_indexed(self) -> bool:
        return not _UNSPACED.search("".join(self.words))


def phrases(query: str) -> list[Phrase]:
    """Only letters and digits get through, so nothing typed is ever an operator."""
    found = []
    for term in re.findall(r'["“„][^"“”]*["”“]\*?|\S+', unicodedata.normalize("NFC", query)):
        spaced = "".join(char if unicodedata.category(char)[0] in "LNM" else " " for char in term)
        if words := [word for word in spaced.split() if any(map(str.isalnum, word))]:
            found.append(Phrase(words, term.endswith("*")))
    return found


def matching(events: QuerySet[Event], wanted: list[Phrase]) -> tuple[QuerySet[Event], str]:
    """The events that hold every phrase, and the column of their ids by which they are cheapest to order."""
    indexed = []
    for phrase in wanted:
        if phrase.is_indexed:
            indexed.append(phrase)
            continue
        for word in phrase.words:
            in_data = Q(*((f"data__{key}__icontains", word) for key in SEARCHED_DATA), _connector=Q.OR)
            if connection.vendor == "sqlite":  # it stores JSON as text, and then parses only what holds the word
                in_data = Q(data__icontains=json.dumps(word)[1:-1]) & in_data
            events = events.filter(Q(text__icontains=word) | in_data)
    if not indexed:
        return events, "journal_event.id"
    if connection.vendor == "sqlite":
        terms = " ".join(f'"{" ".join(words)}"{"*" * is_prefix}' for words, is_prefix in indexed)
        # A join, which can stop at a page's end. With IN, a common word would first list all of its events.
        where = ["journal_event.id = +journal_words.rowid", "journal_words MATCH %s"]
        match = f"owner:t{current_tenant().pk} AND body:({terms})"
        return events.extra(tables=["journal_words"], where=where, params=[match]), "journal_words.rowid"
    terms = " & ".join(" <-> ".join(f"'{word}'" for word in words) + ":*" * is_prefix for words, is_prefix in indexed)
    found = RawSQL(f"words @@ to_tsquery('journal', {_folded('%s')})", [terms], BooleanField())
    return events.filter(found), "journal_event.id"


def among_few(
    found: QuerySet[Event], events: QuerySet[Event], *, scattered: bool
) -> tuple[QuerySet[Event], str] | None:
    """What `matching` gave for these events, made quick if they are few: a common word would have all its rows read.

    They are `scattered` if many others lie between them.
    """
    most = FEW_EVENTS[connection.vendor]
    if connection.vendor != "sqlite":
        # No index gives this order, so PostgreSQL starts from the events' own filters.
        return None if events.order_by("at").values("at")[most : most + 1] else (found, "journal_event.id + 0")
    ids = events.values("pk")
    seen = ids[: most + 1].aggregate(first=Min("pk"), last=Max("pk"), number=Count("pk"))
    if seen["number"] > most:
        return None
    found = found.extra(where=["journal_words.rowid BETWEEN %s AND %s"], params=[seen["first"] or 0, seen["last"] or 0])
    if scattered:  # a match is then dropped before its row is read
        sql, params = ids.query.sql_with_params()
        found = found.extra(where=[f"+journal_words.rowid IN ({sql})"], params=params)
    return found, "journal_words.rowid"


def is_common_after(moment: datetime, wanted: list[Phrase]) -> bool:
    """Whether SQLite, walking back from the newest match, would read many rows before it came to that time."""
    if connection.vendor != "sqlite":
        return False
    found, column = matching(Event.objects.all(), [phrase for phrase in wanted if phrase.is_indexed])
    times = found.order_by(RawSQL(column, ()).desc()).values_list("at", flat=True)
    return any(at > moment for at in times[MANY_MATCHES : MANY_MATCHES + 1])


def install(using: str, **_: object) -> None:
    """Runs after each migration, and does nothing if the index is there."""
    database = connections[using]
    if Event._meta.db_table not in database.introspection.table_names():
        return
    exists, statements = _sqlite() if database.vendor == "sqlite" else _postgres()
    with transaction.atomic(using), database.cursor() as cursor:
        cursor.execute(exists)
        if not cursor.fetchone():
            for statement in statements:
                cursor.execute(statement)


def _sqlite() -> tuple[str, list[str]]:
    def values(row: str) -> str:
        data = (f"coalesce(json_extract({row}.data, '$.{key}'), '')" for key in SEARCHED_DATA)
        body = " || ' ' || ".join([f"{row}.text", *data])
        return f"{row}.id, 't' || {row}.tenant_id, {body}"

    def has_words(row: str) -> str:
        """Most replies of a model are only a tool call, and each entry costs a write of its own."""
        return f"({row}.text != '' OR {row}.kind != 'model.replied')"

    # A migration that remakes the table drops its triggers, and then the index is built afresh.
    return "SELECT 1 FROM sqlite_master WHERE name = 'journal_words_add'", [
        "DROP TABLE IF EXISTS journal_words",
        "CREATE VIRTUAL TABLE journal_words USING fts5(owner, body, content='', columnsize=0,"
        " tokenize='porter unicode61 remove_diacritics 2')",
        f"INSERT INTO journal_words(rowid, owner, body) SELECT {values('e')}"
        f" FROM journal_event e WHERE {has_words('e')}",
        f"CREATE TRIGGER journal_words_add AFTER INSERT ON journal_event WHEN {has_words('new')} BEGIN"
        f" INSERT INTO journal_words(rowid, owner, body) VALUES ({values('new')}); END",
        "DROP TRIGGER IF EXISTS journal_words_remove",
        f"CREATE TRIGGER journal_words_remove AFTER DELETE ON journal_event WHEN {has_words('old')} BEGIN"
        f" INSERT INTO journal_words(journal_words, rowid, owner, body) VALUES ('delete', {values('old')}); END",
    ]


def _folded(sql: str) -> str:
    """Without accents, and in lower case even in a database whose locale knows only ASCII."""
    return rf"""lower(regexp_replace(normalize({sql}, NFD), '[\u0300-\u036f]', '', 'g') COLLATE "und-x-icu")"""


def _postgres() -> tuple[str, list[str]]:
    body = " || ' ' || ".join(["text", *(f"coalesce(data ->> '{key}', '')" for key in SEARCHED_DATA)])
    # Without punctuation, or the parser would keep a path or an address as one word, and skip what looks like a tag.
    words = rf"regexp_replace({_folded(f'left({body}, 100000)')}, '[!-/:-@\[-`{{-~\u2010-\u2027]', ' ', 'g')"
    return "SELECT 1 FROM pg_indexes WHERE indexname = 'event_by_word' AND schemaname = current_schema()", [
        "ALTER TABLE journal_event DROP COLUMN IF EXISTS words",
        "DROP TEXT SEARCH DICTIONARY IF EXISTS journal CASCADE",
        # English stems, but no stop words: "not found" must not find "found".
        "CREATE TEXT SEARCH DICTIONARY journal (TEMPLATE = snowball, Language = english)",
        "CREATE TEXT SEARCH CONFIGURATION journal (COPY = english)",
        "ALTER TEXT SEARCH CONFIGURATION journal ALTER MAPPING REPLACE english_stem WITH journal",
        f"ALTER TABLE journal_event ADD words tsvector GENERATED ALWAYS AS (to_tsvector('journal', {words})) STORED",
        "CREATE INDEX event_by_word ON journal_event USING gin (words)",
    ]
