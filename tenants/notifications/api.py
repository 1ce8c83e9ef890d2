from datetime import datetime

from ninja import Query, Router, Status
from pydantic import BaseModel

from foundation.paging import Page, PageQuery, page_of
from tenants.access import OPERATOR, OWNER, VIEWER, Request
from tenants.notifications import channels, quiet
from tenants.notifications.models import Channel

router = Router(tags=["notifications"])


class ChannelOut(BaseModel, from_attributes=True):
    id: str
    name: str
    kind: str
    address: str
    alerts: bool
    morning_report: bool
    attach_deliverable: bool
    error: str


class TrialOut(BaseModel):
    ok: bool
    detail: str


class NoticeOut(BaseModel, from_attributes=True):
    id: str
    channel_id: str
    topic: str
    title: str
    status: str
    attempts: int
    error: str
    created_at: datetime
    due_at: datetime | None
    ended_at: datetime | None


@router.get("/channels", auth=OPERATOR, response=Page[ChannelOut])
def list_channels(request: Request, query: Query[PageQuery]) -> Page[ChannelOut]:
    rows, cursor = page_of(Channel.objects.all(), query, "pk")
    return Page(items=[ChannelOut.model_validate(row) for row in rows], next=cursor)


@router.post("/channels", auth=OWNER, response={201: ChannelOut})
def create_channel(request: Request, body: channels.NewChannel) -> Status[ChannelOut]:
    return Status(201, ChannelOut.model_validate(channels.add_channel(request.actor, body)))


@router.patch("/channels/{channel_id}", auth=OWNER, response=ChannelOut)
def patch_channel(request: Request, channel_id: str, body: channels.ChannelChange) -> ChannelOut:
    return ChannelOut.model_validate(channels.change_channel(request.actor, channel_id, body))


@router.delete("/channels/{channel_id}", auth=OWNER, response={204: None})
def delete_channel(request: Request, channel_id: str) -> Status[None]:
    channels.remove_channel(request.actor, channel_id)
    return Status(204, None)


@router.post("/channels/{channel_id}/test", auth=OWNER, response=TrialOut)
def try_channel(request: Request, channel_id: str) -> TrialOut:
    error = channels.try_channel(request.actor, channel_id)
    return TrialOut(ok=not error, detail=error or "Sent.")


@router.get("/notifications", auth=OWNER, response=Page[NoticeOut])
def list_notifications(request: Request, query: Query[PageQuery]) -> Page[NoticeOut]:
    """The outbox, newest first."""
    rows, cursor = page_of(channels.history(), query)
    return Page(items=[NoticeOut.model_validate(row) for row in rows], next=cursor)


@router.get("/notifications/quiet-hours", auth=VIEWER, response=quiet.Quiet)
def read_quiet_hours(request: Request) -> quiet.Quiet:
    return quiet.read()


@router.put("/notifications/quiet-hours", auth=OWNER, response=quiet.Quiet)
def put_quiet_hours(request: Request, body: quiet.Quiet) -> quiet.Quiet:
    quiet.change(request.actor, body)
    return quiet.read()
