from ninja import Router, Status

from missions.api.missions import IDEMPOTENCY_KEY
from missions.models import Action
from nightshift.ticks.actions import ActionOut, NewAction, request_action
from nightshift.ticks.config import TenantConfig, apply_config, read_config
from nightshift.ticks.state import TickStatus, tick_status
from nightshift.ticks.tick import Preview, TickResult, preview, tick_now
from tenants.access import OPERATOR, OWNER, VIEWER, Request

router = Router(tags=["autonomy"])


@router.get("/autonomy/config", auth=VIEWER, response=TenantConfig)
def read_autonomy_config(request: Request) -> TenantConfig:
    return read_config()


@router.put("/autonomy/config", auth=OWNER, response=TenantConfig)
def put_autonomy_config(request: Request, body: TenantConfig) -> TenantConfig:
    apply_config(request.actor, body)
    return read_config()


@router.get("/autonomy/tick", auth=VIEWER, response=TickStatus)
def read_ticks(request: Request) -> TickStatus:
    """The last tick, the next, and why they are paused."""
    return tick_status()


@router.post("/autonomy/tick", auth=OPERATOR, response=TickResult)
def run_tick(request: Request) -> TickResult:
    """One tick now, even with autonomy off or nothing new."""
    return tick_now(request.actor)


@router.get("/brain/propose-actions", auth=OPERATOR, response=Preview)
def propose_actions(request: Request) -> Preview:
    """The brain's ranked proposals. None of them runs, but asking costs a model call."""
    return preview(request.actor)


@router.post("/actions", auth=OPERATOR, response={200: ActionOut, 202: ActionOut})
def run_action(request: Request, body: NewAction, key: str | None = IDEMPOTENCY_KEY) -> Status[ActionOut]:
    """200 with the result. 202 with `approval_id` if a card waits, and without if it is still running."""
    action = request_action(request.actor, body, key)
    return Status(202 if action.status in Action.OPEN else 200, action)


@router.get("/actions/{action_id}", auth=VIEWER, response=ActionOut)
def read_action(request: Request, action_id: str) -> ActionOut:
    return ActionOut.of(action_id)
