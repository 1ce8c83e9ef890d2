import os

import pytest

from missions.workspace import branch, repository
from missions.workspace.files import WorkspaceError
from missions.workspace.history import History
from tests.workspace.helpers import Workspace, git, put


@pytest.fixture
def source(tmp_path):
    source = tmp_path / "my project 100% é"
    put(source, {"a": "old\n", "gone": "old\n", "swap/x": "", "kept.log": "old\n", "dos.bat": "old\n"})
    put(source, {".gitignore": "*.log\nbuild/\n", ".gitattributes": "*.bat text eol=crlf\n"})
    git(source, "init", "-b", "main")
    git(source, "add", "--force", ".")
    git(source, "commit", "-m", "Start")
    return source


class Clone(Workspace):
    def __init__(self, source, base):
        super().__init__(base)
        self.source = source
        self.it = branch.Clone(self.root, self.git_dir, repository.clone(source, self.root).commit)

    @property
    def history(self):
        return History(self.root, self.git_dir, of_clone=True)

    def apply(self, name, goals=()):
        return branch.apply(self.it, self.source, name, list(goals))


@pytest.fixture
def space(source, tmp_path):
    return Clone(source, tmp_path)


@pytest.fixture
def root(space):
    return space.root


def test_a_clone_shares_no_file_with_its_source(root):
    assert (root / "a").read_text() == "old\n"
    assert git(root, "status", "--porcelain") == ""
    assert {path.stat().st_nlink for path in root.rglob("*") if path.is_file()} == {1}


def test_a_detached_head_is_cloned_as_it_is(source, tmp_path):
    git(source, "checkout", "--detach")
    git(source, "commit", "--allow-empty", "-m", "Detached")
    assert repository.facts_of(Clone(source, tmp_path).root).branch == ""
    assert git(tmp_path / "root", "rev-parse", "HEAD") == git(source, "rev-parse", "HEAD")


def test_a_branch_holds_the_changes_and_the_source_is_otherwise_untouched(source, space, root, tmp_path):
    space.history.begin("1", None)
    cloned = git(source, "rev-parse", "HEAD")
    git(source, "commit", "--allow-empty", "-m", "Later")
    put(source, {"a": "unsaved\n", ".git/hooks/reference-transaction": "#!/bin/sh\ntouch hook-ran\n"})
    (source / ".git/hooks/reference-transaction").chmod(0o755)
    (root / "gone").unlink()
    (root / "swap/x").unlink()
    (root / "swap").rmdir()
    odd = os.fsdecode(b"caf\xe9")
    written = dict.fromkeys(["a", "swap", "gone/x", "kept.log", "new.log", "build/x", "run", odd], "new\n")
    put(root, {**written, "dos.bat": "new\r\n"})
    (root / "run").chmod(0o755)
    (root / "link").symlink_to("a")
    space.history.commit("1", None)
    put(root, {"by hand": ""})
    space.history.checkpoint()

    commit = space.apply("autonomy/night", ["A goal whose title is far too long for a subject " * 2])

    assert git(source, "rev-parse", "autonomy/night", "autonomy/night^").split() == [commit, cloned]
    listing = git(source, "ls-tree", "-rz", commit).strip("\0").split("\0")
    modes = {line.split("\t")[1]: line.split()[0] for line in listing}
    plain = [".gitattributes", ".gitignore", "a", odd, "dos.bat", "gone/x", "kept.log", "swap"]
    assert modes == {**dict.fromkeys(plain, "100644"), "run": "100755", "link": "120000"}
    assert [git(source, "cat-file", "-s", f"{commit}:{name}") for name in ("dos.bat", "link")] == ["4", "1"]
    assert git(source, "show", f"{commit}:kept.log") == "new"
    assert git(source, "status", "--porcelain", "--branch").splitlines() == ["## main", " M a"]
    git(source, "fsck", "--strict")
    assert git(source, "log", "-1", "--format=%s", commit) == "Update 10 files"
    git(tmp_path, "clone", source, "copy")
    git(tmp_path / "copy", "apply", "--index", stdin=space.history.patch(["1"], cloned))
    assert git(tmp_path / "copy", "write-tree") == git(source, "rev-parse", f"{commit}^{{tree}}")


def test_a_branch_that_cannot_be_made_says_why(source, space):
    with pytest.raises(WorkspaceError, match="nothing"):
        space.apply("x")
    space.agent_writes("1", {"a": "new\n"})
    for name, cause in [("main", "already exists"), ("a b", "name"), ("main/x", "main/x")]:
        with pytest.raises(WorkspaceError, match=cause):
            space.apply(name)
    assert git(source, "branch") == "* main"


def test_a_pipe_in_place_of_ignore_rules_is_not_opened(source, space):
    space.agent_writes("1", {"sub/new": ""})
    os.mkfifo(space.root / "sub/.gitignore")
    assert git(source, "diff", "--name-only", "main", space.apply("x")) == "sub/new"


def test_undoing_one_edit_of_a_file_takes_it_out_of_every_commit(source, space):
    lines = [f"{number}\n" for number in range(20)]
    for number in (0, 1, 10, 19):
        lines[number] = f"edit {number}\n"
        space.agent_writes(str(number), {"a": "".join(lines)})
        if number != 1:
            branch.commit(space.it, f"commit {number}", f"Up to {number}")
    space.history.undo(["10"])
    log = git(source, "log", "-p", "--format=%s", f"main..{space.apply('x')}")
    assert ("edit 10" in log, "+edit 1\n" in log, log.count("Up to")) == (False, True, 3)

    space.history.forget(["0", "1", "10", "19"], [])  # what was undone must not come back with that
    tip = space.apply("y")
    assert git(source, "diff", "x", tip) == ""
    assert "edit 10" not in git(source, "log", "-p", tip)


def test_a_clone_is_made_around_attached_files_and_goes_on_where_it_was_cut_off(source, tmp_path, monkeypatch):
    root, moved = tmp_path / "root", []
    put(root, {"a": "attached\n", "swap": "a file where the repository has a folder"})
    rename = os.rename

    def cut_off(*paths):
        moved.append(paths)
        if len(moved) == 4:
            raise KeyboardInterrupt
        rename(*paths)

    monkeypatch.setattr(os, "rename", cut_off)
    with pytest.raises(KeyboardInterrupt):
        repository.clone(source, root)
    git(source, "commit", "--allow-empty", "-m", "Later")
    assert repository.clone(source, root).subject == "Start"
    assert git(root, "status", "--porcelain").splitlines() == ["M a", "?? swap.attached"]


def test_a_clone_that_cannot_be_made_says_why(source, tmp_path):
    git(tmp_path, "init", "unborn")
    for origin, cause in [(source / "swap", "top folder"), (tmp_path / "unborn", "no commit")]:
        with pytest.raises(WorkspaceError, match=cause):
            repository.check_source(origin)
