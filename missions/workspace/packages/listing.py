"""What the two kinds of registry have in common."""

from dataclasses import dataclass
from typing import Literal

Registry = Literal["pypi", "npm"]


class Refusal(Exception):
    """The gateway's answer to a request that it can't or won't serve. The command reads the message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, order=True)
class Package:
    registry: Registry
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True, slots=True)
class File:
    """One that a listing named."""

    url: str
    algorithm: str = ""
    digest: str = ""  # in hex
    version: str = ""  # empty for a file that only describes a package


@dataclass(frozen=True)
class Listing:
    """As a command gets it, with the upstream's files by the names that it gives them."""

    body: bytes
    content_type: str
    files: dict[str, File]
