from datetime import datetime
from typing import Self

from ninja import Query, Router, Status
from pydantic import BaseModel

from foundation.paging import Page, PageQuery, page_of
from nightshift.hives import service
from nightshift.hives.models import Hive, Post
from nightshift.hives.service import AddressedPost, NewHive, NewPost, get_hive
from tenants.access import OPERATOR, OWNER, VIEWER, Request

router = Router(tags=["hives"])


class HiveOut(BaseModel, from_attributes=True):
    id: str
    name: str
    created_at: datetime
    last_post_at: datetime


class PostOut(BaseModel):
    id: str
    text: str
    author: str
    by_agent: bool
    mission_id: str | None
    tainted_by: str | None
    created_at: datetime

    @classmethod
    def of(cls, post: Post) -> Self:
        return cls.model_validate(
            vars(post) | {"mission_id": post.mission_id or None, "tainted_by": post.tainted_by or None}
        )


@router.get("/hives", auth=VIEWER, response=Page[HiveOut])
def list_hives(request: Request, query: Query[PageQuery]) -> Page[HiveOut]:
    rows, cursor = page_of(Hive.objects.all(), query, "pk")
    return Page(items=[HiveOut.model_validate(row) for row in rows], next=cursor)


@router.post("/hives", auth=OPERATOR, response={201: HiveOut})
def create_hive(request: Request, body: NewHive) -> Status[HiveOut]:
    return Status(201, HiveOut.model_validate(service.create_hive(request.actor, body)))


@router.get("/hives/{hive_id}", auth=VIEWER, response=HiveOut)
def read_hive(request: Request, hive_id: str) -> HiveOut:
    """A hive's name serves as its id too."""
    return HiveOut.model_validate(get_hive(hive_id))


@router.delete("/hives/{hive_id}", auth=OWNER, response={204: None})
def delete_hive(request: Request, hive_id: str) -> Status[None]:
    service.delete_hive(request.actor, hive_id)
    return Status(204, None)


@router.get("/hives/{hive_id}/posts", auth=VIEWER, response=Page[PostOut])
def list_posts(request: Request, hive_id: str, query: Query[PageQuery]) -> Page[PostOut]:
    """Newest first."""
    rows, cursor = page_of(Post.objects.filter(hive=get_hive(hive_id)), query)
    return Page(items=[PostOut.of(row) for row in rows], next=cursor)


@router.post("/hives/{hive_id}/posts", auth=OPERATOR, response={201: PostOut})
def create_post(request: Request, hive_id: str, body: NewPost) -> Status[PostOut]:
    new = AddressedPost(hive=get_hive(hive_id).name, text=body.text)
    return Status(201, PostOut.of(service.post_as(request.actor, new)))
