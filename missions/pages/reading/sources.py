"""The two sets of files that the viewer reads: a workspace as it is now, and what a mission handed over."""

import io
from abc import ABC, abstractmethod
from functools import cached_property
from typing import BinaryIO

from django.urls import reverse

from foundation.markup import Place
from foundation.media import image_type
from missions.models import Handover, Mission
from missions.services import files, handovers


class Source(ABC):
    # The names of its URLs, which each take a mission's id and a path.
    page: str
    image: str
    download: str
    frame: str

    def __init__(self, mission: Mission) -> None:
        self.mission = mission

    @abstractmethod
    def open(self, path: str) -> BinaryIO: ...

    @classmethod
    def place(cls, mission_id: str, document: str, top_heading: int) -> Place:
        return Place(
            document,
            page_of=lambda path: reverse(cls.page, args=[mission_id, path]),
            image_of=lambda path: reverse(cls.image, args=[mission_id, path]) if image_type(path) else "",
            top_heading=top_heading,
        )


class Live(Source):
    page, image, download, frame = "mission-file", "mission-image", "mission-download", "mission-frame"

    def open(self, path: str) -> BinaryIO:
        return files.open_file(self.mission, path)


class Frozen(Source):
    page, image, download, frame = "deliverable", "deliverable-image", "deliverable-download", "deliverable-frame"

    @cached_property
    def handover(self) -> Handover:
        return handovers.get(self.mission)

    def open(self, path: str) -> BinaryIO:
        return io.BytesIO(handovers.content(self.handover, path))
