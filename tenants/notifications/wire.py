"""One message to one channel, through Apprise."""

import logging
import mimetypes
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from foundation.db import return_connection, storable
from foundation.errors import Refused
from foundation.guardrails import mask
from foundation.values import cut
from tenants import vault
from tenants.notifications import links
from tenants.notifications.attachments import Parcel
from tenants.notifications.models import Channel
from tenants.notifications.outbox import Message
from tenants.notifications.services import SERVICES, apprise_url

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT_SEC = 60
# @channel and @everyone, and the forms of Slack and Discord in angle brackets. Not the @ of an e-mail address.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|(?i:@(?=everyone|here|channel))|<(?=[!@#])")
_DISCORD_MARKUP = re.compile(r"[\\*_~`|\[\]<>#]")
_WORD_JOINER = "\u2060"
_MAIL_ADVICE = (
    "Check the server's address and password, that it has STARTTLS or TLS, and that its certificate is valid."
)

# Its warnings are shown with the channel. In the log they would stand unmasked, with no tenant in scope.
logging.getLogger("apprise").propagate = False


def client(url: str) -> "Apprise | None":
    """None if Apprise can't use the URL. Nothing is sent."""
    from apprise import Apprise, AppriseAsset

    apprise = Apprise(asset=AppriseAsset(app_id="Autonomy", app_desc="Autonomy", async_mode=False))
    return apprise if apprise.add([url]) else None


def takes_files(url: str) -> bool:
    """Apprise says so of Slack too, but only its bots can: a webhook would drop them."""
    return all(
        service.attachment_support and (service.service_name != "Slack" or vars(service)["mode"] == "bot")
        for service in client(url) or ()
    )


def as_sent(kind: str, message: Message, note: str = "") -> tuple[str, str]:
    """The title and the body. Apprise escapes text for services that take HTML or Markdown, but not for Discord."""
    body = cut(message.body, SERVICES[kind].longest_body - len(note))  # so that no cut hides the note
    texts = [message.title, "\n\n".join(filter(None, [body, note]))]
    if kind == Channel.Kind.DISCORD:
        texts = [_DISCORD_MARKUP.sub(r"\\\g<0>", text) for text in texts]
    if kind != Channel.Kind.EMAIL:
        texts = [_MENTION.sub(rf"\g<0>{_WORD_JOINER}", text) for text in texts]
    return texts[0], "\n\n".join(filter(None, [texts[1], links.to_page(message.path or "/")]))


def send(channel: Channel, message: Message, parcel: Parcel | None = None) -> str:
    """Why it failed, or nothing. No transaction may be open."""
    parcel = parcel or Parcel()
    error = _send(channel, message, parcel.contents, parcel.note)
    if error and parcel.contents:  # a file that the service refuses must not keep the news from arriving
        return _send(channel, message, {}, parcel.refused().note)
    return error


def _send(channel: Channel, message: Message, files: Mapping[str, bytes], note: str) -> str:
    from apprise.attachment.memory import AttachMemory

    try:
        secret = vault.reveal(channel.secret_name)
        apprise = client(apprise_url(channel.kind, secret, channel.address, to_send=True))
    except Refused as error:
        return str(error)
    if apprise is None:
        return "Apprise can't use this channel's address. Remove the channel, and add it again."
    title, body = as_sent(channel.kind, message.masked(), note)
    attach = [AttachMemory(content, name, mimetypes.guess_type(name)[0]) for name, content in files.items()]
    return_connection()
    result = apprise.notify(
        body, title, body_format="text", attach=attach or None, timeout=TIMEOUT_SEC, log_level=logging.WARNING
    )
    if result:
        return ""
    said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
    if channel.kind == Channel.Kind.NTFY:
        said = said.replace(f"'{secret.rpartition('/')[2]}'", "")
    if channel.kind == Channel.Kind.EMAIL and said:  # Apprise words every cause alike
        said = f"{said.rstrip('.')}. {_MAIL_ADVICE}"
    return cut(mask(storable(said), vault.policy())[0], 500) or "The service did not take the message."
