"""Adding, changing, testing and removing a tenant's channels."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from pydantic import Field

from foundation.db import write
from foundation.errors import Conflict, Invalid, Throttled
from foundation.event_kinds import EventKind
from foundation.paging import get_or_404
from foundation.values import Choice, Input, Slug, Storable, WrongFields
from tenants import vault
from tenants.access import Actor
from tenants.models import Role
from tenants.notifications import sending, services, wire
from tenants.notifications.models import Channel, Notice
from tenants.notifications.outbox import Message
from tenants.signals import announce

MAX_CHANNELS = 20
TESTS_A_MINUTE = 10
Given = Annotated[str, Field(max_length=2000, coerce_numbers_to_str=True), Storable] | None
# The app that has schedules adds a function that gives their names, by the name of the channel that they deliver to.
user_sources: list[Callable[[], dict[str, list[str]]]] = []


class NewChannel(Input):
    name: Slug
    kind: Annotated[Channel.Kind, Choice]
    alerts: bool = Field(True, description="Tell it of waiting cards, and of a budget at 80%.")
    morning_report: bool = True
    attach_deliverable: bool = Field(False, description="Results and the morning report carry the main deliverables.")
    webhook_url: Given = Field(None, description="Slack and Discord.")
    bot_token: Given = Field(None, description="Telegram.")
    chat_id: Given = Field(None, description="Telegram.")
    topic: Given = Field(None, description="ntfy.sh.")
    email: Given = None
    apprise_url: Given = Field(None, description="For the administrator alone.")


class ChannelChange(Input):
    alerts: bool | None = None
    morning_report: bool | None = None
    attach_deliverable: bool | None = None


def add_channel(actor: Actor, new: NewChannel) -> Channel:
    actor.require(Role.OWNER)
    if new.kind == Channel.Kind.APPRISE:
        actor.require("administrator")
    plain = {"name", "kind", "alerts", "morning_report", "attach_deliverable"}
    typed = new.model_dump(exclude=plain)
    secret, address = services.read_form(new.kind, typed)
    if wire.client(services.apprise_url(new.kind, secret, address)) is None:
        field = next(name for name, value in typed.items() if value)
        raise WrongFields({field: "Apprise can't send to this. Copy it again."})
    if new.attach_deliverable:
        _require_files(new.kind, secret)
    with write():
        channel, made = Channel.objects.get_or_create(
            name=new.name, defaults={"address": address, **new.model_dump(include=plain)}
        )
        if not made:
            raise Conflict(f"There is already a channel named {new.name}.")
        if Channel.objects.count() > MAX_CHANNELS:
            raise Conflict(f"A tenant can have at most {MAX_CHANNELS} channels. Remove one first.")
        vault.store(channel.secret_name, secret)
        announce(EventKind.CHANNEL_ADDED, f"Added the channel {new.name} ({new.kind.label})", actor.name, name=new.name)
    return channel


def _require_files(kind: str, secret: str) -> None:
    if not services.SERVICES[kind].file_bytes or (kind == Channel.Kind.APPRISE and not wire.takes_files(secret)):
        raise WrongFields({"attach_deliverable": "This service takes no files. Its messages link to them."})


def change_channel(actor: Actor, channel_id: str, change: ChannelChange) -> Channel:
    actor.require(Role.OWNER)
    with write():
        channel, given = get_or_404(Channel.objects.all(), pk=channel_id), change.model_dump(exclude_none=True)
        if change.attach_deliverable:
            _require_files(channel.kind, vault.reveal(channel.secret_name))
        vars(channel).update(given)
        channel.save(update_fields=list(given))
        announce(
            EventKind.CHANNEL_CHANGED, f"Changed what goes to {channel.name}", actor.name, name=channel.name, **given
        )
    return channel


def remove_channel(actor: Actor, channel_id: str) -> None:
    actor.require(Role.OWNER)
    with write():
        channel = get_or_404(Channel.objects.select_for_update(), pk=channel_id)
        vault.store(channel.secret_name, "")
        channel.delete()
        announce(EventKind.CHANNEL_REMOVED, f"Removed the channel {channel.name}", actor.name, name=channel.name)


def try_channel(actor: Actor, channel_id: str) -> str:
    """Send a message now, quiet hours or not. Returns why that failed, or nothing."""
    actor.require(Role.OWNER)
    message = Message("A test from Autonomy", f"{actor.name} is testing this channel.", reverse("channels"))
    with write():
        channel = get_or_404(Channel.objects.all(), pk=channel_id)
        recent = Notice.objects.filter(topic="test", created_at__gt=timezone.now() - timedelta(minutes=1))
        if recent.count() >= TESTS_A_MINUTE:
            raise Throttled(f"That makes {TESTS_A_MINUTE} tests in a minute. Wait a little.", 60)
        # It is never due, so nothing tries it again.
        notice = Notice.objects.create(channel=channel, topic="test", title=message.title)
    error = wire.send(channel, message)
    with write():
        sending.record_attempt(channel, [notice], message, error)
    return error


def named(name: str, field: str) -> Channel:
    if channel := Channel.objects.filter(name=name).first():
        return channel
    names = ", ".join(Channel.objects.order_by("name").values_list("name", flat=True))
    advice = f"Use one of: {names}." if names else "An owner can add one in Settings, under Notifications."
    raise Invalid(f"There is no notification channel named {name}. {advice}", field=field)


def history() -> QuerySet[Notice]:
    """The messages that were sent, wait or failed."""
    return Notice.objects.exclude(status__in=(Notice.Status.MERGED, Notice.Status.DROPPED)).select_related("channel")
