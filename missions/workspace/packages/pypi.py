"""Python's simple index: read in either of its forms, and written anew with the addresses of the public one."""

import json
import re
from html import escape
from typing import Any
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

import lxml.html

from missions.workspace.packages.cache import ALGORITHMS
from missions.workspace.packages.listing import File, Listing

FILES_HOST = "files.pythonhosted.org"
JSON = "application/vnd.pypi.simple.v1+json"
ACCEPT = f"{JSON}, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9])?")
FILE_NAME = re.compile(r"(\w[\w.+!-]{0,240}?)\.(?:whl|tar\.gz|tar\.bz2|zip)(?:\.metadata)?", re.ASCII)
_PATH_ON_PYPI = re.compile(r"/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$")
_PASSED_ON = ("requires-python", "yanked", "size", "upload-time")

Entry = dict[str, Any]


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def owners_of(file_name: str) -> list[str]:
    """The projects that may list it. An old source archive does not show where its name ends."""
    ends = [found.start() for found in re.finditer(r"-(?=v?\d)", file_name)][: 1 if ".whl" in file_name else 3]
    return [normal(file_name[:end]) for end in ends if NAME.fullmatch(file_name[:end])]


def rewritten(name: str, body: bytes, content_type: str, url: str, *, as_json: bool, kept_host: str = "") -> Listing:
    """`url` is where the listing came from. Files on `kept_host` keep their address."""
    files, entries = {}, []
    for given in json.loads(body)["files"] if "json" in content_type else _links(body):
        if not (parts := FILE_NAME.fullmatch(file_name := given["filename"])):
            continue
        source = urldefrag(urljoin(url, given["url"])).url
        version = parts[1][len(name) + 1 :].partition("-")[0]
        file = files[file_name] = File(source, *_strongest(given.get("hashes")), version=version or "?")
        entry = {key: given[key] for key in _PASSED_ON if given.get(key) is not None}
        shown = source if urlsplit(source).netloc == kept_host else _public_url(name, file_name, source)
        entry |= {"filename": file_name, "url": shown, "hashes": _hashes(given.get("hashes"))}
        if metadata := given.get("core-metadata", given.get("dist-info-metadata")):
            address = urlsplit(file.url)
            beside = address._replace(path=f"{address.path}.metadata").geturl()
            files[f"{file_name}.metadata"] = File(beside, *_strongest(metadata))
            entry["core-metadata"] = _hashes(metadata) or True
        entries.append(entry)
    if as_json:
        page = {"meta": {"api-version": "1.0"}, "name": name, "files": entries}
        return Listing(json.dumps(page).encode(), JSON, files)
    return Listing("\n".join(["<!DOCTYPE html>", *map(_anchor, entries)]).encode(), "text/html; charset=utf-8", files)


def _public_url(name: str, file_name: str, source: str) -> str:
    """Where PyPI has it. If a mirror does not tell, then the address from which PyPI redirects to it."""
    if found := _PATH_ON_PYPI.search(urlsplit(source).path):
        return f"https://{FILES_HOST}/packages{found[0]}"
    kind = file_name.split("-")[-3] if file_name.endswith(".whl") and file_name.count("-") > 3 else "source"
    return f"https://{FILES_HOST}/packages/{kind}/{name[0]}/{name}/{quote(file_name)}"


def _hashes(given: object) -> dict[str, str]:
    known = given if isinstance(given, dict) else {}
    return {algorithm: known[algorithm].lower() for algorithm in ALGORITHMS if known.get(algorithm)}


def _strongest(given: object) -> tuple[str, str]:
    return next(iter(_hashes(given).items()), ("", ""))


def _links(body: bytes) -> list[Entry]:
    entries = []
    for link in lxml.html.document_fromstring(b"<html>" + body).iterfind(".//a[@href]"):
        address = urlsplit(link.attrib["href"])
        metadata = link.get("data-core-metadata") or link.get("data-dist-info-metadata")
        entries.append(
            {
                "filename": unquote(str(address.path).rpartition("/")[2]),
                "url": link.attrib["href"],
                "hashes": _named_hash(str(address.fragment)),
                "requires-python": link.get("data-requires-python"),
                "upload-time": link.get("data-upload-time"),
                "yanked": "data-yanked" in link.attrib and (link.get("data-yanked") or True),
                "core-metadata": metadata and metadata != "false" and _named_hash(metadata),
            }
        )
    return entries


def _named_hash(text: str) -> dict[str, str]:
    algorithm, _, digest = text.partition("=")
    return {algorithm: digest}


def _anchor(entry: Entry) -> str:
    attributes = {"href": entry["url"], "data-requires-python": entry.get("requires-python")}
    if entry["hashes"]:
        attributes["href"] += "#" + "=".join(_strongest(entry["hashes"]))
    if yanked := entry.get("yanked"):
        attributes["data-yanked"] = "" if yanked is True else yanked
    if metadata := entry.get("core-metadata"):
        attributes["data-core-metadata"] = "true" if metadata is True else "=".join(_strongest(metadata))
    written = " ".join(f'{key}="{escape(value)}"' for key, value in attributes.items() if value is not None)
    return f"<a {written}>{entry['filename']}</a><br>"
