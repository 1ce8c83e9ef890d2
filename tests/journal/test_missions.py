"""Finding missions, their results and their deliverables."""

import csv
import io
from datetime import datetime, timedelta
from urllib.parse import quote

import docx
import openpyxl
from django.urls import reverse
from playwright.sync_api import expect

from journal import entries, export, search
from journal.models import Entry
from missions.services import indexing
from tests.journal.test_search import exported
from tests.pure.samples import pdf, saved
from tests.support.browser import PHONE
from tests.support.missions import LocalApi
from tests.support.model import COMPLETE, finish, goals, say, write

KEY = "ghp_" + "a1B2c3D4e5F6" * 3


def found(api, query):
    return [(each["kind"], each["mission_title"]) for each in api.all(f"/journal?{query}")]


def files(api, q):
    return {
        file["path"]: file["excerpt"] for each in api.all(f"/journal?q={quote(q)}") for file in each["deliverables"]
    }


def read_files():
    for thread in indexing.read_due():
        thread.join()


def test_a_title_and_a_result_match_together_and_typing_finds_the_mission(api, model, monkeypatch):
    api.patch("/tenant", timezone="Asia/Kolkata")
    title = "=Zürich rainfall"
    plans = iter([say({"complete": False, "title": title, "goals": [{"title": "Count"}]}), COMPLETE])
    usual, model.on["plan"] = model.on["plan"], lambda request: next(plans)
    model.work(finish("November is the wettest.", headline="Umbrellas advised"))
    rain = api.run("Look at the weather data")["id"]
    model.on["plan"] = usual
    model.work(finish("November is the busiest."))
    api.run("Sales figures")
    LocalApi.of_new_tenant("other").run("Zürich rainfall in November")

    assert found(api, "q=rainfall+wettest") == found(api, "q=weather+wettest") == [("goal.done", title)]
    assert found(api, "q=zurich+umbrella") == [("handover.made", title)]
    assert found(api, "q=rainfall+busiest") == found(api, "q=rainfall+wettest&kind=goal.failed") == []
    everything = found(api, "q=weather")
    assert [kind for kind, _ in everything] == ["handover.made", "goal.done", "plan.proposed", "mission.launched"]
    assert found(api, "q=weather&limit=1") == everything

    for few in (search.FEW_MISSIONS, 0):
        monkeypatch.setattr(search, "FEW_MISSIONS", few)
        for typed in ("RAINF+zur", "weath", rain):
            assert found(api, f"mission={typed}&limit=7") == found(api, f"mission_id={rain}")
        assert {name for _, name in found(api, "mission=ales&q=november")} == {"Sales figures"}
        assert found(api, "mission=%25") == found(api, "mission=snow&q=november") == []

    monkeypatch.setattr(export, "BATCH", 1)
    rows = list(csv.DictReader(io.StringIO(exported(api, "format=csv&q=weather"), newline="")))
    assert list(rows[0])[:8] == ["id", "at", "kind", "mission_id", "seq", "goal_id", "text", "data"]
    assert [(row["kind"], row["mission_title"]) for row in rows[::-1]] == [
        (kind, f"'{title}") for kind, _ in everything
    ]
    local = datetime.fromisoformat(rows[0]["at"]) + timedelta(hours=5, minutes=30)
    assert rows[0]["local_time"] == f"{local:%Y-%m-%d %H:%M:%S}" and rows[0]["at"].endswith("+00:00")


def test_deliverables_are_searched_as_masked_text_until_they_are_replaced_or_deleted(api, model, monkeypatch):
    monkeypatch.setattr(indexing, "MAX_BYTES", 200_000)
    letter, book = docx.Document(), openpyxl.Workbook()
    letter.add_paragraph(f"Dear walrus, the key is {KEY[:9]}").add_run(KEY[9:]).bold = True
    book.active.append(["Narwhal", 3])
    given = {
        "brief.md": "Otters first.\n" + "the rain " * 2000 + "on the Café terraces 月次報告書",
        "letter.docx": saved(letter),
        "sums.xlsx": saved(book),
        "paper.pdf": pdf([(20, 200, "Puffins nest here")]),
        "long.txt": "early " + "x " * (entries.MAX_CHARACTERS // 2) + "late",
        "edge.txt": "x " * (entries.MAX_CHARACTERS // 2 - 10) + KEY,
        "huge.txt": "whale " * 40_000,
        "broken.pdf": b"%PDF-1.4 nothing",
        "other.txt": "Unnamed",
    }
    model.work(finish(files=[path for path in given if path != "other.txt"]))
    mission = api.run("Coastal survey", files=given)["id"]
    assert (list(files(api, "otter")), files(api, "walrus")) == (["brief.md"], {})
    read_files()
    assert indexing.read_due() == []

    expected = {
        "walrus": ["letter.docx"],
        "narwhal coastal": ["sums.xlsx"],
        "puffin": ["paper.pdf"],
        '"the café terraces"': ["brief.md"],
        '"terraces the"': [],
        "報告": ["brief.md"],
        "early": ["long.txt"],
        "broken.pdf": ["broken.pdf"],
        "huge": ["huge.txt"],
        **{q: [] for q in ("late", "whale", "unnamed", "walrus narwhal", KEY, "a1B2*")},
    }
    assert {q: list(files(api, q)) for q in expected} == expected
    assert files(api, "walrus")["letter.docx"].startswith("Dear walrus, the key is [masked: ")
    assert "on the Café terraces" in files(api, "cafe terrace")["brief.md"]
    assert "Puffins" not in str(api.events(mission)) and not files(LocalApi.of_new_tenant("other"), "puffin")

    plans = iter([goals("Revise"), COMPLETE])
    model.on["plan"] = lambda request: next(plans)
    model.work(write("brief.md", "Seals now"), finish(files=["brief.md"]))
    api.post(f"/missions/{mission}/follow-up", text="Again")
    api.go_on(mission)
    read_files()
    assert (files(api, "otter"), files(api, "seals")) == ({}, {"brief.md": "Seals now"})
    api.delete(f"/missions/{mission}")
    assert found(api, "q=seals") == [] and ("mission.launched", "Coastal survey") in found(api, "mission=coast")
    with api.scope():
        assert not Entry.objects.exclude(path="").exists()


def test_the_page_offers_missions_while_one_types_and_leads_to_a_deliverable(api, model, visit):
    model.work(write("notes/a b.md", "<b>Otters</b> were seen"), finish(files=["notes/a b.md"]))
    mission = api.run("Coastal survey")["id"]
    api.launch("Inland survey", start=False)
    page = visit("/journal/?q=otter", "viewer", viewport=PHONE)
    page.get_by_label("Mission", exact=True).press_sequentially("coas")
    offers = page.get_by_role("list", name="Missions that match").get_by_role("link")
    expect(offers).to_have_count(1)
    offers.click()
    expect(page.get_by_text("Only the mission")).to_contain_text("Coastal survey")
    row = page.locator(".journal-row")
    expect(row).to_contain_text("<b>Otters</b> were seen")
    expect(row.locator("mark")).to_have_text("Otters")
    assert row.get_attribute("href") == reverse("deliverable", args=[mission, "notes/a b.md"])
