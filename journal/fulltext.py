"""The word index of events: FTS5 on SQLite, a tsvector with GIN on PostgreSQL. The database keeps it up to date."""

import json
import re
import unicodedata
from typing import NamedTuple

from django.db import connection, connections, transaction
from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL

from journal.models import Event
from tenants.scoping import current_tenant

# Besides an event's text. The rest of its data is ids and numbers, which would only swell the index.
SEARCHED_DATA = ("result", "output", "why", "note", "target", "by")
# Scripts that put no space between words. An index of words can't find a part of a sentence in them.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


class Phrase(NamedTuple):
    words: list[str]
    is_prefix: bool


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
        if not _UNSPACED.search("".join(phrase.words)):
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

    # A migration that remakes the table drops its triggers, and then the index is built afresh.
    return "SELECT 1 FROM sqlite_master WHERE name = 'journal_words_add'", [
        "DROP TABLE IF EXISTS journal_words",
        "CREATE VIRTUAL TABLE journal_words USING fts5(owner, body, content='', columnsize=0,"
        " tokenize='porter unicode61 remove_diacritics 2')",
        f"INSERT INTO journal_words(rowid, owner, body) SELECT {values('e')} FROM journal_event e",
        "CREATE TRIGGER journal_words_add AFTER INSERT ON journal_event BEGIN"
        f" INSERT INTO journal_words(rowid, owner, body) VALUES ({values('new')}); END",
        "CREATE TRIGGER IF NOT EXISTS journal_words_remove AFTER DELETE ON journal_event BEGIN"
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
