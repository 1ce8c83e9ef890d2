"""Lets an old clone give up all that can be had again, and fills it again on demand.

It keeps each file that differs from its first commit. Its git objects go to a store that the clones of one repository
share, where git finds them as alternates. Both directions can be cut short and repeated. Call them in a helper, under
the locks of the clone and of the store.
"""

import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, ObjectType

from missions.workspace.cloned import SHRUNK
from missions.workspace.files import MAX_FILE_BYTES, Folder, WorkspaceError, ancestors
from missions.workspace.git_rules import RULE_FILES
from missions.workspace.history import History
from missions.workspace.rebuildable import Rebuildable
from missions.workspace.repository import GIT_ERRORS, open_repository
from missions.workspace.versions import Contents

_ASIDE = ".git/autonomy-unfinished"
_ALTERNATES = "info/alternates"
# What is noted of a tracked file that stays, or that had other line endings than its blob. The rest is not listed.
_KEPT, _CRLF = "kept", "crlf"


def shrink(root: Path, history_folder: Path, base: str, store: Path, results: list[str], finished_at: float) -> None:
    """The caller has made the file SHRUNK, empty. Nothing goes before this has written there what does."""
    files, history = Folder(root), History(root, history_folder, of_clone=True)
    repository, access = open_repository(root), stat.S_IMODE(root.stat().st_mode)
    stays = history.touched() | set(results)
    noted, given_up, blobs = {}, [], set()
    for path, blob in _files_in(repository[base].peel(pygit2.Tree)):
        content = None if path in stays else _plain_content(files, path, blob.filemode & access)
        if content is None or content not in (blob.data, _with_crlf(blob.data)):
            noted[path] = _KEPT
            continue
        if content != blob.data:
            noted[path] = _CRLF
        given_up.append(path)
        blobs.add(str(pygit2.hash(content)))
    environments = _spare_environments(files, history, results, finished_at)
    _copy_objects(repository, store)
    _note(root, json.dumps({"access": access, "files": noted}))

    history.give_up(blobs)
    for path in given_up:
        with suppress(WorkspaceError), files.parent(path) as (folder, name):  # in a read-only folder it stays
            os.unlink(name, dir_fd=folder)
    for path in sorted({folder for each in given_up for folder in ancestors(each)}, reverse=True):
        with suppress(WorkspaceError), files.parent(path) as (folder, name):
            if stat.S_IMODE(os.lstat(name, dir_fd=folder).st_mode) == access:
                os.rmdir(name, dir_fd=folder)
    for path in environments:
        shutil.rmtree(root / path, ignore_errors=True)
    _borrow_objects(root / ".git", store)


def fill(root: Path, history_folder: Path, base: str) -> None:
    """What a person has put in a file's place stays. The environments don't come back."""
    try:
        if noted := json.loads((root / SHRUNK).read_text() or "{}"):
            _take_objects_back(root / ".git" / "objects")
            repository, contents = open_repository(root), Contents(history_folder)
            for path, blob in _files_in(repository[base].peel(pygit2.Tree)):
                if (how := noted["files"].get(path)) != _KEPT:
                    content = _with_crlf(blob.data) if how == _CRLF else blob.data
                    contents.add(content)  # for a restore point, even if the file's place is taken
                    _put_back(root, path, content, blob.filemode & noted["access"])
            if not (root / ".git" / "index").exists():
                repository.index.read_tree(repository.head.peel(pygit2.Tree))
                repository.index.write()
            contents.flush()
            os.sync()
            History(root, history_folder, of_clone=True).checkpoint()
        (root / SHRUNK).unlink()
    except GIT_ERRORS as error:
        why = getattr(error, "strerror", None) or error
        raise WorkspaceError(f"The files of this old run could not be brought back: {why}") from None


def _files_in(tree: pygit2.Tree, prefix: str = "") -> Iterator[tuple[str, pygit2.Blob]]:
    """Without links, and the rules that showing the clone's changes needs."""
    for entry in tree:
        name = os.fsdecode(entry.raw_name or b"")
        if isinstance(entry, pygit2.Tree):
            yield from _files_in(entry, f"{prefix}{name}/")
        elif isinstance(entry, pygit2.Blob) and entry.filemode != FileMode.LINK and name not in RULE_FILES:
            yield prefix + name, entry


def _plain_content(files: Folder, path: str, mode: int) -> bytes | None:
    status = files.status(path)
    if status is None or status.st_mode != stat.S_IFREG | mode or status.st_size > MAX_FILE_BYTES:
        return None
    return files.read(path)


def _with_crlf(content: bytes) -> bytes:
    return content.replace(b"\n", b"\r\n")


def _put_back(root: Path, path: str, content: bytes, mode: int) -> None:
    """Not by `Folder.write`, which waits for the disk after each file."""
    is_blocked = any((root / folder).is_symlink() or (root / folder).is_file() for folder in ancestors(path))
    if is_blocked or os.path.lexists(root / path):
        return
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    aside = root / _ASIDE
    aside.write_bytes(content)
    aside.chmod(mode)
    aside.rename(root / path)


def _spare_environments(files: Folder, history: History, results: list[str], finished_at: float) -> list[str]:
    """Not one that holds a result, or anything that was changed after the run."""
    rebuildable = Rebuildable(files.root, history.standing)
    list(files.scan("", rebuildable, lambda path: False))
    needed = {folder for path in results for folder in (*ancestors(path), path)}
    return [
        path
        for path in rebuildable.skipped
        if path in rebuildable.environments - needed
        and all(status.st_ctime <= finished_at for _, status in files.scan(path))
    ]


def _note(root: Path, text: str) -> None:
    aside = root / _ASIDE
    aside.write_text(text)
    os.sync()  # the store's new objects too
    aside.replace(root / SHRUNK)
    os.sync()


def _copy_objects(repository: pygit2.Repository, store: Path) -> None:
    shared = pygit2.init_repository(store, bare=True)
    shared.config["gc.pruneExpire"] = "never"  # no branch refers to them
    if not any((store / "objects" / "pack").glob("*.idx")):
        _link_objects(Path(repository.path, "objects"), store / "objects")
        shared = open_repository(store)
    for each in repository.odb:
        if not shared.odb.exists(each):
            kind, content = repository.odb.read(each)[:2]
            shared.odb.write(ObjectType(kind), content)


def _link_objects(source: Path, target: Path) -> None:
    """Git never changes such a file. A pack goes before its index, by which git finds it."""
    for path in sorted([*source.glob("pack/pack-*"), *source.glob("[0-9a-f][0-9a-f]/*")], reverse=True):
        link = target / path.relative_to(source)
        link.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            link.hardlink_to(path)


def _borrow_objects(git_dir: Path, store: Path) -> None:
    objects = git_dir / "objects"
    # Relative, so that it holds in a data folder that was moved or restored.
    (objects / _ALTERNATES).write_text(os.path.relpath(store / "objects", objects) + "\n")
    os.sync()
    for path in sorted(objects.glob("pack/*")):
        path.unlink()
    for folder in objects.glob("[0-9a-f][0-9a-f]"):
        shutil.rmtree(folder)
    (git_dir / "index").unlink(missing_ok=True)


def _take_objects_back(objects: Path) -> None:
    """The sandbox does not show the store."""
    if (alternates := objects / _ALTERNATES).exists():
        if store := alternates.read_text().strip():
            _link_objects(objects / store, objects)
        os.sync()
        alternates.unlink()
