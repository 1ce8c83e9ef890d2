"""Read a text file in whatever encoding it was saved, and change it without disturbing the rest."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

_BOM = "\ufeff"
_SAMPLE = 8192
_NEVER_IN_TEXT = re.compile("[\0\x02-\x06\x0e-\x19]")
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_WORD_PAST_ASCII = re.compile(rb"[\w.]{0,12}[\x80-\xff][\w.\x80-\xff]{0,12}")
_USUAL_ENCODINGS = ("utf-8", "cp1252")
_KEEPING_STRAY_BYTES = "surrogateescape"


class Unreadable(Exception):
    """A file can't be read or changed as asked. The message is a sentence that names the cause."""


@dataclass(frozen=True)
class Decoded:
    """A text file: `text` has no byte-order mark, and its line ends are "\\n"."""

    content: bytes
    encoding: str
    exact: str  # the text with its mark and line ends as saved
    is_guess: bool = False

    @cached_property
    def text(self) -> str:
        return with_newlines(self.exact.removeprefix(_BOM))

    def doubt(self) -> str:
        """For a guess: a sentence that says so, with a word that another usual encoding would read differently."""
        if not self.is_guess:
            return ""
        words = [match[0] for _, match in zip(range(20), _WORD_PAST_ASCII.finditer(self.content), strict=False)]
        for other in _USUAL_ENCODINGS:
            for word in words:
                guessed, instead = word.decode(self.encoding, "replace"), word.decode(other, "replace")
                if guessed != instead and "\ufffd" not in guessed + instead:
                    return f"Its encoding is a guess: {self.encoding}. In {other}, “{guessed}” would be “{instead}”."
        return f"Its encoding is a guess: {self.encoding}."

    def encode(self, text: str) -> bytes:
        """The file's bytes with `text` as its text: in its own encoding, and with each kept line's own end."""
        text = with_newlines(text)
        head = _shared_start(self.text, text)
        tail = _shared_start(self.text[head:][::-1], text[head:][::-1])
        return self._spliced(head, len(self.text) - tail, text[head : len(text) - tail])

    def _spliced(self, start: int, end: int, new: str) -> bytes:
        """The file's bytes with `new` in place of `text[start:end]`. The bytes around it are copied."""
        start, end = self._exact_position(start), self._exact_position(end)
        before, after = self.exact[:start], self.exact[end:]
        line_ends = dict(_LINE.findall(self.exact[start:end])[::-1])
        crlf = self.exact.count("\r\n")
        counts = Counter({"\n": self.exact.count("\n") - crlf, "\r\n": crlf, "\r": self.exact.count("\r") - crlf})
        usual = counts.most_common(1)[0][0]
        *lines, last = new.split("\n")
        new = "".join(line + (line_ends.get(line) or usual) for line in lines) + last
        try:
            head, middle, tail = (part.encode(self.encoding, _KEEPING_STRAY_BYTES) for part in (before, new, after))
        except UnicodeEncodeError as error:
            raise Unreadable(
                f"The file is saved as {self.encoding}, which can't hold {error.object[error.start]!r}. "
                "To have it in UTF-8, delete it and write it anew."
            ) from error
        changed = self.content[: len(head)] + middle + self.content[len(self.content) - len(tail) :]
        if changed.decode(self.encoding, "replace") != (head + middle + tail).decode(self.encoding, "replace"):
            raise Unreadable(f"The file is saved as {self.encoding}, and this edit would damage the text around it.")
        return changed

    def _exact_position(self, position: int) -> int:
        position += self.exact.startswith(_BOM)
        for pair in re.finditer("\r\n", self.exact):
            if pair.start() >= position:
                break
            position += 1
        return position


def decode(content: bytes, encoding: str = "") -> Decoded:
    """In the given encoding, or else as a browser would: by its mark, by what it declares, or by its bytes."""
    from w3lib.encoding import html_to_unicode, read_bom

    has_mark = bool(read_bom(content)[0])
    if encoding and not has_mark:
        return _in_encoding(content, encoding)
    encoding, text = html_to_unicode(None, content)
    start = text[:_SAMPLE]
    if encoding == "replacement" or len(_NEVER_IN_TEXT.findall(start)) > 1 + len(start) // 100:  # allow a stray NUL
        raise Unreadable("The file is binary, or text in no known encoding. If it is text, save it as UTF-8.")
    if has_mark:
        return Decoded(content, encoding, _BOM + text)
    return Decoded(content, encoding, text, is_guess=encoding != "utf-8" and not content.isascii())


def _in_encoding(content: bytes, name: str) -> Decoded:
    try:
        encoding = codecs.lookup(name).name
        encoding = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(encoding, encoding)
        return Decoded(content, encoding, content.decode(encoding, _KEEPING_STRAY_BYTES))
    except UnicodeError:
        raise Unreadable(f"The file is not text in {name}.") from None
    except (LookupError, ValueError):
        raise Unreadable(f"There is no encoding named {name}. Try utf-8, cp1252 or cp1250.") from None


def _shared_start(one: str, other: str) -> int:
    """By halving, so that a large file is compared in C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
