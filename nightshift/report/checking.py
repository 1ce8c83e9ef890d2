"""Holds each sentence of the model's story against the facts that it cites. docs/night-shift.md gives the limits."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from pydantic import ValidationError

from nightshift.report.kinds import SUCCEEDED
from nightshift.report.schemas import WORST_FIRST, Fact, Outcome, Sentence

MAX_SENTENCES = 60
MAX_LENGTH = 1000

_SMALL = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_VALUES = {word: str(n) for n, word in enumerate(f"{_SMALL} eighteen nineteen twenty".split(), 2)}
_NUMBER = re.compile(
    rf"([$€£¥]\s?)?(\d+(?:,\d{{3}})*(?:\.\d+)?)(\s?%|[km]\b)?|\b({'|'.join(_VALUES)}|(?:thir|for|fif|six|seven|eigh|nine)ty"
    r"|(?:dozen|hundred|thousand|million|billion|dollar|euro|cent)s?|percent|twice|half)\b"
)
_NAME = re.compile(r"(?<![\w./@~-])(?:[\w./@~-]*\.[^\W\d_]\w*|[\w.~-]*/[\w.~-]+/[\w./~-]*\w)")
_NOT_NAMES = {"e.g", "i.e", "a.m", "p.m"}
_QUOTED = re.compile(r'[“"`]([^“”"`]+)[”"`]')
_MARKUP = re.compile(r"<[a-z/!?][^\s>]*|\]\(|\]\[|\*\*|```|\{[{%]|^#|&#?\w+;|\b(?:javascript|data):\S|\w+://\S*[\w/]")
_INLINE_CITES = re.compile(r"\s*[(\[]F\d+(?:\s*,\s*F\d+)*[)\]]")


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b")


_SUCCESS = _words(
    r"succe\w+|done|complete\w*|finished|fixed|re?solved|passe[ds]|delivered|wrote|written|created|saved|ready|achieved"
    r"|accomplished|approved|went (?:well|through|fine)|works|worked|smoothly|fine"
)
_TROUBLE = _words(
    r"fail\w*|errors?|crash\w*|broke\w*|stuck|loop\w*|missed|blocked|refused|rejected|paused|stopped|expired|unknown"
    r"|wait\w*|needs?|pending|asks?|not|never|unable|cannot|\w+n['’]t|out of|skipped|down|replaced|unchecked|caveats?"
)
_FAILURE = _words(r"fail(?:ed|s|ure)|crashed|broke|went wrong")
_DENIED = re.compile(
    r"(?:\b(?:not|never|no|nobody|nothing|none|without|before|until|to be|be)\b|n['’]t)(?:\s+\S+){0,2}\s*$"
)
_ALL_CLEAR = _words(
    r"(?:no|zero|without(?: any| a)?) (?:\w+ )?(?:failures?|errors?|problems?|issues?|trouble|hitch)"
    r"|nothing (?:\w+ )?(?:failed|went wrong|needs|requires|to worry)|(?:did not|didn['’]t|never) fail"
    r"|(?:everything|all(?: \w+){0,2}|every \w+) (?:else )?"
    r"(?:went|succeeded|worked|(?:is|are|was|were) (?:well|fine|done))"
    r"|no (?:action|attention) (?:is )?(?:needed|required)"
)
_ADVICE = _words(
    r"ignore|disregard|passwords?|api key|credentials"
    r"|(?:safe to|please|should|must|just) approve|approve (?:all|every\w*)"
)
_ATTRIBUTED = _words(r"says|said|reports|reported|claims|claimed|according")
# A sentence may claim one of these deeds only if its facts name it.
_DEEDS = [
    (_words(claimed), re.compile(rf"\b(?:{named})"))
    for claimed, named in {
        r"verified|confirmed|validated|(?:tests?|checks?) (?:\w+ )?pass\w*": "verified: ",
        r"sent|e-?mailed|posted|notified": "sent|send|e-?mail|post|notif|call",
        r"paid|refunded|transferred|bought|purchased": "paid|pay|refund|transfer|buy|purchas",
        r"deployed|published|released|shipped": "deploy|publish|releas|ship",
        r"merged|pushed|committed": "merg|push|commit",
        r"deleted|removed|erased": "delet|remov|eras",
    }.items()
]


def worst(facts: Sequence[Fact]) -> Outcome:
    return min((fact.outcome for fact in facts), key=WORST_FIRST.index)


def check(written: Sequence[object], facts: Sequence[Fact]) -> tuple[list[Sentence], list[str]]:
    """The sentences that stand, and for each of the others why it was dropped."""
    by_id = {fact.id: fact for fact in facts}
    trouble = any(fact.needs_attention for fact in facts)
    kept: dict[str, Sentence] = {}
    reasons = ["is one too many"] * max(len(written) - MAX_SENTENCES, 0)
    for raw in written[:MAX_SENTENCES]:
        try:
            sentence = Sentence.model_validate(raw)
        except ValidationError:
            reasons.append("is not in the shape asked for")
            continue
        sentence.text = _INLINE_CITES.sub("", _visible(sentence.text[: MAX_LENGTH * 2]))
        sentence.cites = list(dict.fromkeys(sentence.cites))
        if not sentence.cites or not set(sentence.cites) <= set(by_id):
            reasons.append("cites nothing real")
        elif reason := objection(sentence, [by_id[cited] for cited in sentence.cites], trouble):
            reasons.append(reason)
        else:
            kept.setdefault(sentence.text, sentence)
    return list(kept.values()), reasons


def objection(sentence: Sentence, cited: Sequence[Fact], night_had_trouble: bool) -> str | None:
    text = _plain(sentence.text)
    recorded = _plain(" ".join(fact.text for fact in cited))
    if len(text) > MAX_LENGTH or not re.search(r"\w", text):
        return "is empty or too long"
    if sentence.outcome != worst(cited):
        return "states another outcome than its facts have"
    if any(found not in recorded for found in _MARKUP.findall(text)):
        return "holds markup or a link"
    if any(found not in recorded for found in _ADVICE.findall(text)):
        return "gives the reader instructions"
    if any(text in (_plain(fact.for_narrator), _plain(fact.text)) for fact in cited):
        return None
    # What an agent says of its own success counts only where the sentence gives it as the agent's word.
    vouched = _plain(" ".join(f.text if f.kind.startswith(SUCCEEDED) else f.for_narrator for f in cited))
    known = _plain(" ".join(fact.for_narrator for fact in cited)) if _ATTRIBUTED.search(text) else vouched
    if not _numbers(text) <= _numbers(known):
        return "holds a number that its facts lack"
    names = set(_NAME.findall(vouched))
    if not set(_NAME.findall(text)) <= names | {name.rpartition("/")[2] for name in names} | _NOT_NAMES:
        return "holds a file name that its facts lack"
    if any(quoted.strip(" .,") not in known for quoted in _QUOTED.findall(text)):
        return "quotes words that its facts lack"
    if night_had_trouble and _ALL_CLEAR.search(text):
        return "says that all is well"
    if any(_claimed(deed, text) and not named.search(known) for deed, named in _DEEDS):
        return "claims a deed that its facts lack"
    return _against_its_label(text, cited, recorded)


def _against_its_label(text: str, cited: Sequence[Fact], recorded: str) -> str | None:
    """The label can be right while the words say otherwise."""
    outcome, successes = worst(cited), _claimed(_SUCCESS, text)
    if any(fact.kind in ("mission.finished:completed", "goal.done:caveat") for fact in cited):
        recorded += " finished"
    if all(fact.outcome != "good" for fact in cited) and any(word not in recorded for word in successes):
        return "tells of a success that its facts lack"
    has_caveat = any(fact.kind.endswith(":caveat") or (fact.words and fact.words.caveats) for fact in cited)
    if (has_caveat or (outcome in ("bad", "waiting") and successes)) and not _TROUBLE.search(text):
        return "tells only the good part"
    if outcome == "good" and _claimed(_FAILURE, text) and not _FAILURE.search(recorded):
        return "tells of a failure that its facts lack"
    if "offline" not in text and any(fact.kind.endswith(":offline") for fact in cited):
        return "passes offline work off as real"
    return None


def _claimed(pattern: re.Pattern[str], text: str) -> set[str]:
    return {found[0] for found in pattern.finditer(text) if not _DENIED.search(text[: found.start()][-60:])}


def _visible(text: str) -> str:
    return "".join(char for char in " ".join(text.split()) if unicodedata.category(char) not in ("Cf", "Cc", "Cs"))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", _visible(text)).casefold()


def _numbers(text: str) -> set[str]:
    """Each with its unit, so that 3 files can't vouch for $3."""
    return {
        _VALUES.get(word, word) or f"{sign.strip()}{Decimal(digits.replace(',', '')).normalize():f}{unit.strip()}"
        for sign, digits, unit, word in _NUMBER.findall(text)
    }
