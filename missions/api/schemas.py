"""Missions and cards as the API and the command line show them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from foundation.money import usd_text
from missions.models import Approval, Goal, Mission
from missions.models.queries import goals_of
from missions.services.decisions import verbs_for
from missions.workspace.cloned import Cloned


class GoalOut(BaseModel, from_attributes=True):
    id: str
    title: str
    status: str
    verified: bool
    undone: str = Field(description="`partly` or `wholly`, if its changes were undone. Then it is not verified.")
    result: str
    caveats: list[str]
    files: list[str]
    iterations: int

    @model_validator(mode="after")
    def _as_it_is_now(self) -> Self:
        self.verified &= not self.undone
        return self


class MissionOut(BaseModel):
    id: str
    title: str
    text: str
    status: str
    reason: str | None
    detail: str
    steps: int
    max_steps: int
    spent_usd: str
    saved_by_cache_usd: str
    saved_by_economy_usd: str
    budget_usd: str
    max_hours: float
    level: str
    verified: bool
    undone: str
    offline: bool
    tainted_by: str | None
    cloned: Cloned | None = Field(description="In a repository, once it has started: the commit that it cloned.")
    created_at: datetime
    finished_at: datetime | None
    settings: dict[str, Any]
    goals: list[GoalOut]

    @classmethod
    def of(cls, mission: Mission, goals: Iterable[Goal] | None = None) -> Self:
        """`goals` is for a caller that has read them already."""
        goals = goals_of(mission.id) if goals is None else goals
        return cls(
            id=mission.id,
            title=mission.title,
            text=mission.text,
            status=mission.status,
            reason=mission.reason or None,
            detail=mission.detail,
            steps=mission.steps,
            max_steps=mission.config.max_steps,
            spent_usd=usd_text(mission.spent),
            saved_by_cache_usd=usd_text(max(mission.saved_by_cache, 0)),
            saved_by_economy_usd=usd_text(mission.saved_by_economy),
            budget_usd=usd_text(mission.budget),
            max_hours=mission.config.max_hours,
            level=mission.config.level,
            verified=mission.verified and not mission.undone,
            undone=mission.undone,
            offline=mission.offline,
            tainted_by=mission.tainted_by or None,
            cloned=mission.workspace.cloned,
            created_at=mission.created_at,
            finished_at=mission.finished_at,
            settings=mission.settings,
            goals=[GoalOut.model_validate(goal) for goal in goals],
        )


class ApprovalOut(BaseModel):
    id: str
    version: int
    kind: str
    status: str
    mission_id: str | None
    action_id: str | None
    tool: str | None
    arguments: dict[str, Any]
    title: str
    agent_says: str
    why_it_asks: str
    preview: str
    decisions: list[str]
    created_at: datetime
    expires_at: datetime | None

    @classmethod
    def of(cls, card: Approval) -> Self:
        return cls(
            id=card.id,
            version=card.version,
            kind=card.kind,
            status=card.status,
            mission_id=card.mission.shown_id,
            action_id=card.action_id,
            tool=card.tool or None,
            arguments=card.arguments,
            title=card.title,
            agent_says=card.agent_says,
            why_it_asks=card.why_it_asks,
            preview=card.preview.get("text", ""),
            decisions=list(verbs_for(card)) if card.status == Approval.Status.PENDING else [],
            created_at=card.created_at,
            expires_at=card.expires_at,
        )
