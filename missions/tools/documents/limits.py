"""What a conversion gives, how far it may go, and why it may refuse."""

from dataclasses import dataclass

MAX_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 250_000_000
MAX_CHARACTERS = 50_000_000
MAX_PAGES = 5_000
MAX_CELLS = 5_000_000  # with the empty ones between the others
MAX_SECONDS = 120

ENCRYPTED = "The file is encrypted. Save a copy without the password."
AN_ARCHIVE = "The file is a zip archive, and no document. Unpack it first."


@dataclass(frozen=True)
class Converted:
    text: str
    scanned: tuple[int, ...] = ()
