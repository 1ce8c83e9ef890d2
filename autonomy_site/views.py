from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from tenants.access import needs
from tenants.models import Tenant


@needs("anyone")
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Tenant.objects.exists()
    except DatabaseError:
        return JsonResponse({"detail": "The database can't be reached."}, status=503)
    return JsonResponse({"status": "ok"})
