"""A workspace as a zip file, made while it is being sent."""

import io
import os
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from missions.workspace.files import Folder, LeaveOut, MissingFile, printable
from missions.workspace.rebuildable import Rebuildable

_CHUNK_BYTES = 256 * 1024
_COMMENT_CHARACTERS = 10_000
_EARLIEST_ZIP_TIME = (1980, 1, 1, 0, 0, 0)
_LATEST_ZIP_TIME = (2107, 12, 31, 23, 59, 58)

# A header, or only a name if the size is not known beforehand; and the content.
ZipMember = tuple[zipfile.ZipInfo | str, Iterable[bytes]]


class _Outbox(io.RawIOBase):
    """Holds what zipfile writes until it is taken. As it can't seek, zipfile never goes back."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> Iterator[bytes]:
        data, self._chunks = b"".join(self._chunks), []
        if data:
            yield data


def zip_stream(folder: Folder, rebuildable: Rebuildable, path: str = "") -> Iterator[bytes]:
    """The regular files under a path, without links and `.git`. Its comment names the folders that it leaves out."""

    def comment() -> str:
        names = ", ".join(rebuildable.left_out)
        return names and f"Left out, because they can be rebuilt: {names}"

    return zip_of(members_of(folder, path=path, leave_out=rebuildable), comment)


def members_of(
    folder: Folder, under: str = "", path: str = "", leave_out: LeaveOut | None = None
) -> Iterator[ZipMember]:
    for entry in folder.walk(path, leave_out):
        try:
            file = folder.open(entry.path)
        except MissingFile:
            continue
        with file:
            yield _header(under + entry.path, os.fstat(file.fileno())), iter(partial(file.read, _CHUNK_BYTES), b"")


def zip_of(members: Iterable[ZipMember], comment: Callable[[], str] = str) -> Iterator[bytes]:
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w", zipfile.ZIP_DEFLATED) as archive:
        for header, chunks in members:
            with archive.open(header, "w", force_zip64=isinstance(header, str)) as member:
                for chunk in chunks:
                    member.write(chunk)
                    yield from outbox.take()
            yield from outbox.take()
        archive.comment = comment()[:_COMMENT_CHARACTERS].encode()
    yield from outbox.take()


def _header(path: str, status: os.stat_result) -> zipfile.ZipInfo:
    modified = min(max(time.localtime(status.st_mtime)[:6], _EARLIEST_ZIP_TIME), _LATEST_ZIP_TIME)
    # Windows takes a backslash for a separator, and would unpack "..\name" outside the chosen folder.
    header = zipfile.ZipInfo(printable(path).replace("\\", "%5C"), modified)
    header.compress_type = zipfile.ZIP_DEFLATED
    header.external_attr = (status.st_mode & 0o100777) << 16
    header.file_size = status.st_size
    return header
