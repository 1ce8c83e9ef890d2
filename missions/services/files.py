"""A mission's files, as people read and add to them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import dropwhile, islice
from pathlib import PurePosixPath

from django.http import FileResponse, StreamingHttpResponse

from foundation.errors import Invalid, NotFound, TooLarge
from foundation.event_kinds import EventKind
from missions.lifecycle import state
from missions.models import Mission
from missions.workspace import adding
from missions.workspace import service as workspaces
from missions.workspace.archive import zip_stream
from missions.workspace.files import MAX_FILE_BYTES, DiskFull, Entry, MissingFile, WorkspaceError, printable
from tenants.access import Actor
from tenants.models import Role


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


def listing(mission: Mission, after: str, limit: int) -> tuple[list[Entry], str | None]:
    """The files that sort after a path and, if there are more, the path to go on after."""
    with refusing():
        entries = (Entry(printable(entry.path), entry.size) for entry in mission.workspace.folder.walk())
        found = list(islice(dropwhile(lambda entry: entry.path.split("/") <= after.split("/"), entries), limit + 1))
    return found[:limit], found[-2].path if len(found) > limit else None


def download(mission: Mission, path: str) -> FileResponse:
    """Always as an attachment of no type, so that a browser never runs what an agent wrote."""
    with refusing():
        file = mission.workspace.folder.open(path)
    response = FileResponse(
        file, as_attachment=True, filename=PurePosixPath(path).name, content_type="application/octet-stream"
    )
    response.block_size = 256 * 1024  # each block is handed from one thread to another, and Django's are 4 KB
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response


def download_zip(mission: Mission) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="mission-{mission.id}.zip"'}
    return StreamingHttpResponse(zip_stream(mission.workspace.folder), "application/zip", headers=headers)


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
        path = added = folder.clean(path)
        if replace:
            folder.write(path, content)
        else:
            added = adding.in_words(path, adding.add(folder, path, content))
    with state.changing(mission.id) as change:
        change.record(EventKind.FILE_ATTACHED, f"Attached {added}", path=path, by=actor.name)
    return added
