"""Tools that steer the loop."""

from typing import Annotated, Literal, Self

from django.template.defaultfilters import truncatechars
from pydantic import Field

from foundation.db import holding
from foundation.errors import Invalid
from foundation.event_kinds import EventKind
from foundation.values import Choice
from journal import search
from journal.models import Event
from missions import taint
from missions.models import Action
from missions.models.values import Claim
from missions.tools.registry import Context, Effect, Question, Result, Sleep, Tool, ToolError, register
from missions.workspace import lookalikes

MATCHES_SHOWN = 10


@register
class FinishGoal(Tool):
    """End the goal. `summary` says what really happened and what you assumed. `files` are the deliverables, the
    main one first. `headline` is the finding in one line. `news` is none if the owner needn't look."""

    name = "finish_goal"
    effect = Effect.CONTROL

    status: Annotated[Literal["done", "failed"], Choice]
    summary: str
    files: list[str] = Field([], max_length=100)
    headline: str = ""
    news: Annotated[Literal["important", "normal", "none"], Choice] = "normal"

    def as_meant(self, context: Context) -> Self:
        return self.model_copy(update={"files": [lookalikes.as_saved(context.folder, path) for path in self.files]})

    def title(self) -> str:
        return f"Report the goal as {self.status}"

    def run(self, context: Context) -> Claim:
        headline = truncatechars(" ".join(self.headline.split()), 200)
        return Claim(self.status, self.summary, self.files, headline=headline, news=self.news)


@register
class AskHuman(Tool):
    """Ask the owner a question. The answer may take hours, so ask only if you can't go on without it."""

    name = "ask_human"
    effect = Effect.CONTROL

    question: str = Field(min_length=1)

    def title(self) -> str:
        return "Ask a question"

    def run(self, context: Context) -> Question:
        return Question(self.question)


@register
class Wait(Tool):
    """Wait before your next turn."""

    name = "wait"
    effect = Effect.CONTROL

    seconds: float = Field(ge=0, le=86_400)

    def title(self) -> str:
        return f"Wait {self.seconds:g} s"

    def run(self, context: Context) -> Sleep:
        return Sleep(self.seconds)


@register
class Recall(Tool):
    """Reread the result of an earlier action by its number, from a character offset; or search the journal."""

    name = "recall"
    effect = Effect.READ

    action: int = Field(0, le=2**31)
    offset: int = 0
    query: str = ""

    def title(self) -> str:
        return f"Reread action {self.action}" if self.action else f"Search earlier results for “{self.query[:80]}”"

    def run(self, context: Context) -> Result:
        context.save()
        earlier = Action.objects.filter(mission=context.mission).exclude(tool=self.name)
        if self.action:
            found = earlier.filter(number=self.action).first()
            if found is None:
                raise ToolError(f"There is no earlier action {self.action}. Search with `query` instead.")
            return Result(page(found.result, self.offset, context.result_limit), outside=found.outside)
        if not self.query.strip():
            raise ToolError("Give `action` (a number) or `query`.")
        matches = list(earlier.filter(holding("result", self.query)).order_by("-number")[: MATCHES_SHOWN + 1])
        lines = [f"[Only the latest {MATCHES_SHOWN} actions that match are shown.]"] * (len(matches) > MATCHES_SHOWN)
        for match in matches[:MATCHES_SHOWN]:
            start = max(0, match.result.lower().find(self.query.lower()) - 100)
            excerpt = " ".join(match.result[start : start + 300].split())
            count = match.result.lower().count(self.query.lower())
            first_of = f" (the first of {count} matches)" if count > 1 else ""
            lines.append(f"action {match.number} ({match.title}), offset {start}{first_of}: {excerpt}")
        outside = taint.joined(*(match.outside for match in matches))
        for event in self._other_missions_results(context):
            ending = f"{event.text[:200]} [{event.kind}] {truncatechars(event.data['result'], 600)}"
            lines.append(f"another mission, {event.at:%Y-%m-%d}: {ending}")
            outside = taint.joined(outside, "another mission's result, in the journal" if event.tainted else "")
        return Result("\n".join(lines) or "Nothing matches.", outside=outside)

    def _other_missions_results(self, context: Context) -> list[Event]:
        try:
            found = search.ordered(search.Filters(q=self.query[:500]), None, newest_first=True)
        except Invalid:  # it holds no word
            return []
        ended = found.filter(kind__in=(EventKind.GOAL_DONE, EventKind.GOAL_ANSWERED, EventKind.GOAL_FAILED))
        return list(ended.exclude(mission_id=context.mission.id)[:5])


def page(text: str, offset: int, limit: int) -> str:
    """As much of a text from an offset as a model will be shown, and how to go on."""
    if not 0 <= offset <= len(text):
        raise ToolError(f"The offset must be between 0 and {len(text)}.")
    part = text[offset : offset + limit].encode()[: limit - 200].decode(errors="ignore")
    end = offset + len(part)
    return part if end == len(text) else f"{part}\n[Shown to character {end} of {len(text)}. Go on with offset={end}.]"
