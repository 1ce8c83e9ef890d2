"""Text as a search compares it."""

import unicodedata
from functools import lru_cache


def folded(text: str) -> str:
    """In lower case and without accents. Each character keeps its place."""
    return text.lower() if text.isascii() else text.translate({ord(char): _plain(char) for char in set(text)})


@lru_cache(maxsize=10_000)
def _plain(char: str) -> str:
    parts = unicodedata.normalize("NFD", char.lower())
    return parts[0] if all("\u0300" <= mark <= "\u036f" for mark in parts[1:]) else char


def folded_words(text: str) -> list[str]:
    return folded(unicodedata.normalize("NFC", text)).split()
