"""The addresses in messages. A worker binds none itself, so `up` leaves its own in the data folder."""

import ipaddress
from pathlib import Path
from urllib.parse import quote, urlsplit

from django.conf import settings

from tenants.scoping import current_tenant

DEFAULT_URL = "http://127.0.0.1:8000"


def _file() -> Path:
    return Path(settings.DATA_DIR) / "address"


def remember(url: str) -> None:
    _file().touch(0o600)
    _file().write_text(url)


def base_url() -> str:
    return settings.PUBLIC_URL or (_file().exists() and _file().read_text().strip()) or DEFAULT_URL


def to_page(path: str) -> str:
    """It names the tenant, for a reader who belongs to several."""
    return f"{base_url()}{path}{'&' if '?' in path else '?'}tenant={quote(current_tenant().slug)}"


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
