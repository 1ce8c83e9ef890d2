"""Queueing messages. Call these inside the transaction that makes their cause: then both commit, or neither."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from django.utils import timezone

from foundation.guardrails import mask
from foundation.values import cut
from tenants import vault
from tenants.notifications import attachments
from tenants.notifications.models import Channel, Notice

GATHER_FOR = timedelta(seconds=20)
MAX_TITLE = 150
MAX_BODY = 30_000


@dataclass(frozen=True)
class Message:
    """Plain text, and the page of the dashboard that it links to."""

    title: str
    body: str = ""
    path: str = ""
    files_of: Sequence[str] = ()
    """The ids of the missions whose main deliverables go with it, the most important first."""

    def masked(self) -> "Message":
        """Cut only after masking, as half a secret is not recognised."""
        title, body = (mask(text, vault.policy())[0] for text in (self.title, self.body))
        return replace(self, title=cut(" ".join(title.split()), MAX_TITLE), body=cut(body, MAX_BODY))


Composer = Callable[[Sequence[Notice]], Message | None]
composers: dict[str, Composer] = {}


def gather(topic: str, compose: Composer) -> None:
    """Notices of this topic wait a little for each other. `compose` words one message for them as it is to be sent."""
    composers[topic] = compose


def queue(channels: Iterable[Channel], topic: str, message: Message, about: str = "") -> None:
    due_at = timezone.now() + (GATHER_FOR if topic in composers else timedelta())
    for channel in channels:
        masked, notice = message.masked(), Notice(channel=channel, topic=topic, about=about, due_at=due_at)
        notice.title, notice.body, notice.path = masked.title, masked.body, masked.path
        if channel.attach_deliverable:
            notice.files = attachments.main_files(message.files_of)
        notice.save(force_insert=True)


def alert(topic: str, message: Message, about: str = "") -> None:
    queue(Channel.objects.filter(alerts=True), topic, message, about)


def take_back(topic: str) -> None:
    """What has not been sent yet is no longer true."""
    unsent = Notice.objects.filter(topic=topic, due_at__isnull=False)
    unsent.update(status=Notice.Status.DROPPED, due_at=None, ended_at=timezone.now())
