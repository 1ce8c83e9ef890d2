"""Asks the model for the story of some facts, once."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import chain, zip_longest
from typing import Any

from django.utils import timezone
from pydantic import BaseModel

from foundation import leases
from foundation.db import return_connection, storable, write
from foundation.guardrails import blocked
from missions.brain import metered, prompts
from missions.brain.messages import BrainFailure, ContextFull, Prompt, Reply, Unparsed, structured
from missions.brain.provider import Brain, Unusable
from nightshift.report import checking, reading, template
from nightshift.report.models import Narration
from nightshift.report.schemas import WORST_FIRST, Fact
from nightshift.report.summary import NARRATIVE
from nightshift.report.wording import brief
from tenants import ledger, vault

State = Narration.State
RETRY_AFTER = timedelta(minutes=1)
LONGEST_WAIT_SEC = 300
MOST_SENTENCES = 6
# Bytes of facts. The usual amount fits the 4,096 tokens that local servers often load.
USUAL_ROOM, LEAST_ROOM, MOST_ROOM = 7000, 1000, 24_000


class _Story(BaseModel):
    sentences: list[Any]


def _line(fact: Fact) -> str:
    line = {"id": fact.id, "outcome": fact.outcome, "text": fact.for_narrator} | ({"quote": True} if fact.quote else {})
    return json.dumps(line, ensure_ascii=False)


def _digest(facts: Sequence[Fact]) -> str:
    return hashlib.sha256("\n".join(map(_line, facts)).encode()).hexdigest()


def stored(facts: Sequence[Fact]) -> Narration | None:
    return Narration.objects.filter(digest=_digest(facts)).first()


def is_open(narration: Narration | None) -> bool:
    """Whether the model may be asked: it never was, the call failed, or its process died."""
    return narration is None or (narration.leased_until is not None and narration.leased_until <= timezone.now())


def take(facts: Sequence[Fact]) -> Narration | None:
    """Of all who race for the same facts, one gets the row, and has to call `narrate`."""
    now = timezone.now()
    with write():
        narration = Narration.objects.get_or_create(digest=_digest(facts), defaults={"leased_until": now})[0]
        is_taken = leases.take(narration, ledger.ABANDONED_AFTER, state=State.WRITING, started_at=now)
    return narration if is_taken else None


def wait_for(facts: Sequence[Fact]) -> None:
    give_up_at = time.monotonic() + LONGEST_WAIT_SEC
    while time.monotonic() < give_up_at and (found := stored(facts)) and found.state == State.WRITING:
        return_connection()
        time.sleep(0.1)


def narrate(narration: Narration, brain: Brain, facts: Sequence[Fact]) -> None:
    result: dict[str, Any] = {"state": State.FAILED, "problem": "an error stopped the model’s story"}
    pause = RETRY_AFTER
    try:
        result = {"state": State.ANSWERED, "problem": "", **_judge(brain, _ask(brain, facts), facts)}
    except ledger.OverBudget as error:
        result["problem"], pause = f"the budget has no room for the model. {error}", timedelta()
    except ledger.Crowded:
        result["problem"], pause = "other calls were using the model or the rest of the budget", timedelta()
    except Unusable as error:
        result["problem"], pause = f"the model can’t be used. {error}", timedelta()
    except BrainFailure as failure:
        result["problem"] = f"the call to the model failed. {storable(brief(failure, 300))}"
    finally:
        retry_at = None if result["state"] == State.ANSWERED else timezone.now() + pause
        with write():
            leases.give_back(narration, retry_at, model=brain.model, **result)


def _ask(brain: Brain, facts: Sequence[Fact]) -> Reply:
    context = brain.context_tokens
    room = min(context * 3 // 2, MOST_ROOM) if context else USUAL_ROOM
    while True:
        try:
            return metered.ask(brain, _prompt(_fitting(facts, room)))
        except ContextFull:
            if (room := room // 2) < LEAST_ROOM:
                raise


def _fitting(facts: Sequence[Fact], room: int) -> list[Fact]:
    """Taken from each kind in turn, so that a short prompt still shows every side of the night."""
    by_kind: dict[str, list[Fact]] = {}
    for fact in facts:  # a count of the rest goes first
        by_kind.setdefault(fact.kind, []).insert(0 if fact.count > 1 else len(facts), fact)
    chosen: set[str] = set()
    for fact in filter(None, chain.from_iterable(zip_longest(*by_kind.values()))):
        room -= len(_line(fact).encode()) + 1
        if room < 0 and chosen:
            break
        chosen.add(fact.id)
    return [fact for fact in facts if fact.id in chosen]


def _prompt(facts: Sequence[Fact]) -> Prompt:
    def shape(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}

    # The citations come first, so that a small model picks its facts before it writes of them.
    sentence = shape(
        cites={
            "type": "array",
            "items": {"type": "string", "enum": [f.id for f in facts]},
            "minItems": 1,
            "maxItems": 6,
        },
        outcome={"type": "string", "enum": list(WORST_FIRST)},
        text={"type": "string", "maxLength": 400},
    )
    most = min(len(facts) + 1, MOST_SENTENCES)
    messages = [
        prompts.system(prompts.render("narrative", most=most)),
        prompts.user(prompts.render("narrative_request", lines=map(_line, facts))),
    ]
    return Prompt(
        NARRATIVE, messages, shape(sentences={"type": "array", "items": sentence, "minItems": 1, "maxItems": most})
    )


def _judge(brain: Brain, reply: Reply, facts: Sequence[Fact]) -> dict[str, Any]:
    try:
        written = structured(reply, _Story).sentences
    except Unparsed as error:
        return {"problem": f"the model’s reply could not be read. {storable(brief(error, 200))}"}
    verdicts, was_read = checking.check(written, facts), False
    for verdict in verdicts:
        if verdict.sentence and blocked(verdict.sentence.text, vault.policy()):
            verdict.drop("holds a blocked phrase")
    with suppress(BrainFailure, Unparsed, Unusable, ledger.OverBudget, ledger.Crowded):  # the byline then says so
        reading.read(brain, verdicts, facts)
        was_read = True
    for verdict in verdicts:
        if verdict.doubt and not was_read:
            verdict.drop(verdict.doubt)
    stands = any(verdict.sentence for verdict in verdicts)
    return {
        "sentences": [each.model_dump() for each in template.around(verdicts, facts)] if stands else [],
        "dropped": [verdict.objection for verdict in verdicts if verdict.objection],
        "was_read": was_read,
        "problem": "" if stands else "none of the model’s sentences passed the check against the facts",
    }
