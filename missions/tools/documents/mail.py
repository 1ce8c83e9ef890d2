"""An .eml file: its headers, its body, and what is attached."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from typing import Any

from missions.tools import markup
from missions.tools.documents.kinds import is_document, is_mail, without_lead
from missions.tools.plain_text import Unreadable, decode

MAX_DEPTH = 10  # of messages inside messages
_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")

Convert = Callable[[bytes, bool], str]


def read(content: bytes, convert: Convert, depth: int) -> str:
    """`convert` reads an attached document, given whether that is mail."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"It is inside more than {MAX_DEPTH} other messages.")
    return _message(message_from_bytes(without_lead(content), policy=policy.default), convert)


def _message(message: Any, convert: Convert) -> str:
    headers = "\n".join(f"{name}: {value}" for name in _HEADERS for value in message.get_all(name, ()))
    parts = list(_parts(message))
    body = [_text(part).strip() for part in parts if _is_body(part)]
    attached = [(part.get_filename() or part.get_content_type(), part) for part in parts if not _is_body(part)]
    if attached:
        headers += "\nAttached: " + ", ".join(name for name, _ in attached)
    return "\n\n".join(filter(None, [headers, *body, *(_attachment(name, part, convert) for name, part in attached)]))


def _parts(part: Any) -> Iterator[Any]:
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    inner = part.get_payload()
    if part.get_content_subtype() == "alternative":
        # A mail program shows the last form of the body. The plain one is often just a line that points to it.
        forms = [each for each in inner if each.is_multipart() or _is_body(each)]
        inner = [each for each in inner if each not in forms[:-1]]
    for each in inner:
        yield from _parts(each)


def _is_body(part: Any) -> bool:
    return part.get_content_type() in ("text/plain", "text/html") and not (part.is_attachment() or part.get_filename())


def _text(part: Any) -> str:
    content, text = part.get_payload(decode=True), None
    with suppress(LookupError, UnicodeError):  # it declares no encoding, or a wrong one
        text = content.decode(part.get_content_charset("utf-8")).replace("\r\n", "\n")
    text = decode(content).text if text is None else text
    return markup.whole_text("", text) if part.get_content_type() == "text/html" else text


def _attachment(name: str, part: Any, convert: Convert) -> str:
    content = part.get_payload(decode=True) or b""
    try:
        if part.is_multipart():
            text = "\n\n".join(_message(each, convert) for each in part.get_payload())
        elif is_document(name, content):
            text = convert(content, is_mail(name, content))
        elif part.get_content_maintype() == "text" or name.lower().endswith((".txt", ".csv", ".md", ".json")):
            text = _text(part)
        else:
            return f"[Attachment, not shown: {name} ({part.get_content_type()}, {len(content):,} bytes)]"
    except Unreadable as error:
        return f"[Attachment, not shown: {name}. {error}]"
    return f"[Attachment: {name}]\n{text.strip()}\n[End of {name}]"
