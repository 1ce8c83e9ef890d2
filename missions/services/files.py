"""A mission's files, as people read and add to them."""

import stat
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath
from typing import BinaryIO

from django.http import FileResponse, StreamingHttpResponse

from foundation.errors import Invalid, NotFound, TooLarge
from foundation.event_kinds import EventKind
from missions.lifecycle import state
from missions.models import Mission
from missions.services import clones
from missions.workspace import adding, lookalikes
from missions.workspace import service as workspaces
from missions.workspace.archive import zip_stream
from missions.workspace.files import (
    MAX_FILE_BYTES,
    DiskFull,
    Entry,
    Folder,
    MissingFile,
    WorkspaceError,
    path_parts,
    printable,
)
from tenants.access import Actor
from tenants.models import Role

FILL_WAIT_SEC = 60


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except MissingFile as error:
        raise NotFound(str(error)) from None
    except DiskFull as error:
        raise TooLarge(str(error)) from None
    except WorkspaceError as error:
        raise Invalid(str(error), field="path") from None


@dataclass(frozen=True)
class Listing:
    """One page."""

    files: list[Entry]
    next: str | None
    left_out: list[str]
    """The folders that can be rebuilt, and were not entered."""
    folders: list[str] = field(default_factory=list)


def whole_folder(mission: Mission) -> Folder:
    """An old run's clone is filled again first."""
    workspace = mission.workspace
    if workspace.is_shrunk:
        with workspaces.locked(workspace, FILL_WAIT_SEC):
            clones.fill(workspace)
    return workspace.folder


def _as_typed(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def listing(mission: Mission, after: str, limit: int, folder: str = "", words: str = "") -> Listing:
    """The files under a folder that sort after a path, and have each of the words in their path from there."""
    rebuildable, wanted, start = workspaces.rebuildable(mission.workspace), _as_typed(words).split(), after.split("/")

    def is_wanted(path: str) -> bool:
        name = _as_typed(path[len(top) :])
        return all(word in name for word in wanted) and printable(path).split("/") > start

    with refusing():
        top = "/".join(path_parts(folder))
        entries = whole_folder(mission).walk(top, rebuildable, is_wanted)
        found = [Entry(printable(entry.path), entry.size) for entry in islice(entries, limit + 1)]
    return Listing(found[:limit], found[-2].path if len(found) > limit else None, rebuildable.left_out)


def contents(mission: Mission, folder: str, after: str, limit: int) -> Listing:
    """What one folder holds: its folders, and then its files. A cursor is a name, with a "/" after a folder's."""
    rebuildable = workspaces.rebuildable(mission.workspace)
    with refusing():
        files, prefix = whole_folder(mission), "".join(f"{part}/" for part in path_parts(folder))
        names = sorted((not is_folder, name) for name, is_folder in files.names(folder).items())
        first = bisect_right(names, (not after.endswith("/"), after.removesuffix("/"))) if after else 0
        page = names[first : first + limit]
        folders = [prefix + name for is_file, name in page if not is_file]
        folders = [printable(path) for path in folders if not rebuildable(path, files.has_in(path))]
        found = [(prefix + name, files.status(prefix + name)) for is_file, name in page if is_file]
    entries = [Entry(printable(path), each.st_size) for path, each in found if each and stat.S_ISREG(each.st_mode)]
    cursor = printable(page[-1][1]) + "/" * (not page[-1][0]) if first + limit < len(names) else None
    return Listing(entries, cursor, list(map(printable, rebuildable.skipped)), folders)


def open_file(mission: Mission, path: str) -> BinaryIO:
    """A result is there even in a clone that has shrunk."""
    with refusing():
        folder = mission.workspace.folder
        path = lookalikes.as_saved(folder, path)
        return (folder if folder.is_file(path) else whole_folder(mission)).open(path)


def download(mission: Mission, path: str) -> FileResponse:
    return as_download(open_file(mission, path), path)


def as_download(file: BinaryIO, path: str) -> FileResponse:
    """Always as an attachment of no type, so that a browser never runs what an agent wrote."""
    response = FileResponse(
        file, as_attachment=True, filename=PurePosixPath(path).name, content_type="application/octet-stream"
    )
    response.block_size = 256 * 1024  # each block is handed from one thread to another, and Django's are 4 KB
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response


def download_zip(mission: Mission, folder: str = "") -> StreamingHttpResponse:
    with refusing():
        files = whole_folder(mission)
        files.names(folder)  # once the answer has begun, it is too late to refuse
    headers = {"Content-Disposition": f'attachment; filename="mission-{mission.id}.zip"'}
    return StreamingHttpResponse(
        zip_stream(files, workspaces.rebuildable(mission.workspace), folder), "application/zip", headers=headers
    )


def whole(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """An upload's chunks. One that breaks off raises, so that half a file never replaces a whole one."""
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"A file can be at most {MAX_FILE_BYTES >> 20} MB.")
    for chunk in chunks:
        size -= len(chunk)
        yield chunk
    if size:
        raise Invalid("The upload broke off before its end.")


def upload(actor: Actor, mission: Mission, path: str, content: bytes | Iterable[bytes], *, replace: bool = True) -> str:
    """Without `replace`, a file that has the name is kept under another. Says what it added."""
    actor.require(Role.OPERATOR)
    folder = mission.workspace.folder
    with refusing(), workspaces.locked(mission.workspace):
        clones.fill(mission.workspace)
        path = added = lookalikes.as_added(folder, folder.clean(path))
        if replace:
            folder.write(path, content)
        else:
            added = adding.in_words(path, adding.add(folder, path, content))
        if mission.config.track_changes:
            workspaces.note_attached(mission.workspace, [path])
    with state.changing(mission.id) as change:
        change.record(EventKind.FILE_ATTACHED, f"Attached {added}", path=path, by=actor.name)
    return added
