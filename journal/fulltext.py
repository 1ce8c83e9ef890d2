"""The word indexes of events and entries: FTS5 on SQLite, a tsvector with GIN on PostgreSQL, kept by the database."""

import json
import re
import unicodedata
from datetime import datetime
from typing import NamedTuple

from django.db import connection, connections, transaction
from django.db.models import BooleanField, Count, Max, Min, Q, QuerySet
from django.db.models.expressions import RawSQL

from journal.models import Entry, Event
from tenants.scoping import current_tenant

# Besides an event's text. The rest of its data is ids and numbers, which would only swell the index.
SEARCHED_DATA = ("result", "output", "why", "note", "target", "by")
_ENTRY_COLUMNS = ("heading", "path", "text")
# SQLite finds their ids in an index, whereas PostgreSQL reads their rows. Either takes about 10 ms for so many.
FEW_EVENTS = {"sqlite": 50_000, "postgresql": 15_000}
MANY_MATCHES = 10_000
# Scripts that put no space between words. An index of words can't find a part of a sentence in them.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_FTS5 = "fts5(owner, body, content='', columnsize=0, tokenize='porter unicode61 remove_diacritics 2')"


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
        # A join, which can stop at a page's end. With IN, a common word would first list all of its events.
        where = ["journal_event.id = +journal_words.rowid", "journal_words MATCH %s"]
        return events.extra(tables=["journal_words"], where=where, params=[_fts(indexed)]), "journal_words.rowid"
    return events.filter(_tsquery(indexed)), "journal_event.id"


def matching_entries(wanted: list[Phrase], **among: object) -> QuerySet[Entry]:
    """The entries that hold every phrase, among those that the lookups leave."""
    entries, indexed = Entry.objects.filter(**among), [phrase for phrase in wanted if phrase.is_indexed]
    for word in (word for phrase in wanted if not phrase.is_indexed for word in phrase.words):
        entries = entries.filter(Q(*((f"{name}__icontains", word) for name in _ENTRY_COLUMNS), _connector=Q.OR))
    if not indexed:
        return entries
    if connection.vendor == "sqlite":
        sql, params = "SELECT rowid FROM entry_words(%s)", [_fts(indexed)]
        if among:  # or a common word would first have all of its entries listed
            ids, given = Entry.objects.filter(**among).values("id").query.sql_with_params()
            sql += f" WHERE rowid BETWEEN (SELECT min(+id) FROM ({ids})) AND (SELECT max(+id) FROM ({ids}))"
            params += [*given, *given]
        return entries.filter(pk__in=RawSQL(sql, params))
    # A tsvector knows only the first 255 places of a word, so in a long text it can miss a phrase.
    for phrase in indexed:
        if len(phrase.words) > 1:
            as_typed = Q(text__iregex=r"\m" + r"\W+".join(phrase.words) + r"\M" * (not phrase.is_prefix))
            entries = entries.filter(Q(_tsquery([phrase])) | as_typed)
    return entries.filter(_tsquery(indexed, "&"))


def _fts(wanted: list[Phrase]) -> str:
    terms = " ".join(f'"{" ".join(words)}"{"*" * is_prefix}' for words, is_prefix in wanted)
    return f"owner:t{current_tenant().pk} AND body:({terms})"


def _tsquery(wanted: list[Phrase], joint: str = "<->") -> RawSQL:
    terms = (f" {joint} ".join(f"'{word}'" for word in words) + ":*" * is_prefix for words, is_prefix in wanted)
    return RawSQL(f"words @@ to_tsquery('journal', {_folded('%s')})", [" & ".join(terms)], BooleanField())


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
    """Runs after each migration, and does nothing for an index that is there."""
    database = connections[using]
    tables = database.introspection.table_names()
    indexes = (_sqlite(), _sqlite_entries()) if database.vendor == "sqlite" else (_postgres(), _postgres_entries())
    with transaction.atomic(using), database.cursor() as cursor:
        for model, (exists, statements) in zip((Event, Entry), indexes, strict=True):
            cursor.execute(exists)
            if model._meta.db_table in tables and not cursor.fetchone():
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
        f"CREATE VIRTUAL TABLE journal_words USING {_FTS5}",
        f"INSERT INTO journal_words(rowid, owner, body) SELECT {values('e')}"
        f" FROM journal_event e WHERE {has_words('e')}",
        f"CREATE TRIGGER journal_words_add AFTER INSERT ON journal_event WHEN {has_words('new')} BEGIN"
        f" INSERT INTO journal_words(rowid, owner, body) VALUES ({values('new')}); END",
        "DROP TRIGGER IF EXISTS journal_words_remove",
        f"CREATE TRIGGER journal_words_remove AFTER DELETE ON journal_event WHEN {has_words('old')} BEGIN"
        f" INSERT INTO journal_words(journal_words, rowid, owner, body) VALUES ('delete', {values('old')}); END",
    ]


