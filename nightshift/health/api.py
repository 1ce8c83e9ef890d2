from ninja import Router

from nightshift.health.status import TenantStatus, status_for_tenant
from tenants.access import VIEWER, Request

router = Router(tags=["autonomy"])


@router.get("/autonomy/status", auth=VIEWER, response=TenantStatus)
def read_status(request: Request) -> TenantStatus:
    """This tenant's part of status.json, as it stands now."""
    return status_for_tenant()
