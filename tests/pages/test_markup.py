from pathlib import Path

import lxml.html
import pytest
from django.utils.html import escape

from foundation.filters import markdown
from missions.models.handovers import Deliverable, Handover
from missions.pages.reading import highlighting
from missions.pages.reading.tags import excerpt, handed_markdown

WIDE_TABLE = "|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n"
INTRICATE = {
    "tables of empty cells": WIDE_TABLE * 60,
    "one such table": WIDE_TABLE,
    "a long address used many times": f"[a]: http://a.test/{'b' * 50_000}\n\n" + "[a] " * 2000,
    "lazy lines in deep quotes": "> " * 19 + "a\n" + "b\n" * 2000,
    "images that never close": "![" * 50_000,
}


@pytest.mark.parametrize("kind", INTRICATE)
def test_markdown_that_costs_far_more_than_its_length_is_shown_as_written(kind):
    text = INTRICATE[kind] + "<b>"
    html = markdown(text)
    assert "shown as written" in html and "&lt;b&gt;" in html
    assert len(html) < len(text) + 300


def test_real_documents_and_dense_tables_are_formatted():
    manual = "".join(page.read_text() for page in sorted((Path(__file__).parents[2] / "docs").glob("*.md")))
    table = "|a|b|c|d|\n|-|-|-|-|\n" + "|1|2|3|4|\n" * 2000
    assert "<h2>" in markdown(manual[:100_000])
    assert markdown(table).count("<td>") == 8000


def in_card(text, path="notes/a.md"):
    return lxml.html.fromstring(handed_markdown(text, "m", path))


@pytest.mark.parametrize(
    ("address", "leads_to"),
    [
        ("b.md", "/missions/m/deliverables/notes/b.md"),
        ("<../a b%23.md#The End>", "/missions/m/deliverables/a%20b%23.md#doc-the-end"),
        ("/workspace/b.md", "/missions/m/deliverables/b.md"),
        ("/workspaces/b.md", "/missions/m/deliverables/workspaces/b.md"),
        ("#end", "/missions/m/deliverables/notes/a.md#doc-end"),
        ("https://a.test/b.md", "https://a.test/b.md"),
        ("../../../sign-out/", None),
        ("ftp://a.test/b", None),
    ],
)
def test_a_link_leads_to_its_file_or_nowhere(address, leads_to):
    assert in_card(f"[b]({address})").find(".//a").get("href") == leads_to


def test_only_the_workspaces_images_are_loaded():
    text = '![a "chart"](c.SVG) ![far](http://a.test/i.png) ![near](//a.test/i.png) ![key](.env) <img src=c.png>'
    card = in_card(text)
    (image,) = card.iter("img")
    assert (image.get("src"), image.get("alt")) == ("/missions/m/handed/image/notes/c.SVG", 'a "chart"')
    assert card.text_content().strip() == "[image: far] [image: near] [image: key] <img src=c.png>"
    assert "<img" not in markdown(text)
    assert len(in_card("![c](c.png) " * 101).findall(".//img")) == 100


def test_a_card_has_tasks_aligned_columns_and_headings_below_its_own():
    card = in_card("## A\n#### B\n# C\n- [x] <i>\n- [ ] d\n- \\[x] e\n\n|f|g|\n|-|-:|\n|1<br>2|m<sup>2</sup>|")
    assert [each.tag for each in card.xpath("//h1|//h2|//h3|//h4|//h5|//h6")] == ["h4", "h5", "h4"]
    assert card.xpath("//li/span/@aria-label") == ["Done", "To do"] and not card.xpath("//@id")
    assert [each.text_content() for each in card.iter("li")] == ["<i>", "d", "[x] e"]
    assert card.xpath("//td[@class='right']/sup/text()") == ["2"] and card.xpath("//td/br")


def test_an_excerpt_is_shown_by_the_kind_of_its_file():
    def start(path, text):
        return excerpt(Handover(mission_id="m", deliverables=[Deliverable(path, 1)], excerpt=text))

    assert "<h4>Rain</h4>" in start("a.md", "\ufeff# Rain")
    table = start("a.csv", 'town;mm\r\n"<b>;";1,5\r\n' + "Oslo;2\r\n" * 20)
    assert "<td>&lt;b&gt;;</td><td>1,5</td>" in table and table.count("<tr>") == 6
    assert "# &lt;b&gt;" in start("a.txt", "# <b>")
    assert start("a.png", "") == ""


def test_code_is_coloured_and_stays_whole_even_if_that_takes_too_long(monkeypatch):
    code = "\nif a < 1:\n\tpass"
    known, unknown = highlighting.of_blocks([("python", code), ("no-such", code)])
    assert '<span class="hl-keyword">if</span> a &lt;' in known and unknown == escape(code)
    assert lxml.html.fromstring(f"<p>{known}</p>").text_content() == code
    monkeypatch.setattr(highlighting, "MAX_SECONDS", 0)
    assert highlighting.of_file("a.py", code * 100_000) == escape(code * 100_000)
