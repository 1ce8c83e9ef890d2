"""Names and texts that look the same and are spelt differently, as a Mac, a word processor or a web page saves them."""

import os
import re
import unicodedata
from contextlib import suppress
from difflib import get_close_matches

from missions.workspace.files import Folder, WorkspaceError, path_parts, printable

_SPACES = "[ \u00a0\u2000-\u200a\u202f\u205f]"
_INVISIBLE = "[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
MOST_NAMES_COMPARED = 5000


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", re.sub(_SPACES, " ", re.sub(_INVISIBLE, "", text)))


def pattern_for(text: str) -> str:
    """A regular expression for the text, and for whatever looks just like it."""

    def spellings(letter: str) -> str:
        if letter == " ":
            return _SPACES
        decomposed = unicodedata.normalize("NFD", letter)
        return re.escape(letter) if decomposed == letter else f"(?:{letter}|{decomposed})"

    return f"{_INVISIBLE}*".join(map(spellings, _plain(text) or text))


def spelt_out(text: str) -> str:
    """With an escape for each character that can't be seen or is easily taken for another."""
    return "".join(
        letter if letter == "\n" or " " <= letter <= "~" or letter.isalpha() else ascii(letter)[1:-1] for letter in text
    )


def _names_in(folder: Folder, parts: list[str]) -> list[str]:
    with suppress(WorkspaceError), folder.parent("/".join([*parts, "_"])) as (descriptor, _):
        return os.listdir(descriptor)  # noqa: PTH208
    return []


def as_saved(folder: Folder, path: str) -> str:
    """The path with each name that is not there replaced by the one that looks like it, if there is just one."""
    if folder.status(path):
        return path
    try:
        typed = path_parts(path)
    except WorkspaceError:
        return path
    found: list[str] = []
    for name in typed:
        if not folder.status("/".join([*found, name])):
            wanted = _plain(name)
            alike = [each for each in _names_in(folder, found) if _plain(each) == wanted]
            name = alike[0] if len(alike) == 1 else name
        found.append(name)
    return path if found == typed else "/".join(found)


def as_added(folder: Folder, path: str) -> str:
    """For a person's file: composed, as a command would type it, unless the folder has it in another spelling."""
    return as_saved(folder, unicodedata.normalize("NFC", path))


def nearest(folder: Folder, path: str) -> str:
    """For a path that is not there: a neighbour with nearly its name, spelt out."""
    *parents, name = path_parts(path)
    names = {each.casefold(): each for each in _names_in(folder, parents)[:MOST_NAMES_COMPARED]}
    close = get_close_matches(name.casefold(), names, 1, 0.85)
    return spelt_out(printable("/".join([*parents, names[close[0]]]))) if close else ""
