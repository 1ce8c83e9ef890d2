"""Reduce an exchange to the little that the doom-loop detector needs, so that big results are never loaded again."""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, TypedDict

SEARCH_TOOLS = frozenset({"web_search", "search_files", "recall"})
FILE_CHANGING_TOOLS = frozenset({"write_file", "edit_file", "delete_file"})

_MOST_WORDS = 40
_LONGEST_DENOISED = 100_000  # a longer result is compared exactly
_SHORTEST_SUBSTANTIAL = 100


@dataclass(frozen=True)
class Exchange:
    """One tool call and its result. With no `tool` it is a reply that only talked, and `result` is its text."""

    tool: str
    arguments: dict[str, Any]
    result: str
    failed: bool = False


class Fingerprint(TypedDict):
    """An exchange's fingerprint, fit for JSON. A set of words is kept as their hashes, joined by spaces."""

    tool: str
    label: str  # the call, for a person
    excerpt: str  # the result, for a person
    call: str  # a hash of the exact call
    asked: str  # the words of the arguments that carry meaning
    gist: str  # a hash of the result without its noise
    substantial: bool  # the result says more than "ok" or "nothing found"
    failed: bool
    waited: bool
    error: str  # the words of an error that don't come from the arguments
    echo: str  # and those that do


_DURATION = r"(?:\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?|m|mins?|minutes?|h)(?![a-z]))+"
_NOISE = re.compile(
    # A countdown and a cursor look like noise, but show progress.
    rf"(?P<progress>\b(?:eta|remaining|left)\W{{1,4}}(?:{_DURATION}|[\d:]+)|\b{_DURATION} (?:left|remaining|to go)"
    r"|\b(?:last|next|cursor|offset)\w{0,20}\W{1,4}\d+(?![\d:-]))"
    r"|\b\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:z|[+-]\d\d:?\d\d)?"
    r"|(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b1[5-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b"
    rf"|(?<![\w.]){_DURATION}|(?:elapsed|took|duration|latency|uptime)\w{{0,10}}\W{{1,4}}[\d.]+[a-z]*"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]{6,}|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b"
    r"|(?:\b(?:p|request|trace|run)?|_)id\b\W{1,4}(?=[a-z_-]{0,20}\d)[\w-]+|\b(?:req|msg|evt)_\w{6,}|\bseed\W{1,3}\d+"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|\blocalhost:\d{5}"
    r"|\btmp(?=[\w.]{6})[\w.]+|\bpytest-\d+|/tmp/[\w.-]+(?=/)"
)
# All noise lies near one of these signs. `_NOISE` is slow, so it is kept away from the prose between them.
_SIGN = r"(?:[\dt_](?:(?<=\d)|(?<=t)mp|(?<=req_|msg_|evt_)))"  # one class first, which `re` scans for fastest
_SIGNS_IN_A_ROW = re.compile(rf"{_SIGN}(?:.{{0,150}}{_SIGN})*+")
_AROUND_A_SIGN = 50
# In an error these exchange with each try or edit, while the failure stays the same.
_ERROR_NOISE = re.compile(r"\b(?:attempt|retry|try|line) #?\d+|(?<=\.[a-z]{2}):\d+(?::\d+)?")
_EXIT_STATUS = re.compile(r"exit\w*(?: with)?(?: code| status)?\W*\d+")
_CACHE_BUSTER = re.compile(r"[?&](?:_|t|ts|cb|v|nocache|cachebust|refresh|retry|attempt|try|rand)=[^&]*|#.*")
_SLEEP = re.compile(r"(?:^|[;&|\n] *)sleep +\d")
_WORD = re.compile(r"[^\W_]+")
_SHELL_FILLER = re.compile(r"--?[a-z-]+|python3?|2>&1|&&|\.|")
_SMALL_WORDS = re.compile(r"an?|the|of|for|to|in|on|at|by|and|with|about|from|is|are|how|what|do|does|i|s|its?|please")


