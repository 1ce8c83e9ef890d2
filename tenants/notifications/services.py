"""From what is typed into a form to an Apprise URL.

Apprise makes its own connections, and some of its parameters name other hosts or local files. So each typed value
must match a pattern that leaves no room for one, and the rest of the URL is written here.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlencode, urlsplit

from django.conf import settings

from foundation.errors import Conflict, Invalid
from foundation.values import WrongFields
from tenants.notifications.models import Channel

Kind = Channel.Kind
NO_SMTP = "This instance can't send e-mail until its administrator sets AUTONOMY_SMTP_URL and AUTONOMY_MAIL_FROM."
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Part:
    """One field of a form. The pattern's group is what is kept of it."""

    field: str
    pattern: str
    advice: str

    def read(self, typed: Mapping[str, str | None]) -> str:
        match = re.fullmatch(self.pattern, typed.get(self.field) or "", re.ASCII)
        if match is None:
            raise Invalid(f"{self.field}: {self.advice}", field=self.field)
        return match[1]


@dataclass(frozen=True)
class Service:
    url: str
    secret: Part | None = None
    address: Part | None = None
    longest_body: int = 3000  # characters
    file_bytes: int = 8_000_000  # of one message's files together


SERVICES: dict[str, Service] = {
    Kind.SLACK: Service(
        "slack://{secret}?format=text&image=no&footer=no",
        Part(
            "webhook_url",
            r"(?i:https://)?(?i:hooks\.slack\.com)/services/(T[A-Z0-9]+/[A-Z0-9]+/[A-Za-z0-9]+)/?",
            "Paste the address of an incoming webhook. It starts with https://hooks.slack.com/services/.",
        ),
        file_bytes=0,
    ),
    Kind.TELEGRAM: Service(
        "tgram://{secret}/{address}?preview=no&detect=no&overflow=split",
        Part("bot_token", r"(?:bot)?(\d{5,20}:[\w-]{20,100})", "Paste the token from BotFather, such as 123456:ABC…"),
        Part("chat_id", r"(-?\d{1,20}|@[A-Za-z]\w{3,31})", "Give a chat's number, or a public channel's @name."),
    ),
    Kind.DISCORD: Service(
        "discord://{secret}?format=text&avatar=no&flags=4&overflow=split",  # flags=4: no previews of links
        Part(
            "webhook_url",
            r"(?i:https://)?(?i:(?:ptb\.|canary\.)?discord(?:app)?\.com)/api(?:/v\d+)?/webhooks/(\d+/[\w-]+)/?",
            "Paste the address of a channel's webhook. It starts with https://discord.com/api/webhooks/.",
        ),
        longest_body=1400,
    ),
    Kind.NTFY: Service(
        "ntfys://{secret}?mode=cloud&image=no&overflow=split",
        Part(
            "topic",
            r"(?i:(?:https?://)?ntfy\.sh/)?([\w-]{1,64})/?",
            "Give a topic on ntfy.sh: letters, digits, dashes and underscores.",
        ),
        file_bytes=2_000_000,
    ),
    Kind.EMAIL: Service(
        "",
        address=Part(
            "email",
            r"(?i:mailto:)?([A-Za-z0-9_][\w.+'-]{0,63}@(?=.{4,189}$)(?:[A-Za-z0-9-]+\.)+[A-Za-z][A-Za-z0-9-]+)",
            "Give one e-mail address, with no name around it.",
        ),
        longest_body=30_000,
    ),
    Kind.APPRISE: Service(
        "{secret}", Part("apprise_url", r"([A-Za-z][\w+.-]*://\S+)", "Give one Apprise URL, such as json://host/path.")
    ),
}


def read_form(kind: str, typed: Mapping[str, str | None]) -> tuple[str, str]:
    """The channel's secret and its address."""
    service = SERVICES[kind]
    takes = [part.field for part in (service.secret, service.address) if part]
    if stray := next((name for name, value in typed.items() if value and name not in takes), None):
        raise WrongFields({stray: f"A channel of the kind {kind} takes only {' and '.join(takes)}."})
    secret, address = (part.read(typed) if part else "" for part in (service.secret, service.address))
    # With its host, or a topic that is an ordinary word would be masked wherever that word stands.
    return f"ntfy.sh/{secret}" if kind == Kind.NTFY else secret, address


def apprise_url(kind: str, secret: str, address: str, *, to_send: bool = False) -> str:
    """Only `to_send` may a server be asked anything."""
    if kind == Kind.EMAIL:
        return _mail_url(address, to_send)
    return SERVICES[kind].url.format(secret=secret, address=address)


def can_send_mail() -> bool:
    return bool(settings.SMTP_URL and settings.MAIL_FROM)


def _mail_url(address: str, to_send: bool) -> str:
    if not can_send_mail():
        raise Conflict(NO_SMTP)
    server = urlsplit(settings.SMTP_URL)
    host = server.hostname or ""
    mode = "ssl" if server.scheme == "smtps" else "insecure" if host in _LOOPBACK else "starttls"
    port = server.port or {"ssl": 465, "starttls": 587, "insecure": 25}[mode]
    if mode == "insecure" and server.password and to_send and not _lacks_starttls(host, port):
        mode = "starttls"
    options = {"smtp": host, "mode": mode, "from": settings.MAIL_FROM, "to": address, "format": "text"}
    if server.username:
        options |= {"user": unquote(server.username), "pass": unquote(server.password or "")}
    return f"mailto://{f'[{host}]' if ':' in host else host}:{port}?{urlencode(options, quote_via=quote)}"


def _lacks_starttls(host: str, port: int) -> bool:
    """A relay on this machine may do without. If it has STARTTLS, or doesn't say, no password goes before that."""
    import smtplib

    try:
        with smtplib.SMTP(host, port, timeout=10) as server:
            server.ehlo_or_helo_if_needed()
            return not server.has_extn("starttls")
    except OSError:
        return False
