from datetime import datetime

from ninja import Router
from pydantic import BaseModel

from missions.services import halt
from tenants.access import OPERATOR, OWNER, VIEWER, Request
from tenants.models import Tenant

router = Router(tags=["tenant"])


class HaltOut(BaseModel):
    halted: bool
    halted_at: datetime | None
    halted_by: str | None


class Halted(HaltOut):
    stopped_missions: int


def _state(tenant: Tenant) -> HaltOut:
    return HaltOut(halted=bool(tenant.halted_at), halted_at=tenant.halted_at, halted_by=tenant.halted_by or None)


@router.get("/tenant/halt", auth=VIEWER, response=HaltOut)
def read_halt(request: Request) -> HaltOut:
    return _state(request.actor.tenant)


@router.post("/tenant/halt", auth=OPERATOR, response=Halted)
def halt_tenant(request: Request) -> Halted:
    """Stop every mission that is not in the backlog, and switch ticks and schedules off. Nothing starts after it."""
    stopped = halt.halt(request.actor)
    return Halted(stopped_missions=stopped, **dict(_state(request.actor.tenant)))


@router.delete("/tenant/halt", auth=OWNER, response=HaltOut)
def lift_halt(request: Request) -> HaltOut:
    """Let work start again, and switch on the ticks and schedules that the halt switched off."""
    halt.lift(request.actor)
    return _state(request.actor.tenant)
