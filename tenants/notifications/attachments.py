"""The files that go with a message. They are read and checked as it is sent, against the secrets of that moment."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Protocol

from django.template.defaultfilters import truncatechars

from foundation.guardrails import mask
from tenants import vault
from tenants.notifications.models import Channel, MainFile
from tenants.notifications.services import SERVICES

log = logging.getLogger(__name__)

MAX_FILES = 5
WITHHELD_NAMED = 5
CHECK_FOR_SEC = 60  # all of a message's files, so that the channel's lease outlasts it


class Withheld(Exception):
    """Its message says why, as the end of a sentence: "it is empty"."""


class Source(Protocol):
    """The app that has missions."""

    def main_files(self, mission_ids: Sequence[str]) -> list[MainFile]: ...

    def checked_content(self, file: MainFile, is_late: Callable[[], bool]) -> bytes:
        """Raises Withheld."""


_source: Source


def take_from(source: Source) -> None:
    global _source
    _source = source


def main_files(mission_ids: Sequence[str]) -> list[MainFile]:
    return _source.main_files(mission_ids) if mission_ids else []


@dataclass
class Parcel:
    attached: list[tuple[MainFile, bytes]] = field(default_factory=list)
    withheld: list[tuple[MainFile, str]] = field(default_factory=list)

    @property
    def contents(self) -> dict[str, bytes]:
        """By names that differ, and that can't break out of a header."""
        named: dict[str, bytes] = {}
        for place, (file, content) in enumerate(self.attached, 1):
            name = re.sub(r'[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"\\]', "_", PurePosixPath(file.path).name)
            while name in named:
                name = f"{place}-{name}"
            named[name] = content
        return named

    @property
    def note(self) -> str:
        lines = [
            f"Withheld: {_short(file.path, 60)} of “{_short(file.mission_title, 40)}”, because {why}."
            for file, why in self.withheld[:WITHHELD_NAMED]
        ]
        if (more := len(self.withheld) - WITHHELD_NAMED) > 0:
            lines.append(f"And {more} more. The link leads to them all.")
        return "\n".join(lines)

    def refused(self) -> "Parcel":
        why = "the service did not take the message with files"
        return Parcel(withheld=[*self.withheld, *((file, why) for file, _ in self.attached)])


def _short(text: str, most: int) -> str:
    return truncatechars(" ".join(mask(text, vault.policy())[0].split()), most)


def pack(channel: Channel, files: Sequence[MainFile]) -> Parcel:
    parcel, limit = Parcel(), SERVICES[channel.kind].file_bytes
    give_up_at = time.monotonic() + CHECK_FOR_SEC
    for file in files if channel.attach_deliverable else ():
        try:
            _require_room(parcel, file, limit)
            parcel.attached.append((file, _source.checked_content(file, lambda: time.monotonic() > give_up_at)))
        except Withheld as why:
            parcel.withheld.append((file, str(why)))
        except Exception:  # the message must still go
            log.exception("A deliverable of the mission %s could not be checked", file.mission_id)
            parcel.withheld.append((file, "it could not be checked for secrets"))
    return parcel


def _require_room(parcel: Parcel, file: MainFile, limit: int) -> None:
    if not file.size:
        raise Withheld("it is empty")
    if file.size > limit:
        raise Withheld(f"it is larger than {limit // 10**6} MB")
    if len(parcel.attached) == MAX_FILES:
        raise Withheld(f"a message carries at most {MAX_FILES} files")
    if file.size + sum(len(content) for _, content in parcel.attached) > limit:
        raise Withheld(f"a message carries at most {limit // 10**6} MB")