def fingerprint(exchange: Exchange) -> Fingerprint:
    arguments = json.dumps(exchange.arguments, sort_keys=True, ensure_ascii=False, default=str)
    gist = _gist(exchange)
    error = set(_WORD.findall(_EXIT_STATUS.sub("", gist))) if exchange.failed else set()
    echo = (
        error.intersection(_WORD.findall(" ".join(map(str, exchange.arguments.values())).lower())) if error else set()
    )
    shown = ", ".join(f"{name}={_shorten(repr(value), 60)}" for name, value in exchange.arguments.items())
    return Fingerprint(
        tool=exchange.tool,
        label=f"{exchange.tool}({_shorten(shown, 120)})" if exchange.tool else "A reply with no action",
        excerpt=_shorten(exchange.result, 120),
        call=_hash(exchange.tool + arguments),
        asked="" if exchange.tool in FILE_CHANGING_TOOLS else _pack(_asked(exchange)),
        gist=_hash(gist),
        substantial=len(gist) >= _SHORTEST_SUBSTANTIAL,
        failed=exchange.failed,
        waited=(exchange.tool == "wait" and not exchange.failed)
        or bool(_SLEEP.search(str(exchange.arguments.get("command")))),
        error=_pack(error - echo),
        echo=_pack(echo),
    )


def content_words(text: str) -> set[str]:
    """The words that carry a text's meaning, without their commonest English endings."""
    return {
        re.sub(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$", "", word)
        for word in _WORD.findall(text.casefold())
        if not _SMALL_WORDS.fullmatch(word)
    }


def _gist(exchange: Exchange) -> str:
    text = exchange.result.lower()
    if len(text) > _LONGEST_DENOISED:
        return text
    if exchange.tool in SEARCH_TOOLS:
        # Neither the heading that repeats the query nor the order of the hits is news.
        for value in exchange.arguments.values():
            query = str(value).lower()
            for echo in (f'"{query}"', f"'{query}'", f"“{query}”", f"for {query}", f"for: {query}"):
                text = text.replace(echo, "", 1)
        text = "\n".join(sorted(re.sub(r"^\d+[.)] ", "", line) for line in text.splitlines()))
    text = _without_noise(" ".join(text.split()))
    return _ERROR_NOISE.sub("~", text) if exchange.failed else text


def _without_noise(text: str) -> str:
    parts, done = [], 0
    for signs in _SIGNS_IN_A_ROW.finditer(text):
        start = max(done, text.rfind(" ", done, max(signs.start() - _AROUND_A_SIGN, 0)))
        space = text.find(" ", max(signs.end() + _AROUND_A_SIGN, done))
        end = len(text) if space < 0 else space
        parts += [text[done:start], _NOISE.sub(lambda match: match["progress"] or "~", text[start:end])]
        done = end
    return "".join(parts) + text[done:]


def _asked(exchange: Exchange) -> set[str]:
    words: set[str] = set()
    for name, value in exchange.arguments.items():
        if name == "command":
            parts = (part.strip("'\";").removeprefix("./").rstrip("/") for part in str(value).split())
            words.update(part for part in parts if not _SHELL_FILLER.fullmatch(part))
        elif name == "url":
            words.add(_CACHE_BUSTER.sub("", str(value)).rstrip("/").split("://")[-1].removeprefix("www."))
        elif name == "path":
            words.add("path=" + str(value).removeprefix("./").strip("/."))
        elif isinstance(value, str):
            words.update(f"{name}={word}" for word in content_words(value))
        elif exchange.tool not in SEARCH_TOOLS or name in ("page", "offset"):
            words.add(f"{name}={json.dumps(value, sort_keys=True, default=str)}")
    return words


def _pack(words: Iterable[str]) -> str:
    hashes = sorted(f"{zlib.crc32(word.encode(errors='replace')) >> 8:x}" for word in words)
    return " ".join(hashes) if len(hashes) <= _MOST_WORDS else _hash(" ".join(hashes))


def _hash(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def _shorten(text: str, most: int) -> str:
    """One line, with both ends kept: an error's cause often comes last."""
    if len(text) > most:
        text = f"{text[: most // 2]} … {text[-most // 2 :]}"
    return " ".join(text.replace("\0", " ").encode(errors="replace").decode().split())
