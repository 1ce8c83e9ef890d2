from pathlib import Path

import pytest

from foundation.filters import markdown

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
