from ninja import Router

from nightshift.config import TenantConfig, apply_config, read_config
from tenants.access import OWNER, VIEWER, Request

router = Router(tags=["autonomy"])


@router.get("/autonomy/config", auth=VIEWER, response=TenantConfig)
def read_autonomy_config(request: Request) -> TenantConfig:
    return read_config()


@router.put("/autonomy/config", auth=OWNER, response=TenantConfig)
def put_autonomy_config(request: Request, body: TenantConfig) -> TenantConfig:
    apply_config(request.actor, body)
    return read_config()
