from django.db.models import QuerySet

from foundation.db import storable
from foundation.errors import NotFound
from foundation.event_kinds import EventKind
from journal.models import Event
from missions.models.missions import Goal, Mission
from tenants.prepared import first, prepared


def get_mission(mission_id: str) -> Mission:
    if mission := first(_listed(storable(mission_id))):
        return mission
    # Payments, posts and charges outlast their mission, and still link to it.
    if deletion := Event.objects.filter(kind=EventKind.MISSION_DELETED, data__deleted=storable(mission_id)).first():
        raise NotFound(f"{deletion.data['by']} deleted this mission. Its events are still in the journal.")
    raise NotFound("There is no such mission.")


@prepared
def _listed(mission_id: str) -> QuerySet[Mission]:
    return Mission.listed.select_related("workspace").filter(pk=mission_id)


@prepared
def goals_of(mission_id: str) -> QuerySet[Goal]:
    return Goal.objects.filter(mission=mission_id)


@prepared
def open_goals_of(mission_id: str) -> QuerySet[Goal]:
    return Goal.objects.filter(mission=mission_id, status__in=Goal.OPEN)
