"""A workspace's files, reached so that no path and no link leads out of its folder.

A command in the sandbox can swap any name for a link at any moment. So no path is checked first and used later:
each folder is opened from the one before it, without following links, and the work is done on that descriptor.
"""

import errno
import os
import re
import secrets
import stat
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

MAX_FILE_BYTES = 100 * 1024 * 1024
MAX_DEPTH = 64
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 2048
SANDBOX_ROOT = "/workspace"
# A model is given these as a person's words, so what agents did to them is never forgotten.
CONVENTIONS = ("AGENTS.md", "CLAUDE.md")

_SECOND_NS = 1_000_000_000
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
UNFINISHED_WRITE = re.compile(r"\.autonomy-[0-9a-f]{16}\.tmp")

LeaveOut = Callable[[str, Callable[[str], bool]], bool]
"""Whether to stay out of a folder, given its path and which names it has."""
Wanted = Callable[[str], bool]


class WorkspaceError(Exception):
    """The message is a plain sentence that a model or a person can act on."""


class MissingFile(WorkspaceError):
    """Nothing is at the path."""


class DiskFull(WorkspaceError):
    """There is no room to write."""


@dataclass(frozen=True)
class Entry:
    path: str
    size: int


def printable(path: str) -> str:
    """A path that is safe to store as text or show: bytes that are not UTF-8 become escapes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def ancestors(path: str) -> list[str]:
    """The folders that lead to a clean path, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def is_git_name(name: str) -> bool:
    """Whether some file system takes the name for `.git`. macOS ignores case and invisible characters."""
    if not name.isascii():
        name = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return name.lower() == ".git"


def is_fresh(status: os.stat_result) -> bool:
    """Whether it changed so lately that it could change again in the same tick of the file system's clock."""
    tick = _SECOND_NS // 50 if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    return time.time_ns() - status.st_ctime_ns < tick


def is_bare_repository(has: Callable[[str], bool]) -> bool:
    """Whether git would take a folder for a repository, and obey its settings, given which names it has."""
    return has("HEAD") and (has("commondir") or (has("objects") and has("refs")))


def _has_room(size: int) -> None:
    """Not a lambda, so that a folder can be sent to a helper."""


