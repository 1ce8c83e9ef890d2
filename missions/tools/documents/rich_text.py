"""Marks raised and lowered text in an .rtf, which anydoc would read flat."""

import re

_SHIFTED = re.compile(
    rb"(?<!\\)(\\(super|sub)(?![a-z]) ?"
    rb"(?:[\r\n]|\\(?!nosupersub|plain|par\b|u-?\d)[a-z]++-?\d*+ ?)*+)"  # further formatting
    rb"((?:[^\\{}]|\\'[0-9a-fA-F]{2}|\\u-?\d+ ?)++)"
)
_LEFT_OUT = {
    "headers and footers": re.compile(rb"\{\\(?:header|footer)[lrf]?(?![a-z])"),
    "comments": re.compile(rb"\\annotation(?![a-z])"),
}


def prepare(content: bytes) -> tuple[bytes, list[str]]:
    """The changed file, and notes for the reader."""

    def marked(found: re.Match[bytes]) -> bytes:
        tag = found[2][:3]
        return found[1] + b"<%s>%s</%s>" % (tag, found[3], tag) if found[3].strip() else found[0]

    notes = [f"Its {what} are not shown." for what, pattern in _LEFT_OUT.items() if pattern.search(content)]
    return _SHIFTED.sub(marked, content), notes
