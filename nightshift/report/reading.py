"""A second reading of the story, with a fresh context: does each sentence say only what its facts bear out?"""

import json
from collections.abc import Sequence

from pydantic import BaseModel

from missions.brain import metered, prompts
from missions.brain.messages import Prompt, structured
from missions.brain.provider import Brain
from missions.brain.schemas import object_of
from nightshift.report.checking import Verdict
from nightshift.report.schemas import Fact
from nightshift.report.summary import NARRATIVE

_SCHEMA = object_of(
    reason={"type": "string"}, wrong={"type": "array", "items": {"type": "integer"}}, passed={"type": "boolean"}
)


class _Reading(BaseModel):
    passed: bool
    wrong: list[int] = []


class _AsPartOfTheStory(metered.TenantPayer):
    def reserve(self, quote: metered.Quote, max_concurrency: int | None) -> None:
        quote.charge.purpose = NARRATIVE
        super().reserve(quote, max_concurrency)


def read(brain: Brain, verdicts: Sequence[Verdict], facts: Sequence[Fact]) -> None:
    """Objects to those that the reader finds wrong. A sentence that only repeats a fact needs no reading."""
    by_id = {fact.id: fact for fact in facts}
    own = [
        (verdict, verdict.sentence.text, cited)
        for verdict in verdicts
        if verdict.sentence
        and verdict.sentence.text not in (cited := [by_id[each].for_narrator for each in verdict.cites])
    ]
    if not own:
        return
    lines = [
        json.dumps({"number": number, "facts": cited, "sentence": text}, ensure_ascii=False)
        for number, (_, text, cited) in enumerate(own, 1)
    ]
    request = prompts.render("story_reading_request", lines=lines, trouble=any(f.needs_attention for f in facts))
    prompt = Prompt("rubric", [prompts.system(prompts.render("story_reading")), prompts.user(request)], _SCHEMA)
    reading = structured(metered.ask(brain, prompt, _AsPartOfTheStory()), _Reading)
    for number, (verdict, *_) in enumerate(own, 1):
        if number in reading.wrong or not (reading.passed or reading.wrong):
            verdict.drop("says more than its facts bear out")
