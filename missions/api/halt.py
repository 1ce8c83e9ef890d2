from ninja import Router
from pydantic import BaseModel

from missions.services.halt import halt
from tenants.access import OPERATOR, Request

router = Router(tags=["tenant"])


class Halted(BaseModel):
    stopped_missions: int


@router.post("/tenant/halt", auth=OPERATOR, response=Halted)
def halt_tenant(request: Request) -> Halted:
    """Stop every mission that is not in the backlog, and switch ticks and schedules off."""
    return Halted(stopped_missions=halt(request.actor))
