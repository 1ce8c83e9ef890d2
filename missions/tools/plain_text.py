"""Read a text file in whatever encoding it was saved, and change it without disturbing the rest."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

_BOM = "\ufeff"
_SAMPLE = 8192
_NEVER_IN_TEXT = re.compile("[\0\x02-\x06\x0e-\x19]")
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


class Unreadable(Exception):
    """A file can't be read or changed as asked. The message is a sentence that names the cause."""


@dataclass(frozen=True)
class Decoded:
    """A text file: `text` has no byte-order mark, and its line ends are "\\n"."""

    content: bytes
    encoding: str
    exact: str  # the text with its mark and line ends as saved

    @cached_property
    def text(self) -> str:
        return _with_newlines(self.exact.removeprefix(_BOM))

    def encode(self, text: str) -> bytes:
        """The file's bytes with `text` as its text: in its own encoding, and with each kept line's own end."""
        text = _with_newlines(text)
        head = _shared_start(self.text, text)
        tail = _shared_start(self.text[head:][::-1], text[head:][::-1])
        return self.splice(head, len(self.text) - tail, text[head : len(text) - tail])

    def splice(self, start: int, end: int, new: str) -> bytes:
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
            head, middle, tail = (part.encode(self.encoding) for part in (before, new, after))
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Unreadable(f"The file is saved as {self.encoding}, which can't hold {character!r}.") from error
        changed = self.content[: len(head)] + middle + self.content[len(self.content) - len(tail) :]
        if changed.decode(self.encoding, "replace") != before + new + after:
            raise Unreadable(f"The file is saved as {self.encoding}, and this edit would damage the text around it.")
        return changed

    def _exact_position(self, position: int) -> int:
        position += self.exact.startswith(_BOM)
        for pair in re.finditer("\r\n", self.exact):
            if pair.start() >= position:
                break
            position += 1
        return position


def decode(content: bytes) -> Decoded:
    """As a browser would: by its byte-order mark, else by what it declares, else by what its bytes suggest."""
    from w3lib.encoding import html_to_unicode, read_bom

    encoding, text = html_to_unicode(None, content)
    start = text[:_SAMPLE]
    if encoding == "replacement" or len(_NEVER_IN_TEXT.findall(start)) > 1 + len(start) // 100:  # allow a stray NUL
        raise Unreadable("The file is binary, or text in no known encoding. If it is text, save it as UTF-8.")
    return Decoded(content, encoding, _BOM + text if read_bom(content)[0] else text)


def replace_once(content: bytes, old: str, new: str) -> bytes:
    """The file with `new` in place of `old`, which must occur exactly once. Line ends match whatever their kind."""
    file = decode(content)
    old = _with_newlines(old)
    if not old:
        raise Unreadable("The text to replace is empty.")
    start = file.text.find(old)
    if start < 0:
        raise Unreadable("The text to replace was not found. Read the file and copy it exactly, spaces included.")
    if file.text.find(old, start + 1) >= 0:
        times = max(2, file.text.count(old))  # count() misses places that overlap
        raise Unreadable(f"The text to replace was found {times} times. Add the lines around the one that you mean.")
    return file.splice(start, start + len(old), _with_newlines(new))


def _shared_start(one: str, other: str) -> int:
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
