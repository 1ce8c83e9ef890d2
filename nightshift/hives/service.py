"""Making hives and posting to them."""

from typing import Annotated

from django.db.models import Q
from pydantic import Field

from foundation.db import write
from foundation.errors import Conflict, NotFound
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Input, Name, Storable
from journal import record as journal
from journal.models import Event
from missions.services.launch import screened
from nightshift.hives.models import Hive, Post
from tenants.access import Actor
from tenants.models import Role

MAX_HIVES = 500
PostText = Annotated[str, Field(min_length=1, max_length=8000), Storable]


class NewHive(Input):
    name: Name


class NewPost(Input):
    text: PostText


class AddressedPost(NewPost):
    hive: Name


def get_hive(name_or_id: str) -> Hive:
    if "\0" in name_or_id:
        raise NotFound("There is no such hive.")
    return get_or_404(Hive.objects.filter(Q(name=name_or_id.strip().lower()) | Q(pk=name_or_id)))


def create_hive(actor: Actor, new: NewHive) -> Hive:
    actor.require(Role.OPERATOR)
    with write():
        if Hive.objects.filter(name=new.name).exists():
            raise Conflict(f"There is already a hive named {new.name}.")
        hive = _find_or_make(new.name)
        journal.record(EventKind.HIVE_CREATED, f"Made the hive {hive.name}", by=actor.name, hive=hive.name)
    return hive


def delete_hive(actor: Actor, name_or_id: str) -> None:
    actor.require(Role.OWNER)
    with write():
        hive = get_hive(name_or_id)
        hive.delete()
        journal.record(EventKind.HIVE_DELETED, f"Deleted the hive {hive.name}", by=actor.name, hive=hive.name)


def post_as(actor: Actor, new: AddressedPost) -> Post:
    actor.require(Role.OPERATOR)
    return publish(new.hive, Post(text=screened(new.text, "text")[0], author=actor.name))


def publish(hive_name: str, post: Post) -> Post:
    """The hive is made if there is none of that name."""
    with write():
        post.hive = _find_or_make(hive_name)
        post.save(force_insert=True)
        Hive.objects.filter(pk=post.hive_id).update(last_post_at=post.created_at)
        data = {"by": post.author, "hive": hive_name, "post_id": post.id, "hive_id": post.hive_id}
        data |= {"by_tick": "yes"} if post.by_agent and not post.mission_id else {}
        text = f"{post.author} in {hive_name}: {post.text}"
        journal.append([Event(kind=EventKind.HIVE_POSTED, text=text, data=data, tainted=bool(post.tainted_by))])
    return post


def _find_or_make(name: str) -> Hive:
    if hive := Hive.objects.select_for_update(no_key=True).filter(name=name).first():
        return hive
    if Hive.objects.count() >= MAX_HIVES:
        raise Conflict(f"There are {MAX_HIVES} hives, which is the most. Use one of them, or delete one.")
    return Hive.objects.get_or_create(name=name)[0]
