"""The story as code tells it, when the model does not."""

from collections.abc import Sequence
from itertools import groupby

from nightshift.report.kinds import MEANINGS, SUCCEEDED
from nightshift.report.schemas import Fact, Sentence
from nightshift.report.summary import counted

TOLD_ONE_BY_ONE = 6
MOST_CITED = 4


def tell(facts: Sequence[Fact]) -> list[Sentence]:
    """What needs attention is only summed up, as the report prints it in full."""
    calm = groupby((fact for fact in facts if not fact.needs_attention), lambda fact: fact.kind)
    sentences = [sentence for _, alike in calm for sentence in _of_one_kind(list(alike))]
    for outcome, words in (("bad", "Trouble came up in {}."), ("waiting", "It needs your decision in {}.")):
        if alike := [fact for fact in facts if fact.needs_attention and fact.outcome == outcome]:
            one_of_each = list({fact.kind: fact for fact in alike}.values())
            sentences.append(_sentence(words.format(counted(_total(alike), "place")), one_of_each))
    return sentences


def _of_one_kind(facts: list[Fact]) -> list[Sentence]:
    total, kind = _total(facts), facts[0].kind
    one_by_one = total == 1 or kind.startswith(SUCCEEDED) or facts[0].outcome == "good"
    told = [fact for fact in facts if fact.count == 1][:TOLD_ONE_BY_ONE] if one_by_one else []
    sentences = [_sentence(fact.prose or fact.text, [fact]) for fact in told]
    if rest := [fact for fact in facts if fact not in told]:
        sentences.append(_sentence(f"{'In all, ' if told else ''}{total:,} {MEANINGS[kind].plural}.", rest[::-1]))
    return sentences


def _total(facts: list[Fact]) -> int:
    return sum(fact.count for fact in facts)


def _sentence(text: str, facts: list[Fact]) -> Sentence:
    return Sentence(text=text, cites=[fact.id for fact in facts[:MOST_CITED]], outcome=facts[0].outcome)
