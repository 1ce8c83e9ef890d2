from datetime import datetime
from io import BytesIO
from typing import Self

from django.http import FileResponse
from ninja import Router
from pydantic import BaseModel, Field

from foundation.money import usd_text
from missions.models import Handover
from missions.models.handovers import Deliverable, Evidence, NetChange
from missions.models.queries import get_mission
from missions.services import files, handovers
from tenants.access import OPERATOR, VIEWER, Request

router = Router(tags=["handovers"])


class HandoverLine(BaseModel):
    mission_id: str
    title: str
    schedule_id: str | None
    at: datetime
    state: str = Field(description="`verified`, `reviewed`, `unreviewed` or `undone`, or else its mission's `reason`.")
    worth: str = Field(description="The state in words, and what stands behind it.")
    accepted: bool
    headline: str
    lead: str = Field(description="The headline, or else the start of the summary.")
    summary: str = Field(description="This and the headline are the agent's word.")
    outside: str | None = Field(description="The outside content that its words may have come from.")
    news: str
    deliverables: list[Deliverable]
    caveats: list[str]
    spent_usd: str

    @classmethod
    def of(cls, handover: Handover) -> Self:
        same = {name: getattr(handover, name) for name in cls.model_fields if hasattr(handover, name)}
        own = {
            "title": handover.mission.title,
            "schedule_id": handover.schedule_id or None,
            "accepted": handover.cleared == Handover.Cleared.ACCEPTED,
            "outside": handover.outside or None,
            "spent_usd": usd_text(handover.cost),
        }
        return cls.model_validate(same | own)


class HandoverOut(HandoverLine):
    change: NetChange
    evidence: Evidence


@router.get("/missions/{mission_id}/handover", auth=VIEWER, response=HandoverOut)
def read_handover(request: Request, mission_id: str) -> HandoverOut:
    """While a mission that has ended once is at work again, this is what it last handed over."""
    return HandoverOut.of(handovers.get(get_mission(mission_id)))


@router.get("/missions/{mission_id}/deliverables/{path:path}", auth=VIEWER)
def download_deliverable(request: Request, mission_id: str, path: str) -> FileResponse:
    return files.as_download(BytesIO(handovers.content(handovers.get(get_mission(mission_id)), path)), path)


@router.post("/missions/{mission_id}/accept", auth=OPERATOR, response=HandoverOut)
def accept(request: Request, mission_id: str) -> HandoverOut:
    return HandoverOut.of(handovers.accept(request.actor, get_mission(mission_id)))
