import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
_parse = MarkdownIt("commonmark").enable("table").parse


def links_in(page):
    parts = [part for token in _parse(page.read_text()) for part in token.children or ()]
    return [part.attrs.get("href") or part.attrs["src"] for part in parts if part.type in ("link_open", "image")]


def anchors_in(page):
    """As GitHub makes them from headings."""
    tokens = _parse(page.read_text())
    headings = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_and_anchor_resolves():
    links = [(page, urlsplit(link)) for page in PAGES for link in links_in(page) if not urlsplit(link).scheme]
    broken = []
    for page, link in links:
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and unquote(link.fragment) not in anchors_in(target)):
            broken.append(f"{page.name}: {link.geturl()}")
    assert links
    assert broken == []


def test_the_variables_that_are_read_are_those_that_are_documented():
    source = (ROOT / "autonomy_site" / "settings.py").read_text()
    read = set(re.findall(r'\b(?:text|env(?:\.\w+)?)\(\s*"([A-Z_]+)"', source))
    documented = set(re.findall(r"`([A-Z]+_[A-Z_]+)`", (ROOT / "docs" / "configuration.md").read_text()))
    assert read - documented == set()
    assert {name for name in documented - read if name.startswith("AUTONOMY_")} == set()