def _sqlite_entries() -> tuple[str, list[str]]:
    def values(row: str) -> str:
        body = " || ' ' || ".join(f"{row}.{name}" for name in _ENTRY_COLUMNS)
        return f"{row}.id, 't' || {row}.tenant_id, {body}"

    add = f"INSERT INTO entry_words(rowid, owner, body) VALUES ({values('new')});"
    remove = f"INSERT INTO entry_words(entry_words, rowid, owner, body) VALUES ('delete', {values('old')});"
    return "SELECT 1 FROM sqlite_master WHERE name = 'entry_words_add'", [
        "DROP TABLE IF EXISTS entry_words",
        f"CREATE VIRTUAL TABLE entry_words USING {_FTS5}",
        f"INSERT INTO entry_words(rowid, owner, body) SELECT {values('e')} FROM journal_entry e",
        f"CREATE TRIGGER entry_words_add AFTER INSERT ON journal_entry BEGIN {add} END",
        f"CREATE TRIGGER IF NOT EXISTS entry_words_remove AFTER DELETE ON journal_entry BEGIN {remove} END",
        "CREATE TRIGGER IF NOT EXISTS entry_words_change AFTER UPDATE OF text ON journal_entry"
        f" WHEN new.text != old.text BEGIN {remove} {add} END",
    ]


def _folded(sql: str) -> str:
    """Without accents, and in lower case even in a database whose locale knows only ASCII."""
    return rf"""lower(regexp_replace(normalize({sql}, NFD), '[\u0300-\u036f]', '', 'g') COLLATE "und-x-icu")"""


def _postgres() -> tuple[str, list[str]]:
    body = " || ' ' || ".join(["text", *(f"coalesce(data ->> '{key}', '')" for key in SEARCHED_DATA)])
    return "SELECT 1 FROM pg_indexes WHERE indexname = 'event_by_word' AND schemaname = current_schema()", [
        "ALTER TABLE journal_event DROP COLUMN IF EXISTS words",
        "DROP TEXT SEARCH DICTIONARY IF EXISTS journal CASCADE",
        # English stems, but no stop words: "not found" must not find "found".
        "CREATE TEXT SEARCH DICTIONARY journal (TEMPLATE = snowball, Language = english)",
        "CREATE TEXT SEARCH CONFIGURATION journal (COPY = english)",
        "ALTER TEXT SEARCH CONFIGURATION journal ALTER MAPPING REPLACE english_stem WITH journal",
        _add_words("journal_event", f"left({body}, 100000)"),
        "CREATE INDEX event_by_word ON journal_event USING gin (words)",
    ]


def _postgres_entries() -> tuple[str, list[str]]:
    """Making the events' index afresh drops this one with the dictionary."""
    body = " || ' ' || ".join(_ENTRY_COLUMNS)
    return "SELECT 1 FROM pg_indexes WHERE indexname = 'entry_by_word' AND schemaname = current_schema()", [
        "ALTER TABLE journal_entry DROP COLUMN IF EXISTS words",
        _add_words("journal_entry", f"left({body}, 105000)"),
        "CREATE INDEX entry_by_word ON journal_entry USING gin (words)",
    ]


def _add_words(table: str, body: str) -> str:
    # Without punctuation, or the parser would keep a path or an address as one word, and skip what looks like a tag.
    words = rf"regexp_replace({_folded(body)}, '[!-/:-@\[-`{{-~\u2010-\u2027]', ' ', 'g')"
    return f"ALTER TABLE {table} ADD words tsvector GENERATED ALWAYS AS (to_tsvector('journal', {words})) STORED"
