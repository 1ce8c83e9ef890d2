from missions.models import Mission
from tenants.paging import get_or_404


def get_mission(mission_id: str) -> Mission:
    return get_or_404(Mission.objects.select_related("workspace"), pk=mission_id, errand=False)
