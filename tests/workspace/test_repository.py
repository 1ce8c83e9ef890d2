import os

import pytest

from missions.workspace.files import WorkspaceError, printable
from missions.workspace.repository import apply_as_branch, clone
from tests.workspace.helpers import git, put


@pytest.fixture
def source(tmp_path):
    source = tmp_path / "my project 100% é"
    put(source, {"a": "old\n", "gone": "old\n", "swap/x": "", "kept.log": "old\n", "dos.bat": "old\n"})
    put(source, {".gitignore": "*.log\nbuild/\n", ".gitattributes": "*.bat text eol=crlf\n"})
    git(source, "init", "-b", "main")
    git(source, "add", "--force", ".")
    git(source, "commit", "-m", "Start")
    return source


@pytest.fixture
def root(source, tmp_path):
    clone(source, tmp_path / "root")
    return tmp_path / "root"


def test_a_clone_shares_no_file_with_its_source(root):
    assert (root / "a").read_text() == "old\n"
    assert git(root, "status", "--porcelain") == ""
    assert {path.stat().st_nlink for path in root.rglob("*") if path.is_file()} == {1}


def test_a_detached_head_is_cloned_as_it_is(source, tmp_path):
    git(source, "checkout", "--detach")
    git(source, "commit", "--allow-empty", "-m", "Detached")
    clone(source, tmp_path / "root")
    assert git(tmp_path / "root", "rev-parse", "HEAD") == git(source, "rev-parse", "HEAD")


def test_a_branch_holds_the_changes_and_the_source_is_otherwise_untouched(source, root):
    cloned = git(source, "rev-parse", "HEAD")
    git(source, "commit", "--allow-empty", "-m", "Later")
    put(source, {"a": "unsaved\n", ".git/hooks/reference-transaction": "#!/bin/sh\ntouch hook-ran\n"})
    (source / ".git/hooks/reference-transaction").chmod(0o755)
    (root / "gone").unlink()
    (root / "swap/x").unlink()
    (root / "swap").rmdir()
    odd = os.fsdecode(b"caf\xe9")
    written = dict.fromkeys(["a", "swap", "gone/x", "kept.log", "new.log", "build/x", "run", odd], "new\n")
    put(root, {**written, "dos.bat": "new\r\n", "unlisted": ""})
    (root / "run").chmod(0o755)
    (root / "link").symlink_to("a")

    paths = [*map(printable, written), "gone", "swap/x", "dos.bat", "link", "never"]
    commit = apply_as_branch(source, root, paths, "autonomy/night", "Night's work")

    assert git(source, "rev-parse", "autonomy/night", "autonomy/night^").split() == [commit, cloned]
    listing = git(source, "ls-tree", "-rz", commit).strip("\0").split("\0")
    modes = {line.split("\t")[1]: line.split()[0] for line in listing}
    plain = [".gitattributes", ".gitignore", "a", odd, "dos.bat", "gone/x", "kept.log", "swap"]
    assert modes == {**dict.fromkeys(plain, "100644"), "run": "100755", "link": "120000"}
    assert [git(source, "cat-file", "-s", f"{commit}:{name}") for name in ("dos.bat", "link")] == ["4", "1"]
    assert git(source, "show", f"{commit}:kept.log") == "new"
    assert git(source, "status", "--porcelain", "--branch").splitlines() == ["## main", " M a"]
    git(source, "fsck", "--strict")


@pytest.mark.parametrize(
    ("branch", "paths", "cause"),
    [("main", ["a"], "already exists"), ("a b", ["a"], "name"), ("main/x", ["a"], "main/x"), ("x", [], "nothing")],
)
def test_a_branch_that_cannot_be_made_says_why(source, root, branch, paths, cause):
    put(root, {"a": "new\n"})
    with pytest.raises(WorkspaceError, match=cause):
        apply_as_branch(source, root, paths, branch, "Message")
    assert git(source, "branch") == "* main"


def test_a_pipe_in_place_of_ignore_rules_is_refused(source, root):
    put(root, {"sub/new": ""})
    os.mkfifo(root / "sub/.gitignore")
    with pytest.raises(WorkspaceError, match="not a regular file"):
        apply_as_branch(source, root, ["sub/new"], "x", "Message")


def test_a_clone_that_cannot_be_made_says_why(source, root, tmp_path):
    git(tmp_path, "init", "unborn")
    for origin, cause in [(source / "swap", "top folder"), (tmp_path / "unborn", "no commit"), (source, "has files")]:
        with pytest.raises(WorkspaceError, match=cause):
            clone(origin, root)
    assert (root / "a").exists()
