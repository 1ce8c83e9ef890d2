"""One message to one channel, through Apprise."""

import logging
import re
from typing import TYPE_CHECKING

from foundation.db import return_connection, storable
from foundation.errors import Refused
from foundation.guardrails import mask
from tenants import vault
from tenants.notifications import links
from tenants.notifications.models import Channel
from tenants.notifications.outbox import Message, cut
from tenants.notifications.services import SERVICES, apprise_url

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT_SEC = 60
# @channel and @everyone, and the forms of Slack and Discord in angle brackets. Not the @ of an e-mail address.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|(?i:@(?=everyone|here|channel))|<(?=[!@#])")
_DISCORD_MARKUP = re.compile(r"[\\*_~`|\[\]<>#]")
_WORD_JOINER = "\u2060"

# Its warnings are shown with the channel. In the log they would stand unmasked, with no tenant in scope.
logging.getLogger("apprise").propagate = False


def client(url: str) -> "Apprise | None":
    """None if Apprise can't use the URL. Nothing is sent."""
    from apprise import Apprise, AppriseAsset

    apprise = Apprise(asset=AppriseAsset(app_id="Autonomy", app_desc="Autonomy", async_mode=False))
    return apprise if apprise.add([url]) else None


def as_sent(kind: str, message: Message) -> tuple[str, str]:
    """The title and the body. Apprise escapes text for services that take HTML or Markdown, but not for Discord."""
    texts = [message.title, cut(message.body, SERVICES[kind].longest_body)]
    if kind == Channel.Kind.DISCORD:
        texts = [_DISCORD_MARKUP.sub(r"\\\g<0>", text) for text in texts]
    if kind != Channel.Kind.EMAIL:
        texts = [_MENTION.sub(rf"\g<0>{_WORD_JOINER}", text) for text in texts]
    return texts[0], "\n\n".join(filter(None, [texts[1], links.to_page(message.path or "/")]))


def send(channel: Channel, message: Message) -> str:
    """Why it failed, or nothing. No transaction may be open."""
    try:
        secret = vault.reveal(channel.secret_name)
        apprise = client(apprise_url(channel.kind, secret, channel.address))
    except Refused as error:
        return str(error)
    if apprise is None:
        return "Apprise can't use this channel's address. Remove the channel, and add it again."
    title, body = as_sent(channel.kind, message.masked())
    return_connection()
    result = apprise.notify(body, title, body_format="text", timeout=TIMEOUT_SEC, log_level=logging.WARNING)
    if result:
        return ""
    said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
    if channel.kind == Channel.Kind.NTFY:
        said = said.replace(f"'{secret.rpartition('/')[2]}'", "")
    return cut(mask(storable(said), vault.policy())[0], 500) or "The service did not take the message."
