import csv
import io
import json
import random
from itertools import product
from urllib.parse import quote, urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from journal import export, fulltext
from tests.nightshift.night import add_events
from tests.support.missions import LocalApi


def texts(api, query):
    return [event["text"] for event in api.all(f"/journal?{query}")]


def exported(api, query):
    response = api.request("GET", f"/journal/export?{query}")
    assert response.streaming
    return response.getvalue().decode("utf-8-sig")


def test_words_are_found_as_people_type_them(offline_api):
    wrote, cafe, missing, japanese = (
        "Wrote docs/q3_report.md",
        "Café <tables> Привет",
        "Page not found",
        "月次報告書を作成",
    )
    add_events(offline_api, *(("note.made", text) for text in (wrote, cafe, missing, japanese, "Found a page")))
    add_events(offline_api, ("action.failed", "Run it"), data={"result": "Connection refused in Zürich 接続拒否"})
    add_events(LocalApi.of_new_tenant("other"), ("note.made", wrote))
    expected = {
        "REPORT": [wrote],
        "q3_report.md": [wrote],
        "reports wrote": [wrote],
        "rep*": [wrote],
        "rep": [],
        "cafe table": [cafe],
        "Cafe\u0301 привет": [cafe],
        '"not found"': [missing],
        "“page not”": [missing],
        '"found not"': [],
        "報告": [japanese],
        "拒否": ["Run it"],
        "refusing zurich": ["Run it"],
        "report OR page": [],
    }
    assert {q: texts(offline_api, f"q={quote(q)}") for q in expected} == expected


def test_nothing_typed_is_an_operator_or_an_error(offline_api):
    draw = random.Random(1)
    pieces = [*"\"'*:()&|!<->\\^%_\0\u0301 ½", "NEAR", "AND", "owner", "é", "報"]
    for _ in range(100):
        q = "".join(draw.choices(pieces, k=draw.randint(1, 8)))
        assert offline_api.request("GET", f"/journal?q={quote(q)}").status_code in (200, 422), q
    for query in (
        "q=" + "a+" * 40,
        "q=***",
        "cursor=x",
        "cursor=99999",
        "since=soon",
        "since=2027-01-02&until=2027-01-01",
    ):
        assert offline_api.refusal("GET", f"/journal?{query}")[0] == 422


@pytest.mark.parametrize("query", ["", "q=offline", "kind=goal.done", "mission_id=ID", "mission_id=ID&q=worksheet"])
def test_pages_and_exports_hold_each_match_once(offline_api, monkeypatch, query):
    monkeypatch.setattr(export, "BATCH", 2)
    query = query.replace("ID", offline_api.run("First")["id"])
    add_events(offline_api, *[("goal.done", "offline")] * 5, at="2026-01-01T00:00Z")
    whole = offline_api.get(f"/journal?{query}&limit=1000")["items"]
    assert len(whole) > 2 and offline_api.all(f"/journal?{query}&limit=2") == whole
    lines = [json.loads(line) for line in exported(offline_api, query).splitlines()]
    assert [line["id"] for line in reversed(lines)] == [event["id"] for event in whole]


def test_filters_combine_and_a_date_is_the_tenants_day(offline_api):
    offline_api.patch("/tenant", timezone="America/New_York")
    first, second = offline_api.run("First")["id"], offline_api.run("Second")["id"]
    assert texts(offline_api, f"mission_id={second}&kind=mission.launched") == ["Second"]
    assert texts(offline_api, f"mission_id={first}&q=second") == []
    add_events(offline_api, ("note.made", "Late"), at="2026-03-02T04:30Z")
    assert texts(offline_api, "since=2026-03-01&until=2026-03-01") == ["Late"]
    assert texts(offline_api, "since=2026-03-02&until=2026-03-02&q=late") == []


