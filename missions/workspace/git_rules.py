"""What a workspace's `.gitignore` and `.gitattributes` say of its paths."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import pygit2
from pygit2.enums import RepositoryOpenFlag

from missions.workspace.files import Folder, ancestors

RULE_FILES = (".gitignore", ".gitattributes")
FOLD_PAST = 10


class GitRules:
    """For one look at the workspace: it remembers each folder."""

    def __init__(self, folder: Folder, spare_repository: Path) -> None:
        """A workspace that is no repository borrows the bare `spare_repository`, in memory only."""
        self._folder = folder
        try:
            self._repository = pygit2.Repository(str(folder.root), RepositoryOpenFlag.NO_SEARCH)
            self._is_tracked: Callable[[str], bool] = lambda path: path in self._repository.index
        except pygit2.GitError:
            self._repository = pygit2.Repository(str(spare_repository), RepositoryOpenFlag.NO_SEARCH)
            self._is_tracked = lambda path: False
            if folder.root.is_dir():
                self._repository.workdir = str(folder.root)
        self._is_plain, self._ignored_folder = cache(self._has_plain_rules), cache(self._outermost_ignored)

    def matches(self, path: str) -> bool:
        """Whether a rule ignores the file, tracked or not."""
        parent = path.rpartition("/")[0]
        return bool(self._ignored_folder(parent)) or (self._is_plain(parent) and self._ask(path))

    def ignores(self, path: str) -> bool:
        try:
            return self.matches(path) and not self._is_tracked(path)
        except (pygit2.GitError, OSError):  # an index that libgit2 can't read, such as a sparse one
            return False

    def folded(self, paths: Sequence[str]) -> list[str]:
        """The ignored ones last, and a folder with many of them only as `name/`."""
        ignored = {path: self._ignored_folder(path.rpartition("/")[0]) for path in paths if self.ignores(path)}
        counts = Counter(ignored.values())
        last = (f"{top}/" if top and counts[top] > FOLD_PAST else path for path, top in ignored.items())
        return [*(path for path in paths if path not in ignored), *dict.fromkeys(last)]

    def conversion(self, path: str) -> Callable[[bytes], bytes] | None:
        """What `git add` would do to the file's content, such as to its line endings. It never runs a program."""
        filters = self._is_plain(path.rpartition("/")[0]) and self._repository.load_filter_list(_utf8(path))
        return filters.apply_to_buffer if filters else None

    def _ask(self, path: str) -> bool:
        return self._repository.path_is_ignored(_utf8(path))

    def _outermost_ignored(self, folder: str) -> str:
        if not folder:
            return ""
        parent = folder.rpartition("/")[0]
        return self._ignored_folder(parent) or (folder if self._is_plain(folder) and self._ask(f"{folder}/") else "")

    def _has_plain_rules(self, folder: str) -> bool:
        """libgit2 opens these by name: it would follow a link, and wait for ever on a pipe."""
        if folder and not self._is_plain(["", *ancestors(folder)][-1]):
            return False
        own = self._folder.status(folder) if folder else None
        if own and stat.S_ISLNK(own.st_mode):
            return False
        found = (self._folder.status(f"./{folder}/{name}") for name in RULE_FILES)
        return all(status is None or stat.S_ISREG(status.st_mode) for status in found)


def _utf8(path: str) -> str:
    """pygit2 can only ask about a name that is UTF-8."""
    return os.fsencode(path).decode(errors="replace")
