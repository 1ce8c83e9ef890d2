"""Lets finished clones of one repository keep a single copy of what they have in common, by hard links.

Each still has all its files, so whatever reads one needs to know nothing of this. Tools, uploads and undo replace a
file and never write into it. Only a command does, so the links are parted before one runs.
The caller holds the lock of each workspace.
"""

import filecmp
import os
import shutil
import stat
import tempfile
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from missions.workspace.files import Folder, WorkspaceError, replacing
from missions.workspace.models import Workspace

MOST_PACKS = 50  # git looks in each for every object


def _mark(clone: Workspace) -> Path:
    """In `.git`, where no agent can write and no listing looks."""
    return clone.own_folder / ".git" / "autonomy-shared"


def is_shared(clone: Workspace) -> bool:
    return bool(clone.repository) and _mark(clone).exists()


def share(clone: Workspace, earlier: Workspace | None, results: Container[str]) -> None:
    """Link what `clone` has in common with an earlier one that is shared already. Later ones may then link to it.

    The paths in `results` are never linked, so that no edit in one run's folder can change what another run made.
    """
    _mark(clone).touch()
    if earlier and is_shared(earlier):
        _share_packs(clone.own_folder / ".git" / "objects", earlier.own_folder / ".git" / "objects")
        _link_equal_files(clone.own_folder, earlier.own_folder, results)
        for unchanging in ("objects", "pieces"):
            if (clone.history_folder / unchanging).is_dir():
                _link_equal_files(clone.history_folder / unchanging, earlier.history_folder / unchanging)


def part(clone: Workspace) -> None:
    """Give it a copy of its own of each file that it shares."""
    if not is_shared(clone):
        return
    files = Folder(clone.own_folder)
    for path, status in _regular_files(files):
        if status.st_nlink > 1:
            with files.parent(path) as (folder, name), replacing(folder, name) as temporary:
                shutil.copy2(files.root / path, (files.root / path).with_name(temporary))
    os.sync()
    _mark(clone).unlink()


def _regular_files(files: Folder) -> Iterator[tuple[str, os.stat_result]]:
    return ((path, status) for path, status in files.scan() if stat.S_ISREG(status.st_mode))


def _link_equal_files(root: Path, earlier_root: Path, left_out: Container[str] = ()) -> None:
    files, earlier = Folder(root), Folder(earlier_root)
    for path, status in _regular_files(files):
        other = earlier.status(path)
        if path in left_out or not other or (other.st_mode, other.st_size) != (status.st_mode, status.st_size):
            continue
        # One that can't be linked, as in a read-only folder, stays a copy.
        with suppress(OSError, WorkspaceError):
            if other.st_ino != status.st_ino and filecmp.cmp(root / path, earlier_root / path, shallow=False):
                with files.parent(path) as (folder, name), replacing(folder, name) as temporary:
                    os.link(earlier_root / path, temporary, dst_dir_fd=folder)


def _share_packs(objects: Path, earlier_objects: Path) -> None:
    """One new commit makes a clone's pack differ. So it takes the earlier packs, and a small one of what they lack."""
    import pygit2

    own, theirs = ({path.name for path in (each / "pack").glob("pack-*")} for each in (objects, earlier_objects))
    if len(theirs) >= 2 * MOST_PACKS:  # each has an index
        return
    # A pack before its index, by which git finds it.
    for name in sorted(theirs, reverse=True):
        link, source = objects / "pack" / name, earlier_objects / "pack" / name
        if not (link.exists() and link.samefile(source)):
            with Folder(link.parent).parent(name) as (folder, _), replacing(folder, name) as temporary:
                os.link(source, temporary, dst_dir_fd=folder)
    if own <= theirs:
        return
    try:
        known = pygit2.OdbBackendPack(str(earlier_objects))
        lacking = pygit2.PackBuilder(pygit2.Repository(str(objects.parent)))
        for each in pygit2.OdbBackendPack(str(objects)):
            if not known.exists(each):
                lacking.add(each)
        with tempfile.TemporaryDirectory(dir=objects) as scratch:
            if len(lacking):
                lacking.write(scratch)
            os.sync()
            for made in sorted(Path(scratch).iterdir(), reverse=True):
                theirs.add(made.replace(objects / "pack" / made.name).name)
    except pygit2.GitError as error:
        raise WorkspaceError(f"The clone's objects can't be read: {error}") from error
    for name in sorted(own - theirs):
        (objects / "pack" / name).unlink()
