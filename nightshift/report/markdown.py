"""The whole report as Markdown, for the API, the terminal and digests."""

import re
from collections.abc import Iterable

from django.conf import settings
from django.urls import reverse

from missions.api.handovers import HandoverLine
from nightshift.report.kinds import TICKS_POST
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


def _handover(line: HandoverLine) -> str:
    files = (_link(each.path, reverse("deliverable", args=[line.mission_id, each.path])) for each in line.deliverables)
    title = _link(line.title, reverse("mission", args=[line.mission_id]))
    return " ".join([f"{title} ({_text(line.worth)}).", _text(in_its_words(line)), ", ".join(files)]).strip()


def in_its_words(line: HandoverLine) -> str:
    """Its headline, marked for what it is."""
    marks = ["Important."] * (line.news == "important")
    who = "The agent says, from outside content" if line.outside else "The agent says"
    return " ".join([*marks, f"{who}: “{line.lead}”"]) if line.headline or line.summary else ""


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
        _section(
            "The work", [*map(_handover, report.handovers), *(_link(e.in_words, e.url) for e in report.schedules)]
        ),
        _section("From the ticks", (_text(fact.detail) for fact in report.facts if fact.kind == TICKS_POST)),
        _section("What happened", story),
        _text(report.byline),
    )
    return "\n\n".join(filter(None, parts))
