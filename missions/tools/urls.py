"""Web addresses as people and models write them, and when two of them are the same."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from httpx2 import URL

MAX_LENGTH = 2_000

_IN_TEXT = re.compile(r"https?://(?:[^\s<>\"`\\()\[\]]|\([^\s<>\"()]{0,200}\))+", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+-]*:(?!\d)", re.IGNORECASE)
_AROUND_A_WORD = ".,;:!?'\"`*<>()[]“”„‘’«»。，、"


def parse(text: str) -> "URL | None":
    """The address as it would be sent, or None if it is no web address. Without a scheme it is https."""
    import httpx2

    text = text.strip()
    if len(text) > MAX_LENGTH:
        return None
    try:
        url = httpx2.URL(text if _OTHER_SCHEME.match(text) else f"https://{text}").copy_with(fragment=None)
        usable = url.scheme in ("http", "https") and url.host and not url.userinfo and 0 < (url.port or 1) < 2**16
    except (httpx2.InvalidURL, ValueError):
        return None
    return url if usable and b"%" not in url.raw_host else None


def site(url: "URL") -> str:
    """The host, with its port if that is not the usual one."""
    return url.netloc.decode()


def key(text: str) -> str:
    """Short, and the same for two spellings of one address. Empty if it is none."""
    url = parse(text)
    if url is None:
        return ""
    path, mark, query = url.raw_path.partition(b"?")
    return hashlib.sha256(url.netloc + path.removesuffix(b"/") + mark + query).hexdigest()[:24]


def keys(addresses: Iterable[str]) -> str:
    return " ".join(filter(None, map(key, addresses)))


def in_text(text: str) -> Iterator[str]:
    return (match[0].rstrip(".,;:!?'*|") for match in _IN_TEXT.finditer(text.replace("\\/", "/")))


def typed_in(text: str) -> Iterator[str]:
    """What a person may have meant as an address. They leave out the scheme, and put quotes around it."""
    yield from in_text(text)
    for word in text.split():
        if "." in word or ":" in word:
            yield from (word, word.strip(_AROUND_A_WORD))


def is_under(address: str, rule_target: str, *, subdomains: bool) -> bool:
    """Whether a rule's target covers an address. The target is a host, and may go on with a port and a folder."""
    subdomains = subdomains or rule_target.startswith("*.")
    url, rule = parse(address), parse(rule_target.removeprefix("*."))
    if url is None or rule is None or rule.port not in (None, url.port):
        return False
    host, ruled = url.raw_host.rstrip(b"."), rule.raw_host.rstrip(b".")
    folder = unquote(rule.path).rstrip("/")
    on_host = host == ruled or (subdomains and host.endswith(b"." + ruled))
    return on_host and f"{unquote(url.path)}/".startswith(f"{folder}/")
