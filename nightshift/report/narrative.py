"""The report of a window: code's summary, with the model's story or the template's."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from missions.brain.choice import current_brain
from missions.brain.provider import Brain, Unusable
from nightshift.report import narrator, template
from nightshift.report.facts import ACTIVE
from nightshift.report.markdown import as_markdown
from nightshift.report.models import Narration
from nightshift.report.schemas import Fact, Report, Summary, Window
from nightshift.report.summary import counted, summarize
from tenants import background
from tenants.access import Actor
from tenants.models import Role

UNASKED_PER_HOUR = 6


def read_report(window: Window) -> Report:
    """Never calls a model."""
    return _report(summarize(window))


def write_report(window: Window) -> Report:
    """Has the model write the story unless it has, and waits for it."""
    summary = summarize(window)
    if summary.facts and isinstance(brain := _brain(), Brain):
        if narration := narrator.take(summary.facts):
            narrator.narrate(narration, brain, summary.facts)
        else:
            narrator.wait_for(summary.facts)
    return _report(summary)


def report_for(actor: Actor, window: Window) -> Report:
    """A viewer never causes spending."""
    return write_report(window) if actor.can_operate else read_report(window)


def start_report(actor: Actor, window: Window) -> Report:
    """Has the model write the story in the background."""
    actor.require(Role.OPERATOR)
    summary = summarize(window)
    if summary.facts and isinstance(brain := _brain(), Brain) and (narration := narrator.take(summary.facts)):
        background.start(actor.tenant, lambda: narrator.narrate(narration, brain, summary.facts), "report")
    return _report(summary)


def may_start_unasked(report: Report) -> bool:
    """An open page must not buy a new story for each event of a busy night, nor keep trying a failing model."""
    if narrator.stored(report.facts):
        return False
    recent = Narration.objects.filter(started_at__gt=timezone.now() - timedelta(hours=1)).count()
    return recent < (1 if any(fact.kind == ACTIVE for fact in report.facts) else UNASKED_PER_HOUR)


def _brain() -> Brain | str:
    """The model, or why there is none."""
    try:
        brain = current_brain()
    except Unusable as error:
        return f"the model can’t be used. {error}"
    return "no model is connected" if brain.offline else brain


def _report(summary: Summary) -> Report:
    report = Report.of(summary, **_story(summary.facts))
    report.text = as_markdown(report)
    return report


def _story(facts: Sequence[Fact]) -> dict[str, Any]:
    narration = narrator.stored(facts) if facts else None
    dropped = len(narration.dropped) if narration else 0
    if narration and narration.sentences:
        removed = f" A template stands in for {counted(dropped, 'sentence')}." if dropped else ""
        checked = "and checked" if narration.was_read else "with only its numbers and names checked"
        byline = f"Written by the model {narration.model}, {checked} against the record.{removed}"
        return {"sentences": narration.sentences, "written_by": "model", "byline": byline, "dropped": dropped}
    brain = _brain() if facts else "there is nothing to tell"
    is_open = narrator.is_open(narration)
    pending = bool(narration and narration.state == Narration.State.WRITING and not is_open)
    if pending:
        why = "the model is still writing"
    elif isinstance(brain, str):
        why = brain
    else:
        why = (narration and narration.problem) or "the model has not written about these events"
    return {
        "sentences": template.tell(facts),
        "written_by": "template",
        "byline": f"Written by a template, because {why.rstrip('.')}.",
        "dropped": dropped,
        "pending": pending,
        "can_be_narrated": is_open and isinstance(brain, Brain),
    }
