from datetime import datetime
from typing import Self

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from foundation.paging import Page, PageQuery, page_of
from nightshift.schedules import service, slots
from nightshift.schedules.models import Schedule, Slot
from nightshift.schedules.service import NewSchedule, ScheduleChange, get_schedule
from tenants.access import OPERATOR, VIEWER, Request

router = Router(tags=["schedules"])


class ScheduleOut(NewSchedule):
    id: str
    when: str = Field(description="Its timing in plain words.")
    timezone: str
    next_runs: list[datetime] = Field(description="Up to three.")
    last_mission_id: str | None

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        derived = {
            "id": schedule.id,
            "when": service.timing_of(schedule).in_words(),
            "timezone": schedule.zone,
            "next_runs": service.next_runs(schedule),
            "last_mission_id": schedule.last_mission_id or None,
            "workspace": service.mission_of(schedule).workspace,
        }
        return cls.model_validate(service.values_of(schedule) | derived)


class SlotOut(BaseModel):
    due_at: datetime
    fate: Slot.Fate
    detail: str
    count: int = Field(description="How many slots it stands for. The oldest of a long downtime share one entry.")
    mission_id: str | None

    @classmethod
    def of(cls, slot: Slot) -> Self:
        return cls.model_validate(vars(slot) | {"mission_id": slot.mission_id or None})


@router.get("/schedules", auth=VIEWER, response=Page[ScheduleOut])
def list_schedules(request: Request, query: Query[PageQuery]) -> Page[ScheduleOut]:
    rows, cursor = page_of(Schedule.objects.all(), query)
    return Page(items=[ScheduleOut.of(row) for row in rows], next=cursor)


@router.post("/schedules", auth=OPERATOR, response={201: ScheduleOut})
def create_schedule(request: Request, body: NewSchedule) -> Status[ScheduleOut]:
    return Status(201, ScheduleOut.of(service.create(request.actor, body)))


@router.get("/schedules/{schedule_id}", auth=VIEWER, response=ScheduleOut)
def read_schedule(request: Request, schedule_id: str) -> ScheduleOut:
    return ScheduleOut.of(get_schedule(schedule_id))


@router.patch("/schedules/{schedule_id}", auth=OPERATOR, response=ScheduleOut)
def change_schedule(request: Request, schedule_id: str, body: ScheduleChange) -> ScheduleOut:
    """`paused` pauses and resumes it."""
    return ScheduleOut.of(service.change(request.actor, schedule_id, body))


@router.delete("/schedules/{schedule_id}", auth=OPERATOR, response={204: None})
def delete_schedule(request: Request, schedule_id: str) -> Status[None]:
    service.delete(request.actor, schedule_id)
    return Status(204, None)


@router.post("/schedules/{schedule_id}/run", auth=OPERATOR, response={201: SlotOut})
def run_schedule(request: Request, schedule_id: str) -> Status[SlotOut]:
    """Run now. 409 if the last run is still working, or no budget is left."""
    return Status(201, SlotOut.of(slots.run_now(request.actor, schedule_id)))


@router.get("/schedules/{schedule_id}/slots", auth=VIEWER, response=Page[SlotOut])
def list_slots(request: Request, schedule_id: str, query: Query[PageQuery]) -> Page[SlotOut]:
    """Each past slot's fate, newest first."""
    rows, cursor = page_of(Slot.objects.filter(schedule=get_schedule(schedule_id)), query, "-number")
    return Page(items=[SlotOut.of(row) for row in rows], next=cursor)
