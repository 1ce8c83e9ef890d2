from typing import Annotated

from django.db.models import Prefetch
from ninja import Query, Router, Status
from ninja.params.functions import Header
from pydantic import Field

from foundation.errors import Invalid
from foundation.paging import Page, PageQuery, page_of
from foundation.values import Choice, Typed
from journal.models import Event
from journal.schemas import EventOut
from missions.api.schemas import MissionOut
from missions.models import Goal, Mission
from missions.models.queries import get_mission
from missions.services import control, removal
from missions.services.launch import NewMission, launch
from tenants.access import OPERATOR, VIEWER, Request

router = Router(tags=["missions"])

IDEMPOTENCY_KEY = Header(None, alias="Idempotency-Key", max_length=200)


class MissionQuery(PageQuery):
    status: Annotated[Mission.Status, Choice] | None = None


class EventQuery(PageQuery):
    after: Annotated[int, Field(ge=0, lt=2**31), Typed] = 0
    limit: Annotated[int, Field(ge=1, le=1000), Typed] = 1000


@router.post("/missions", auth=OPERATOR, response={201: MissionOut})
def create_mission(request: Request, body: NewMission, key: str | None = IDEMPOTENCY_KEY) -> Status[MissionOut]:
    if key is not None and not key.isprintable():
        raise Invalid("The Idempotency-Key must be printable text.")
    return Status(201, MissionOut.of(launch(request.actor, body, idempotency_key=key or None)))


@router.get("/missions", auth=VIEWER, response=Page[MissionOut])
def list_missions(request: Request, query: Query[MissionQuery]) -> Page[MissionOut]:
    missions = Mission.listed.select_related("workspace").prefetch_related(
        Prefetch("goals", Goal.objects.defer("brief", "advice"))
    )
    rows, cursor = page_of(missions.filter(status=query.status) if query.status else missions, query)
    return Page(items=[MissionOut.of(row, row.goals.all()) for row in rows], next=cursor)


@router.get("/missions/{mission_id}", auth=VIEWER, response=MissionOut)
def read_mission(request: Request, mission_id: str) -> MissionOut:
    return MissionOut.of(get_mission(mission_id))


@router.patch("/missions/{mission_id}", auth=OPERATOR, response=MissionOut)
def change_caps(request: Request, mission_id: str, body: control.Caps) -> MissionOut:
    return MissionOut.of(control.change_caps(request.actor, mission_id, body))


@router.delete("/missions/{mission_id}", auth=OPERATOR, response={204: None})
def delete_mission(request: Request, mission_id: str) -> Status[None]:
    removal.delete_mission(request.actor, get_mission(mission_id))
    return Status(204, None)


@router.post("/missions/{mission_id}/start", auth=OPERATOR, response=MissionOut)
def start_mission(request: Request, mission_id: str) -> MissionOut:
    return MissionOut.of(control.start(request.actor, mission_id))


@router.post("/missions/{mission_id}/pause", auth=OPERATOR, response=MissionOut)
def pause_mission(request: Request, mission_id: str) -> MissionOut:
    return MissionOut.of(control.pause(request.actor, mission_id))


@router.post("/missions/{mission_id}/resume", auth=OPERATOR, response=MissionOut)
def resume_mission(request: Request, mission_id: str) -> MissionOut:
    return MissionOut.of(control.resume(request.actor, mission_id))


@router.post("/missions/{mission_id}/stop", auth=OPERATOR, response=MissionOut)
def stop_mission(request: Request, mission_id: str) -> MissionOut:
    return MissionOut.of(control.stop(request.actor, mission_id))


@router.post("/missions/{mission_id}/messages", auth=OPERATOR, response=MissionOut)
def send_message(request: Request, mission_id: str, body: control.Note) -> MissionOut:
    return MissionOut.of(control.send_message(request.actor, mission_id, body))


@router.post("/missions/{mission_id}/follow-up", auth=OPERATOR, response=MissionOut)
def follow_up(request: Request, mission_id: str, body: control.FollowUp) -> MissionOut:
    return MissionOut.of(control.follow_up(request.actor, mission_id, body))


@router.patch("/missions/{mission_id}/goals/{goal_id}", auth=OPERATOR, response=MissionOut)
def edit_goal(request: Request, mission_id: str, goal_id: str, body: control.GoalEdit) -> MissionOut:
    return MissionOut.of(control.edit_goal(request.actor, mission_id, goal_id, body))


@router.delete("/missions/{mission_id}/goals/{goal_id}", auth=OPERATOR, response=MissionOut)
def drop_goal(request: Request, mission_id: str, goal_id: str) -> MissionOut:
    return MissionOut.of(control.drop_goal(request.actor, mission_id, goal_id))


@router.get("/missions/{mission_id}/events", auth=VIEWER, response=Page[EventOut])
def list_events(request: Request, mission_id: str, query: Query[EventQuery]) -> Page[EventOut]:
    events = Event.objects.filter(mission_id=get_mission(mission_id).id, seq__gt=query.after)
    rows, cursor = page_of(events, query, "seq")
    return Page(items=[EventOut.of(row) for row in rows], next=cursor)
