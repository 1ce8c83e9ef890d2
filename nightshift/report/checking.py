"""Holds each sentence of the model's story against the facts that it cites, in whatever language it is written.

Code compares what has the same form in every language: citations, outcomes, numbers, names, quotations and markup. What
only reading can tell is left to `reading.py`.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from nightshift.report.schemas import WORST_FIRST, Fact, Outcome, Sentence

MAX_SENTENCES = 60
MAX_LENGTH = 1000

_NUMBER = re.compile(r"([$€£¥]\s?)?(\d+(?:[.,]\d+|[ '](?=\d{3}\b)\d+)*)(\s?[%$€£¥])?")
_NAME = re.compile(r"(?<![\w./@~-])(?:[\w./@~-]*\w\w\.[a-z]\w*|[\w.~-]*/[\w.~-]+/[\w./~-]*\w)", re.ASCII)
_QUOTED = re.compile(r'[“„«「"`]([^“”„«»「」"`]+)[”“»」"`]')
_MARKUP = re.compile(r"<[a-z/!?][^\s>]*|\]\(|\]\[|\*\*|```|[{}]|^#|&#?\w+;|\b(?:javascript|data):\S|\w+://\S*[\w/]")
_INLINE_CITES = re.compile(r"\s*[(\[]F\d+(?:\s*,\s*F\d+)*[)\]]")
_QUOTE_SLOT = re.compile(r"\{(F\d+)\}\.?")


@dataclass
class Verdict:
    """On one sentence. If it does not stand, the template tells the facts that it cites."""

    cites: list[str]
    sentence: Sentence | None = None
    objection: str = ""
    doubt: str = ""  # an objection that a second reading can lift, such as a quotation that may only be translated

    def drop(self, objection: str) -> None:
        self.sentence, self.objection = None, objection


def worst(facts: Sequence[Fact]) -> Outcome:
    return min((fact.outcome for fact in facts), key=WORST_FIRST.index)


def check(written: Sequence[object], facts: Sequence[Fact]) -> list[Verdict]:
    by_id = {fact.id: fact for fact in facts}
    return [_verdict(raw, by_id) for raw in written[:MAX_SENTENCES]]


def _verdict(raw: object, by_id: dict[str, Fact]) -> Verdict:
    try:
        sentence = Sentence.model_validate(raw)
    except ValidationError:
        return Verdict([], objection="is not in the shape asked for")
    sentence.text = _INLINE_CITES.sub("", _visible(sentence.text[: MAX_LENGTH * 2]))
    sentence.cites = list(dict.fromkeys(sentence.cites))
    cited = [by_id[each] for each in sentence.cites if each in by_id]
    if not cited or len(cited) < len(sentence.cites):
        return Verdict([fact.id for fact in cited], objection="cites nothing real")
    if reason := _objection(sentence, cited):
        return Verdict(sentence.cites, objection=reason)
    sentence.outcome = worst(cited)
    return Verdict(sentence.cites, sentence, doubt=_doubt(sentence, cited))


def _objection(sentence: Sentence, cited: Sequence[Fact]) -> str | None:
    if not set(_QUOTE_SLOT.findall(sentence.text)) <= {fact.id for fact in cited if fact.quote}:
        return "quotes an agent that its facts lack"
    text = _plain(_QUOTE_SLOT.sub(" ", sentence.text))
    recorded, known = (_plain(" ".join(each)) for each in ([f.text for f in cited], [f.for_narrator for f in cited]))
    if len(text) > MAX_LENGTH or not re.search(r"\w", sentence.text):
        return "is empty or too long"
    if sentence.outcome not in {fact.outcome for fact in cited} or (sentence.outcome == "good") > (
        worst(cited) == "good"
    ):
        return "states another outcome than its facts have"
    if any(found not in recorded for found in _MARKUP.findall(text)):
        return "holds markup or a link"
    if not {digits for digits, _ in _numbers(text)} <= {digits for digits, _ in _numbers(known)}:
        return "holds a number that its facts lack"
    names = set(_NAME.findall(known))
    if not set(_NAME.findall(text)) <= names | {name.rpartition("/")[2] for name in names}:
        return "holds a file name that its facts lack"
    return None


def _doubt(sentence: Sentence, cited: Sequence[Fact]) -> str:
    text, known = _plain(_QUOTE_SLOT.sub(" ", sentence.text)), _plain(" ".join(fact.for_narrator for fact in cited))
    if not _numbers(text) <= _numbers(known):
        return "gives a number another unit than its facts do"
    return "quotes words that its facts lack" * any(each.strip(" .,") not in known for each in _QUOTED.findall(text))


def with_quotes(sentence: Sentence, by_id: dict[str, Fact]) -> Sentence:
    """Code writes the agent's words in, so that they are always given as its word, and as from outside if they are."""
    return sentence.model_copy(update={"text": _QUOTE_SLOT.sub(lambda slot: by_id[slot[1]].quote, sentence.text)})


def _visible(text: str) -> str:
    return "".join(char for char in " ".join(text.split()) if unicodedata.category(char) not in ("Cf", "Cc", "Cs"))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", _visible(text)).casefold()


def _numbers(text: str) -> set[tuple[str, str]]:
    """By their digits, since 1,192 is 1.192 elsewhere, and with their sign, so that 3 files can't vouch for $3."""
    found = _NUMBER.findall(text)
    return {(re.sub(r"[.,]00$|\D", "", digits), (before + after).strip()) for before, digits, after in found}
