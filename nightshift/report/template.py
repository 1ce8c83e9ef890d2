"""The story as code tells it, when the model does not. It tells each thing once, so it leaves to the list of what
needs attention, which stands above it wherever it is shown, all that this list says."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from nightshift.report.checking import Verdict, with_quotes, worst
from nightshift.report.kinds import MEANINGS, RUNS, SUCCEEDED
from nightshift.report.schemas import Fact, Sentence
from nightshift.report.wording import repeated

TOLD_ONE_BY_ONE = 5
# How a fact of these kinds is told. Any other is told by its own text.
WORDING = {
    "goal.done": "{what} {be} done{checked}.",
    "goal.done:caveat": "{what} ended with a caveat.",
    "goal.done:offline": "With no model, the offline brain filled in a template for {what}.",
    "goal.answered": "{what} got a reply{checked_or_not}.",
    "goal.skipped": "{what} was skipped.",
    "mission.finished:completed": "{mission} ran to its end.",
    "mission:active": "{mission} is still under way.",
    "action.rejected": "{what} was not approved, so it did not run.",
    "action.failed:overcome": "{what} failed, but its goal was done all the same.",
    "check.failed:overcome": "The check {what} failed at first.",
    "model.failed:overcome": "The model failed for a while during {mission}.",
}


def tell(facts: Sequence[Fact]) -> list[Sentence]:
    by_kind = groupby(
        (fact for fact in facts if not fact.needs_attention or fact.kind.startswith(SUCCEEDED)), lambda fact: fact.kind
    )
    sentences = [sentence for _, alike in by_kind for sentence in _of_one_kind(list(alike), facts)]
    sentences.sort(key=lambda sentence: sentence.outcome == "bad")  # what is left of trouble here has been dealt with
    if facts and not sentences:
        one_of_each = {fact.status: fact for fact in facts if fact.needs_attention}
        return [_sentence("No goal was done.", list(one_of_each.values()) or facts)]
    return sentences


def around(verdicts: Sequence[Verdict], facts: Sequence[Fact]) -> list[Sentence]:
    """The model's story, with the template's words for each sentence that fell and each mission that it left out."""
    by_id, story = {fact.id: fact for fact in facts}, []
    told = {cited for verdict in verdicts if verdict.sentence for cited in verdict.cites}
    for verdict in verdicts:
        if verdict.sentence:
            story.append(with_quotes(verdict.sentence, by_id))
        story += [_alone(by_id[cited]) for cited in verdict.cites if cited not in told]
        told.update(verdict.cites)
    missions = {None, *(by_id[cited].mission_id for cited in told)}
    for fact in facts:  # each mission's weightiest comes first
        if fact.mission_id not in missions or (fact.kind == RUNS and fact.id not in told):
            story.append(_alone(fact))
            missions.add(fact.mission_id)
    return list({sentence.text: sentence for sentence in story}.values())


def _alone(fact: Fact) -> Sentence:
    return _sentence(_prose([fact], []), [fact])


def _is_told_by_another(fact: Fact, facts: Sequence[Fact]) -> bool:
    if fact.kind.endswith("with_goal"):
        return all(other.words for other in facts if other.kind == "goal.failed")
    if fact.kind == "goal.stopped":
        return any(other.kind == "mission.finished:stopped" and other.mission_id == fact.mission_id for other in facts)
    if fact.kind == "mission.finished:completed":
        goals = (other for other in facts if other.kind.startswith(SUCCEEDED))
        return any(not (goal.words and fact.words) or goal.mission_id == fact.mission_id for goal in goals)
    if fact.kind == "action.rejected" and fact.words:
        goals = (other for other in facts if other.words and other.mission_id == fact.mission_id)
        return any(goal.words and fact.words.what.rstrip(".") in goal.words.caveats for goal in goals)
    return False


def _of_one_kind(alike: list[Fact], among: Sequence[Fact]) -> list[Sentence]:
    """Repeats share a sentence. If some are left over, all are counted, whichever sentence has told them."""
    facts = [fact for fact in alike if not _is_told_by_another(fact, among)]
    repeats = defaultdict(list)
    for fact in facts:
        if fact.words:
            repeats[fact.text].append(fact)
    told = list(repeats.values())
    if _total(facts) - sum(map(len, told[:TOLD_ONE_BY_ONE])) > 1:
        told = told[:TOLD_ONE_BY_ONE] if facts[0].kind.startswith(SUCCEEDED) or facts[0].outcome == "good" else []
    sentences = [_sentence(_prose(same, told), same) for same in told]
    if rest := [fact for fact in facts if not any(fact in same for same in told)]:
        counted = f"{_total(alike):,} {MEANINGS[facts[0].kind].plural}."
        sentences.append(
            _sentence(f"In all, {counted}" if told else counted if _total(rest) > 1 else rest[0].text, alike)
        )
    return sentences


def _prose(same: list[Fact], told: list[list[Fact]]) -> str:
    fact, words = same[0], same[0].words
    if words and fact.kind in WORDING and (words.mission or "{mission}" not in WORDING[fact.kind]):
        what = f"“{words.what}”"
        if any(
            other.words and other.words.what == words.what and other.words.mission != words.mission
            for other, *_ in told
        ):
            what += f" for “{words.mission}”" if words.mission else ""
        checked, be = " and passed its checks" * words.verified, "is" if len(same) == 1 else "was"
        pieces = {"checked": checked, "checked_or_not": checked or ", but nothing shows that it is done"}
        text = WORDING[fact.kind].format(what=what, mission=f"“{words.mission}”", be=be, **pieces)
        return " ".join(
            filter(
                None,
                (
                    repeated(text, len(same)),
                    words.caveats,
                    fact.quote * (words.has_headline and len(same) == 1),
                    words.work,
                ),
            )
        )
    return repeated(fact.text, len(same))


def _total(facts: list[Fact]) -> int:
    return sum(fact.count for fact in facts)


def _sentence(text: str, facts: Sequence[Fact]) -> Sentence:
    return Sentence(text=text, cites=[fact.id for fact in facts], outcome=worst(facts))