class Folder:
    def __init__(self, root: Path, take_room: Callable[[int], None] = _has_room) -> None:
        """`take_room` is told of bytes before they are written, and may raise DiskFull."""
        self.root, self._take_room = root, take_room

    def clean(self, path: str) -> str:
        """The canonical relative form of a path."""
        parts = path_parts(path)
        if not parts:
            raise WorkspaceError("The path names no file. Give one such as notes.md.")
        return "/".join(parts)

    def open(self, path: str) -> BinaryIO:
        with self.parent(path) as (folder, name):
            _require_file(path, os.lstat(name, dir_fd=folder))
            # O_NONBLOCK, because the name may have become a pipe since.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                _require_file(path, os.fstat(descriptor))
            except WorkspaceError:
                os.close(descriptor)
                raise
            return os.fdopen(descriptor, "rb")

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_FILE_BYTES:
                raise _too_large(path)
            return file.read(size)

    def read_or_none(self, path: str) -> bytes | None:
        try:
            return self.read(path)
        except MissingFile:
            return None

    def is_file(self, path: str) -> bool:
        """Whether a regular file is there. False too for a path that is not allowed."""
        status = self.status(path)
        return status is not None and stat.S_ISREG(status.st_mode)

    def status(self, path: str) -> os.stat_result | None:
        """The status of whatever is at the path (of a link itself), or None if nothing can be reached there."""
        try:
            with self.parent(path) as (folder, name):
                return os.lstat(name, dir_fd=folder)
        except WorkspaceError:
            return None

    def has_in(self, folder: str) -> Callable[[str], bool]:
        """For asking a `LeaveOut` about one folder, without listing it."""
        return lambda name: self.status(f"{folder}/{name}") is not None

    def write(self, path: str, content: bytes | Iterable[bytes], *, mode: int | None = None) -> None:
        """Replace the file in one step, or leave it as it was.

        Without `mode` the file keeps its own. With one, the new file may also take the place of a link.
        """
        if mode is None:
            self._refuse_new_repository(self.clean(path))
        with _explained(path):
            self._take_room(0)  # before any folder is made
        with self.parent(self.changeable(path), create=True) as (folder, name):
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=folder)
                if mode is None or not stat.S_ISLNK(status.st_mode):
                    _require_file(path, status)
                mode = status.st_mode & 0o777 if mode is None else mode
            with replacing(folder, name) as temporary:
                descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
                with os.fdopen(descriptor, "wb") as file:
                    if mode is not None:
                        os.fchmod(descriptor, mode)
                    for chunk in [content] if isinstance(content, bytes) else content:
                        if file.tell() + len(chunk) > MAX_FILE_BYTES:
                            raise _too_large(path)
                        self._take_room(len(chunk))
                        file.write(chunk)
                    file.flush()
                    os.fsync(descriptor)

    def delete(self, path: str) -> None:
        """Remove a file, or a link itself."""
        with self.parent(self.changeable(path)) as (folder, name):
            if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                raise WorkspaceError(f"{printable(path)} is a folder. Delete its files one by one.")
            os.unlink(name, dir_fd=folder)
            os.fsync(folder)

    def remove_unfinished_write(self, path: str) -> None:
        """What a killed process left beside a path. The caller holds the workspace's lock, so none is under way."""
        with self.parent(path) as (folder, _):
            for name in filter(UNFINISHED_WRITE.fullmatch, os.listdir(folder)):  # noqa: PTH208
                os.unlink(name, dir_fd=folder)

    def walk(self, path: str = "", leave_out: LeaveOut | None = None, wanted: Wanted | None = None) -> Iterator[Entry]:
        """The regular files at or under a path, each folder's names in sorted order, without `.git`.

        `leave_out` is asked about each folder below the path. `wanted` spares a look at each file that it declines.
        """
        for found, status in self.scan(path, leave_out, wanted):
            if stat.S_ISREG(status.st_mode):
                yield Entry(found, status.st_size)

    def scan(
        self, path: str = "", leave_out: LeaveOut | None = None, wanted: Wanted | None = None
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Like `walk`, but with folders, links and special files too. A folder that is left out is not entered."""
        parts = path_parts(path)
        if any(map(is_git_name, parts)):
            return
        top = "/".join(parts)
        if parts:
            with self.parent(path) as (folder, name):
                status = os.lstat(name, dir_fd=folder)
            yield top, status
            if not stat.S_ISDIR(status.st_mode):
                return
        with _explained(path or "The workspace"), self._descend(parts, create=False) as folder:
            yield from _scan(folder, top, _names(folder), leave_out, wanted)

    def names(self, path: str = "") -> dict[str, bool]:
        """What one folder holds, and whether each is a folder itself."""
        parts = path_parts(path)
        if any(map(is_git_name, parts)):
            return {}
        with _explained(path or "The workspace"), self._descend(parts, create=False) as folder:
            return _names(folder)

    @contextmanager
    def parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """The descriptor of the folder that holds a path, and the last name. An OSError inside is explained."""
        *folders, name = self.clean(path).split("/")
        with _explained(path), self._descend(folders, create=create) as folder:
            yield folder, name

    @contextmanager
    def _descend(self, names: list[str], *, create: bool) -> Iterator[int]:
        folder = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for depth, name in enumerate(names, 1):
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                        os.fsync(folder)
                try:
                    child = os.open(name, _FOLDER_FLAGS, dir_fd=folder)
                except OSError as error:
                    if error.errno not in (errno.ENOTDIR, errno.ELOOP):
                        raise
                    path = "/".join(names[:depth])
                    if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
                        raise _link_refused(path) from error
                    kind = WorkspaceError if create else MissingFile
                    raise kind(f"{printable(path)} is a file, not a folder.") from error
                os.close(folder)
                folder = child
            yield folder
        finally:
            os.close(folder)

    def _refuse_new_repository(self, path: str) -> None:
        for step in [*ancestors(path), path]:
            parent, _, name = step.rpartition("/")
            if name.lower() in ("head", "objects", "refs", "commondir") and self._completes_repository(parent, name):
                raise WorkspaceError(f"{printable(step)} would make its folder a git repository. Use another name.")

    def _completes_repository(self, parent: str, name: str) -> bool:
        def exists(sibling: str) -> bool:
            return self.status(f"./{parent}/{sibling}") is not None

        return not exists(name) and is_bare_repository(lambda other: other.lower() == name.lower() or exists(other))

    def changeable(self, path: str) -> str:
        path = self.clean(path)
        if any(map(is_git_name, path.split("/"))):
            raise WorkspaceError(f"{printable(path)} can't be changed: .git is read-only.")
        return path


def unfinished_name() -> str:
    """A new name that no listing shows."""
    return f".autonomy-{secrets.token_hex(8)}.tmp"


@contextmanager
def replacing(folder: int, name: str) -> Iterator[str]:
    """A temporary name in a folder. What the block makes under it then replaces `name`, atomically and durably."""
    temporary = unfinished_name()
    try:
        yield temporary
        os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary, dir_fd=folder)
        raise
    os.fsync(folder)


def path_parts(path: str) -> list[str]:
    try:
        encoded = os.fsencode(path)
    except UnicodeEncodeError as error:
        raise WorkspaceError("The path holds a character that no file name can have.") from error
    if b"\0" in encoded:
        raise WorkspaceError("The path holds a NUL character, which no file name can have.")
    if len(encoded) > MAX_PATH_BYTES:
        raise WorkspaceError(f"The path is longer than {MAX_PATH_BYTES} bytes. Use a shorter one.")
    if path.startswith(("/", "~/")):
        given = PurePosixPath(path)
        advice = str(given.relative_to(SANDBOX_ROOT)) if given.is_relative_to(SANDBOX_ROOT) else given.name
        raise WorkspaceError(
            f"{printable(path)} is an absolute path. "
            f"Give one relative to the workspace, such as {printable(advice) or 'notes.md'}"
        )
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise WorkspaceError(f"{printable(path)} holds '..'. Give a path inside the workspace, without '..'.")
    if len(parts) > MAX_DEPTH:
        raise WorkspaceError(f"The path is more than {MAX_DEPTH} levels deep. Use fewer folders.")
    if any(len(name) > MAX_NAME_BYTES for name in encoded.split(b"/")):
        raise WorkspaceError(f"A name in the path is longer than {MAX_NAME_BYTES} bytes. Use a shorter one.")
    return parts


def _names(folder: int) -> dict[str, bool]:
    with os.scandir(folder) as entries:
        return {
            entry.name: entry.is_dir(follow_symlinks=False)
            for entry in entries
            if not (is_git_name(entry.name) or UNFINISHED_WRITE.fullmatch(entry.name))
        }


def _scan(
    folder: int, top: str, names: dict[str, bool], leave_out: LeaveOut | None, wanted: Wanted | None
) -> Iterator[tuple[str, os.stat_result]]:
    prefix = f"{top}/" if top else ""
    if prefix.count("/") >= MAX_DEPTH:
        return
    for name in sorted(names):
        path = prefix + name
        if (wanted and not names[name] and not wanted(path)) or len(os.fsencode(path)) > MAX_PATH_BYTES:
            continue
        try:
            status = os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            continue
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            with suppress(OSError):
                child = os.open(name, _FOLDER_FLAGS, dir_fd=folder)
                try:
                    inside = _names(child)
                    if not (leave_out and leave_out(path, inside.__contains__)):
                        yield from _scan(child, path, inside, leave_out, wanted)
                finally:
                    os.close(child)


def _require_file(path: str, status: os.stat_result) -> None:
    if stat.S_ISLNK(status.st_mode):
        raise _link_refused(path)
    if stat.S_ISDIR(status.st_mode):
        raise WorkspaceError(f"{printable(path)} is a folder, not a file.")
    if not stat.S_ISREG(status.st_mode):
        raise WorkspaceError(f"{printable(path)} is a pipe, socket or device, not a regular file.")


def _link_refused(path: str) -> WorkspaceError:
    return WorkspaceError(f"{printable(path)} is a symbolic link, and links are not followed. Use the real path.")


def _too_large(path: str) -> WorkspaceError:
    return WorkspaceError(f"{printable(path)} is larger than the limit of {MAX_FILE_BYTES >> 20} MB for one file.")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise MissingFile(f"{printable(path)} does not exist.") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"The disk is full, so {printable(path)} was left as it was.") from error
        raise WorkspaceError(f"{printable(path)} can't be used: {error.strerror or error}.") from error