def test_a_csv_holds_no_live_formula_and_only_its_tenants_events(offline_api):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1", "a;=1", "a\n=1"]
    add_events(offline_api, *(("note.made", text) for text in [*formulas, 'Plain, "é" - a=b']), data={"a": "b;=1"})
    add_events(LocalApi.of_new_tenant("other"), ("note.made", "Theirs"))
    body = exported(offline_api, "format=csv&kind=note.made")
    rows = list(csv.DictReader(io.StringIO(body, newline="")))
    assert [row["text"].replace("'", "") for row in rows] == [*formulas, 'Plain, "é" - a=b']
    assert all(json.loads(row["data"]) == {"a": "b;=1"} for row in rows)
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(body, newline=""), delimiter=delimiter) for cell in row]
        assert [cell for cell in cells if cell.strip().startswith(("=", "+", "-", "@", "＝"))] == []


def test_a_lost_index_is_built_again_from_the_events(offline_api):
    add_events(offline_api, ("note.made", "Kept"))
    with connection.cursor() as cursor:
        cursor.execute(
            "DROP TRIGGER journal_words_add" if connection.vendor == "sqlite" else "DROP INDEX event_by_word"
        )
    fulltext.install("default")
    fulltext.install("default")
    add_events(offline_api, ("note.made", "Kept too"))
    assert texts(offline_api, "q=kept") == ["Kept too", "Kept"]


def test_the_page_searches_links_and_exports_in_a_fixed_number_of_queries(offline_api, signed_in):
    client = signed_in("viewer")
    offline_api.run("Count the <b>stars</b>")

    def search():
        with CaptureQueriesContext(connection) as made:
            return client.get("/journal/?q=stars&kind=&since=").text, len(made)

    seen, queries = search()
    assert "Count the &lt;b&gt;stars" in seen and "<b>stars" not in seen and "Older" not in seen
    add_events(offline_api, *[("note.made", "More stars")] * 60)
    offline_api.run("Name the stars")
    seen, more_queries = search()
    assert "?q=stars&amp;cursor=" in seen and more_queries == queries <= 11
    assert client.get("/journal/export/?format=csv&q=more").getvalue().count(b"More stars") == 60
    newest = f"/journal/{offline_api.get('/journal?q=more')['items'][0]['id']}/"
    assert newest in seen and "More stars" in client.get(newest).text
    assert signed_in("owner", LocalApi.of_new_tenant("other").tenant).get(newest).status_code == 404
    refused = client.get("/journal/?q=stars&since=soon+or+later")
    assert refused.status_code == 422 and "Give a date" in refused.text and 'value="stars"' in refused.text


@pytest.mark.parametrize("few", [0, 12, 1000])
def test_a_word_with_a_kind_or_dates_finds_the_same_however_the_search_is_narrowed(offline_api, monkeypatch, few):
    monkeypatch.setitem(fulltext.FEW_EVENTS, connection.vendor, few)
    monkeypatch.setattr(fulltext, "MANY_MATCHES", 1)
    draw, made = random.Random(few), []
    for number in range(60):  # in no order of time
        kind, word, day = draw.choice(["a.made", "b.made"]), draw.choice(["red", "blue"]), draw.randint(1, 9)
        add_events(offline_api, (kind, f"{word} {number}"), at=f"2026-03-0{day}T12:00Z")
        made.append((kind, f"{word} {number}", day))
    for kind, since, until in product(["", "a.made", "c.made"], [None, 3], [None, 3, 6]):
        days = {name: f"2026-03-0{day}" for name, day in {"since": since, "until": until}.items() if day}
        query = urlencode({"q": "red", "kind": kind, **days})
        expected = [
            text
            for its, text, day in made
            if "red" in text and kind in ("", its) and (since or 1) <= day <= (until or 9)
        ]
        assert texts(offline_api, f"{query}&limit=7") == expected[::-1], query
        assert [json.loads(line)["text"] for line in exported(offline_api, query).splitlines()] == expected, query
