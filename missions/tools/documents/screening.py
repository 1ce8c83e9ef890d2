"""Whether a whole file may leave: in what a reader sees, and in what its format holds out of sight."""

import html
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO

from foundation.guardrails import Hit, Policy, blocked, mask
from missions.tools.documents import Cancelled, is_document, to_text
from missions.tools.documents.kinds import ZIP
from missions.tools.plain_text import Unreadable

MAX_UNPACKED_BYTES = 100_000_000
_IMAGE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_STREAM = re.compile(rb"(?<!end)stream\r?\n")
_TAG = re.compile(r"<[^<>]*>")
_STYLE = re.compile(r"</?(?:sup|sub|s|u)>|\*{2,3}|~~|`")


def first_hit(name: str, content: bytes, policy: Policy, cancelled: Cancelled) -> Hit | None:
    """A secret or a blocked phrase. Raises Unreadable for what can't be looked into, such as an archive."""
    text = "" if _IMAGE.match(content) else to_text(name, content, cancelled)
    for seen in {name, text, html.unescape(_TAG.sub("", text)), unstyled(text), unstyled(text).replace("*", "")}:
        if hit := _secret(seen, policy) or blocked(seen, policy):
            return hit
    # A format's own numbers and names would be taken for cards and phrases.
    keys_only = replace(policy, mask_cards=False, mask_national_ids=False)
    for part in _parts(content, cancelled) if is_document(name, content) else [content]:
        raw = part.replace(b"\0", b"").decode(errors="replace")  # without NUL, UTF-16 reads as ASCII
        words = html.unescape(_TAG.sub("", raw)) if raw.lstrip("\ufeff").startswith("<") else ""
        if hit := _secret(raw, keys_only) or _secret(words, keys_only):
            return hit
    return None


def unstyled(markdown: str) -> str:
    """Without the marks of a document's Markdown, which may stand in the middle of a secret."""
    return _STYLE.sub("", markdown)


def _secret(text: str, policy: Policy) -> Hit | None:
    return next(iter(mask(text, policy)[1]), None)


def _parts(content: bytes, cancelled: Cancelled) -> Iterator[bytes]:
    """The file, and all that is packed in it: properties, deleted text, formulas and embedded files."""
    room, waiting = MAX_UNPACKED_BYTES, [content]
    while waiting:
        yield (part := waiting.pop())
        for inner in _unpacked(part):
            if (room := room - len(inner)) < 0 or cancelled():
                raise Unreadable("The file is too large when unpacked.")
            waiting.append(inner)


def _unpacked(content: bytes) -> Iterator[bytes]:
    if content.startswith(ZIP):
        try:
            with zipfile.ZipFile(BytesIO(content)) as package:
                for member in package.infolist():
                    with package.open(member) as part:
                        yield part.read(MAX_UNPACKED_BYTES + 1)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
            raise Unreadable("A part of the file is damaged or encrypted.") from None
    elif b"%PDF-" in content[:1024]:
        for start in _STREAM.finditer(content):
            stream = content[start.end() : content.find(b"endstream", start.end())]
            try:
                yield zlib.decompressobj().decompress(stream, MAX_UNPACKED_BYTES + 1)
            except zlib.error:  # a picture, or not packed at all
                yield b""
