"""Clones an administrator's git repository into a workspace, and brings the result back as a branch.

It all goes through libgit2, which runs no hook and no filter program.
"""

import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, RepositoryOpenFlag

from missions.workspace.files import Folder, WorkspaceError, ancestors, is_git_name, printable

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")
_GIT_ERRORS = (pygit2.GitError, OSError, ValueError, KeyError)


def clone(source: Path, root: Path) -> None:
    """Check out the source's last commit in `root`, which is empty or not there yet."""
    origin = _open(source)
    if origin.head_is_unborn:
        raise WorkspaceError(f"{source} has no commit yet. Commit something there first.")
    if origin.is_shallow:
        raise WorkspaceError(f"{source} is a shallow clone. Run `git fetch --unshallow` there first.")
    if root.exists() and any(root.iterdir()):
        raise WorkspaceError("The workspace already has files, so a repository can't be cloned into it.")
    try:
        # Given a URL and not a path, libgit2 copies the objects and makes no hard links.
        pygit2.clone_repository(source.resolve().as_uri(), str(root))
    except _GIT_ERRORS as error:
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True, exist_ok=True)
        raise WorkspaceError(f"{source} could not be cloned: {error}") from error


def apply_as_branch(source: Path, root: Path, changed_paths: Sequence[str], branch: str, message: str) -> str:
    """Commit the present state of the paths on top of the cloned commit, as a new branch. Returns the commit's id."""
    origin, workspace = _open(source), _open(root)
    reference = f"refs/heads/{branch}"
    if "\0" in branch or branch.startswith("-") or branch == "HEAD" or not pygit2.reference_is_valid_name(reference):
        raise WorkspaceError(f"{branch!r} can't be a branch's name. Use one such as autonomy/fix-tests.")
    if reference in origin.references:
        raise WorkspaceError(f"The branch {branch} already exists. Choose another name.")
    try:
        if workspace.head.target not in origin:
            raise WorkspaceError(f"{source} no longer has the commit that was cloned. Download the patch instead.")
        base = origin[workspace.head.target].peel(pygit2.Commit)
        index = pygit2.Index()
        index.read_tree(base.tree)
        folder = Folder(root)
        for path in sorted({name for given in changed_paths for name in _readings(folder.clean(given))}):
            _stage(path, folder, workspace, origin, index)
        tree = index.write_tree(origin)
        if tree == base.tree_id:
            raise WorkspaceError("There is nothing to apply: apart from ignored files, nothing differs from the clone.")
        author = pygit2.Signature("Autonomy", "autonomy@localhost")
        commit = origin.create_commit(None, author, author, message.strip() + "\n", tree, [base.id])
        origin.references.create(reference, commit)
    except _GIT_ERRORS as error:
        raise WorkspaceError(f"The branch {branch} could not be made: {error}") from error
    return str(commit)


def ignored_in(root: Path) -> Callable[[str], bool]:
    """Tells the paths of a clone that git ignores, such as build output. They are not in its source, to be patched."""
    workspace, folder = _open(root), Folder(root)
    return lambda path: _is_ignored(path, folder, workspace, workspace.index)


def _is_ignored(path: str, folder: Folder, workspace: pygit2.Repository, index: pygit2.Index) -> bool:
    _require_plain_rule_files(path, folder)
    # pygit2 can only ask about a name that is UTF-8.
    return path not in index and workspace.path_is_ignored(os.fsencode(path).decode(errors="replace"))


def _open(path: Path) -> pygit2.Repository:
    try:
        return pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
    except pygit2.GitError as error:
        raise WorkspaceError(f"{path} is not the top folder of a git repository that can be read ({error}).") from error


def _readings(path: str) -> set[str]:
    """The names that a `printable` path can stand for."""
    return {path, os.fsdecode(_ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), os.fsencode(path)))}


def _stage(
    path: str, folder: Folder, workspace: pygit2.Repository, origin: pygit2.Repository, index: pygit2.Index
) -> None:
    if any(map(is_git_name, path.split("/"))):
        return
    if any(name in index and index[name].mode == FileMode.COMMIT for name in [*ancestors(path), path]):
        raise WorkspaceError(f"{printable(path)} is in a submodule, which a branch can't hold. Download the patch.")
    status = folder.status(path)
    if status is None or not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        if path in index:
            index.remove(path)
        return
    if _is_ignored(path, folder, workspace, index):
        return
    if stat.S_ISLNK(status.st_mode):
        mode = FileMode.LINK
    else:
        mode = FileMode.BLOB_EXECUTABLE if status.st_mode & stat.S_IXUSR else FileMode.BLOB
    # The checkout may have converted line endings. This converts them back, as `git add` would.
    content = workspace[workspace.create_blob_fromworkdir(path)].read_raw()
    index.add(pygit2.IndexEntry(path, origin.create_blob(content), mode))


def _require_plain_rule_files(path: str, folder: Folder) -> None:
    """libgit2 opens these by name: it would follow a link, and wait for ever on a pipe."""
    for parent in [".", *ancestors(path)]:
        for rules in (f"{parent}/.gitignore", f"{parent}/.gitattributes"):
            if folder.status(rules) and not folder.is_file(rules):
                raise WorkspaceError(f"{printable(folder.clean(rules))} is not a regular file. Replace or delete it.")
