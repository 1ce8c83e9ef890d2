from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from journal.models import Event


class EventOut(BaseModel):
    id: int
    seq: int | None
    kind: str
    at: datetime
    text: str
    mission_id: str | None
    goal_id: str | None
    data: dict[str, Any]

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(
            id=event.pk,
            seq=event.seq,
            kind=event.kind,
            at=event.at,
            text=event.text,
            mission_id=event.mission_id or None,
            goal_id=event.goal_id or None,
            data=event.data,
        )


class FileOut(BaseModel):
    path: str
    excerpt: str


class FoundOut(EventOut):
    mission_title: str | None = None
    deliverables: list[FileOut] = Field([], description="Those that it handed over and that match `q`.")
