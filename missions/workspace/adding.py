"""Adding a person's file without losing the one that had its name."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, zip_longest
from pathlib import PurePosixPath

from missions.workspace.files import Folder


def add(folder: Folder, path: str, content: bytes | Iterable[bytes]) -> str:
    """Returns the path at which an earlier file with other content was kept, if there was one."""
    if not folder.is_file(path):
        folder.write(path, content)
        return ""
    own = PurePosixPath(path)
    names = (str(own.with_stem(f"{own.stem}.earlier{f'-{number}' * (number > 1)}")) for number in count(1))
    kept = next(name for name in names if folder.status(name) is None)
    folder.write(kept, _pieces(folder, path))
    try:
        folder.write(path, content)
    finally:
        if is_same := all(new == old for new, old in zip_longest(_pieces(folder, path), _pieces(folder, kept))):
            folder.delete(kept)
    return "" if is_same else kept


def in_words(path: str, kept: str) -> str:
    return f"{path}, and kept the earlier file of that name as {kept}" if kept else path


def _pieces(folder: Folder, path: str) -> Iterator[bytes]:
    with folder.open(path) as file:
        yield from iter(partial(file.read, 2**20), b"")
