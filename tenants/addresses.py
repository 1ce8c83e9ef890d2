"""The address guard: which addresses a tenant's requests may reach."""

import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from django.conf import settings

# IPv6 ranges whose last 32 bits are an IPv4 address that a gateway will connect to.
_CARRY_IPV4 = [ipaddress.ip_network(net) for net in ("64:ff9b::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "::/96")]


class AddressRefused(Exception):
    def __init__(self, host: str, port: int) -> None:
        super().__init__(
            f"{host}:{port} is a private address. The administrator can allow it with the box beside the address "
            "in Settings, or with AUTONOMY_PRIVATE_HOSTS."
        )


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _CARRY_IPV4):
            ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.is_site_local:
            return False
        elif ip.sixtofour:
            ip = ip.sixtofour
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def endpoint(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def host_entry(url: str) -> str:
    """The `host:port` that allows this URL and nothing else."""
    host, port = endpoint(url)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_listed(host: str, port: int, entries: Iterable[str]) -> bool:
    host = host.lower().rstrip(".")
    names = (host, f"[{host}]", f"[{host}]:{port}") if ":" in host else (host, f"{host}:{port}")
    return any(entry.strip().lower() in names for entry in entries)


def permitted_addresses(host: str, port: int, also_allowed: str = "") -> list[str]:
    """The addresses to connect to. Connect to these, never to the name again, which could then lead elsewhere."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except UnicodeError as error:
        raise OSError(f"{host} is not a valid host name") from error
    addresses = list(dict.fromkeys(str(info[4][0]) for info in found))
    if not is_listed(host, port, (*settings.PRIVATE_HOSTS, also_allowed)) and not all(map(is_public, addresses)):
        raise AddressRefused(host, port)
    return addresses


def allowed_entry(url: str, *, may_allow: bool, allowed_before: str = "") -> str:
    """Checks an address as it is saved, and returns the private `host:port` to allow with it, if any."""
    entry = host_entry(url)
    if entry == allowed_before:
        return entry
    try:
        permitted_addresses(*endpoint(url))
    except OSError:
        return ""  # it may be down for now; each connection is checked in any case
    except AddressRefused:
        if not may_allow:
            raise
        return entry
    return ""
