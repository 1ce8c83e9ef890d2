"""The report's shapes: what the API answers, the pages show and the archive keeps."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone
from pydantic import BaseModel, Field

from foundation.values import InHours, WrongFields
from journal.search import Since, Until
from missions.api.handovers import HandoverLine

Outcome = Literal["bad", "waiting", "good", "neutral"]
WORST_FIRST: tuple[Outcome, ...] = ("bad", "waiting", "good", "neutral")
MAX_HOURS = 24 * 366


class Window(NamedTuple):
    since: datetime
    until: datetime
    live: bool = False  # it ends now, so what is running belongs in it

    def url_of_all(self, key: str) -> str:
        """Where everything of one kind of fact is listed."""
        kind = key.partition(":")[0]
        query = urlencode({"kind": kind, "since": self.since.isoformat(), "until": self.until.isoformat()})
        page = {"card": "inbox", "mission": "today", "schedule": "schedules", "tick": "autonomy"}.get(kind)
        return reverse(page) if page else f"{reverse('journal')}?{query}"


class WindowQuery(BaseModel):
    hours: Annotated[float, Field(gt=0, le=MAX_HOURS), InHours] = 12
    since: Since | None = Field(None, description="Instead of `hours`. With no offset, in the tenant's time zone.")
    until: Until | None = Field(None, description="Default: now.")

    def window(self) -> Window:
        now = timezone.now()
        until = min(self.until or now, now)
        since = self.since or until - timedelta(hours=self.hours)
        if since > until:
            raise WrongFields({"since": "The window must start before it ends, and in the past."})
        if until - since > timedelta(hours=MAX_HOURS):
            raise WrongFields({"since": "A window can be at most 366 days long."})
        return Window(since, until, live=until == now)


class Link(BaseModel):
    label: str
    url: str


class Words(BaseModel):
    """The pieces of a fact, for the template to make a sentence of."""

    what: str
    mission: str
    verified: bool = False
    has_headline: bool = False
    caveats: str = ""
    work: str = ""


class Fact(BaseModel):
    id: str = ""
    kind: str
    outcome: Outcome
    status: str
    text: str
    detail: str = Field("", description="The words of the agent, a tool or a server. Nothing vouches for them.")
    mission_id: str | None = None
    url: str
    count: int = Field(1, description="How many events it stands for.")
    files: list[Link] = []
    needs_attention: bool = False
    remedy: Link | None = None
    about: str | None = Field(None, description="If it can be dismissed: with `kind`, what to dismiss.")
    tainted: bool = False
    quote: str = Field("", exclude=True)  # the agent's headline, as a sentence that gives it as the agent's word
    apart: tuple[str, str] | None = Field(None, description="If `text` names a mission in brackets: what, and which.")
    words: Words | None = Field(None, exclude=True)  # a fact that only counts others has none

    @property
    def in_full(self) -> str:
        return f"{self.text} {self.detail}".strip()

    @property
    def line(self) -> tuple[str, str]:
        """Its text, and apart from it the mission that the text names in brackets, for a list to set smaller."""
        return self.apart or (self.text if ". " in self.text else self.text.removesuffix("."), "")

    @property
    def for_narrator(self) -> str:
        """Words that may have come from outside are kept from the model."""
        return self.text if self.tainted else self.in_full


class Totals(BaseModel):
    events: int
    missions: int
    goals_done: int
    goals_done_offline: int = Field(description="The part of `goals_done` that the offline brain made.")
    goals_done_with_caveat: int = Field(0, description="The part of `goals_done` that went without an action.")
    goals_undone: int = Field(0, description="Done, and since undone by a person. They are not in `goals_done`.")
    goals_answered: int
    goals_failed: int
    goals_skipped: int
    actions_done: int
    actions_failed: int
    waiting: int
    needs_attention: int
    model_calls: int
    spent_usd: str = Field(description="Without what the reports themselves cost.")
    estimated_usd: str = Field(description="The part of `spent_usd` for which no usage was reported.")
    narration_usd: str


class Mark(BaseModel):
    at: datetime
    kind: str
    has_caveat: bool = False


class MissionLine(BaseModel):
    id: str
    title: str
    status: str
    reason: str | None
    offline: bool
    verified: bool = False
    undone: str = ""
    has_caveat: bool = False
    first_at: datetime
    last_at: datetime
    events: int
    spent_usd: str
    marks: list[Mark] = []


class ScheduleLine(BaseModel):
    id: str
    name: str = Field(description="Empty if it has been deleted.")
    runs: int
    with_news: int
    with_trouble: int
    last_at: datetime
    spent_usd: str

    @property
    def in_words(self) -> str:
        counts = {"with news": self.with_news, "with trouble": self.with_trouble}
        told = ", ".join(f"{number:,} {words}" for words, number in counts.items() if number)
        return (
            f"{self.name or 'A deleted schedule'}: {self.runs:,} run{'s' * (self.runs != 1)}, {told or 'nothing new'}"
        )

    @property
    def url(self) -> str:
        return reverse("schedule", args=[self.id]) if self.name else reverse("missions")


class Period(BaseModel):
    since: datetime
    until: datetime
    spent_usd: str


class ModelSpend(BaseModel):
    model: str
    calls: int
    spent_usd: str


class Summary(BaseModel):
    since: datetime
    until: datetime
    title: str
    quiet: bool
    totals: Totals
    totals_text: str
    needs_attention: list[Fact]
    facts: list[Fact]
    handovers: list[HandoverLine] = Field([], description="The weightiest first. A schedule's are those with news.")
    schedules: list[ScheduleLine] = []
    missions: list[MissionLine]
    spend_by_hour: list[Period]
    spend_by_model: list[ModelSpend]


class Sentence(BaseModel):
    text: str
    cites: list[str]
    outcome: Outcome


class Report(Summary):
    sentences: list[Sentence]
    written_by: Literal["model", "template"]
    byline: str = Field(description="Which of the two wrote the story, and why.")
    dropped: int = Field(0, description="The model's sentences that failed the check.")
    pending: bool = Field(False, description="The model is writing now.")
    can_be_narrated: bool = Field(False, exclude=True)
    text: str = ""

    @classmethod
    def of(cls, summary: Summary, **story: object) -> Self:
        return cls.model_validate({**dict(summary), **story})

    @property
    def story(self) -> list[tuple[Sentence, list[Fact]]]:
        by_id = {fact.id: fact for fact in self.facts}
        return [(sentence, self._shown([by_id[cited] for cited in sentence.cites])) for sentence in self.sentences]

    def _shown(self, cited: list[Fact]) -> list[Fact]:
        """Where the template counts facts of one kind, one citation leads to them all."""
        if self.written_by == "model" or len(cited) == 1 or len({fact.kind for fact in cited}) > 1:
            return cited
        status = min((fact.status for fact in cited), key=len)  # "Done", unless all are "Done, verified"
        url = Window(self.since, self.until).url_of_all(cited[0].kind)
        return [cited[0].model_copy(update={"status": status, "text": "See them all", "url": url})]
