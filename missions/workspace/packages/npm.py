"""An npm registry's listing, written anew with the addresses of the public one, which npm maps to any mirror."""

import json
import re
from base64 import b64decode
from typing import Any
from urllib.parse import urljoin

from missions.workspace.packages.cache import ALGORITHMS
from missions.workspace.packages.listing import File, Listing

HOST = "registry.npmjs.org"
BRIEF = "application/vnd.npm.install-v1+json"
NAME = re.compile(r"(?:@[A-Za-z0-9][\w.-]{0,99}/[\w][\w.-]{0,99}|[A-Za-z0-9][\w.-]{0,99})", re.ASCII)
VERSION = re.compile(r"\d[\w.+-]{0,99}", re.ASCII)
# Any start, since a lock file may name a mirror that keeps its packages in a folder.
TARBALL = re.compile(rf"/(?P<name>{NAME.pattern})/-/(?:@[^/]+/)?(?P<file>[^/]+\.tgz)$", re.ASCII)


def accept(*, brief: bool) -> str:
    return f"{BRIEF}, application/json;q=0.8" if brief else "application/json"


def rewritten(name: str, body: bytes, content_type: str, url: str) -> Listing:
    """`url` is where the listing came from."""
    document, files = json.loads(body), {}
    for version, release in document.get("versions", {}).items():
        if VERSION.fullmatch(version) and (dist := release.get("dist", {})).get("tarball"):
            file_name = f"{name.rpartition('/')[2]}-{version}.tgz"
            files[file_name] = File(urljoin(url, dist["tarball"]), *_strongest(dist), version=version)
            dist["tarball"] = f"https://{HOST}/{name}/-/{file_name}"
    return Listing(json.dumps(document).encode(), BRIEF if BRIEF in content_type else "application/json", files)


def _strongest(dist: dict[str, Any]) -> tuple[str, str]:
    given = dict(re.findall(r"(\w+)-([A-Za-z0-9+/]+=*)", dist.get("integrity") or ""))
    if algorithm := next((each for each in ALGORITHMS if each in given), None):
        return algorithm, b64decode(given[algorithm]).hex()
    return ("sha1", dist["shasum"].lower()) if dist.get("shasum") else ("", "")
