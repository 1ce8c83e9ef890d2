"""The whole report as Markdown, for the API, the terminal and digests."""

import re
from collections.abc import Iterable

from django.conf import settings

from nightshift.report.schemas import Report

# An underscore inside a word is plain text already, and file names read better without the backslash.
_ACTIVE = re.compile(r"[\\`*\[\]<>~|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")


def _text(words: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", " ".join(words.split()))


def _link(label: str, url: str) -> str:
    return f"[{_text(label)}]({settings.PUBLIC_URL}{url})"


def _section(title: str, items: Iterable[str]) -> str:
    listed = "\n".join(f"- {item}" for item in items)
    return f"## {title}\n\n{listed}" if listed else ""


def as_markdown(report: Report) -> str:
    if report.quiet:
        return f"{report.title}."
    attention = (
        f"{_text(fact.in_full)} {_link(fact.remedy.label if fact.remedy else 'Open', fact.url)}"
        for fact in report.needs_attention
    )
    story = (
        f"{_text(sentence.text)} ({', '.join(_link(fact.status, fact.url) for fact in cited)})"
        for sentence, cited in report.story
    )
    parts = (
        f"# {report.title}",
        _text(report.totals_text),
        _section("Needs attention", attention),
        _section("What happened", story),
        _section("Files", (f"{_link(file.label, file.url)} {_text(origin)}".strip() for file, origin in report.files)),
        _text(report.byline),
    )
    return "\n\n".join(filter(None, parts))
