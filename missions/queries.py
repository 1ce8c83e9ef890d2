from django.db.models import QuerySet

from missions.models import Goal, Mission
from tenants.paging import get_or_404
from tenants.statements import prepared


def get_mission(mission_id: str) -> Mission:
    return get_or_404(Mission.objects.select_related("workspace"), pk=mission_id, errand=False)


@prepared
def goals_of(mission_id: str) -> QuerySet[Goal]:
    return Goal.objects.filter(mission=mission_id)


@prepared
def open_goals_of(mission_id: str) -> QuerySet[Goal]:
    return Goal.objects.filter(mission=mission_id, status__in=Goal.OPEN)
