import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from missions.workspace import patch, recorder
from missions.workspace.files import Folder, WorkspaceError
from missions.workspace.history import Outcome
from tests.workspace.helpers import Workspace, git, put, state

ODD_NAMES = ["with space", 'q"uote', "new\nline", "back\\slash", "-dash", "日本語", os.fsdecode(b"caf\xe9"), "git~1x"]


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)


def lines(**changed):
    return "".join(changed.get(f"n{number}", f"line {number}") + "\n" for number in range(12))


def test_undo_reverses_the_agent_and_keeps_the_person(space):
    put(space.root, {"a": "a", "b": lines()})
    space.agent_writes("1", {"a": "agent", "b": lines(n1="agent")})
    put(space.root, {"b": lines(n1="agent", n9="person"), "c": "person"})
    before = state(space.root)

    assert space.history.undo(["1"]) == Outcome(["a", "b"], [])
    assert [(space.root / name).read_text() for name in "abc"] == ["a", lines(n9="person"), "person"]
    assert (space.history.undone(["1", "other"]), space.history.in_effect(["1"])) == ({"1"}, set())
    assert space.history.undo(["1"]) == Outcome([], [])

    assert space.history.redo(["1"]) == Outcome(["a", "b"], [])
    assert space.history.redo(["1"]) == Outcome([], [])
    assert state(space.root) == before
    assert space.history.undone(["1"]) == set()


@pytest.mark.parametrize(
    ("old", "agent", "person"),
    [("old", "agent", "person"), (None, "agent", "agent\nperson"), (lines(), lines(n1="\0"), lines(n1="\0", n9="p"))],
    ids=["same line", "new file", "binary"],
)
def test_a_conflicting_file_is_untouched_and_can_be_undone_later(space, old, agent, person):
    put(space.root, {"a": old} if old else {})
    space.agent_writes("1", {"a": agent, "b": "agent"})
    put(space.root, {"a": person})
    assert space.history.undo(["1"]) == Outcome(["b"], ["a"])
    assert (space.root / "a").read_text() == person
    assert space.history.undone(["1"]) == space.history.in_effect(["1"]) == {"1"}
    put(space.root, {"a": agent})
    assert space.history.undo(["1"]) == Outcome(["a"], [])


def test_a_conflict_with_an_older_action_leaves_the_newer_change_too(space):
    put(space.root, {"a": lines()})
    space.agent_writes("1", {"a": lines(n1="agent")})
    put(space.root, {"a": lines(n1="person")})
    space.agent_writes("2", {"a": lines(n1="person", n9="agent")})
    assert space.history.undo(["1", "2"]) == Outcome([], ["a"])
    assert (space.root / "a").read_text() == lines(n1="person", n9="agent")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_a_merge_keeps_encoding_and_line_endings(space, encoding):
    def text(**changed):
        return lines(n5="café", **changed).replace("\n", "\r\n").encode(encoding)

    put(space.root, {"a": text(), ".gitattributes": "* text eol=lf\n", ".gitignore": "a\n"})
    space.agent_writes("1", {"a": text(n1="agent")})
    put(space.root, {"a": text(n1="agent", n9="für")})
    space.history.undo(["1"])
    assert (space.root / "a").read_bytes() == text(n9="für")


def change_every_kind_of_thing(space):
    root = space.root
    names = ["gone", "binary", "script", "to_folder", "to_file/inner/x", "to_link", "emptied", *ODD_NAMES]
    put(root, {**dict.fromkeys(names, "old\n"), "binary": b"\0\1", "crlf": b"a\r\n\xe9\r\n", "empty": ""})
    (root / "from_link").symlink_to("gone")
    (root / "link").symlink_to("gone")
    shutil.copytree(root, root.parent / "copy", symlinks=True)
    with space.action("1"):
        for name in ("gone", "to_folder", "to_link", "from_link", "link", "empty"):
            (root / name).unlink()
        shutil.rmtree(root / "to_file")
        put(root, dict.fromkeys(["to_folder/x", "to_file", "from_link", "new/deep/x", *ODD_NAMES], "no newline"))
        put(root, {"binary": b"\0\2", "new.bin": b"\0" * 999, "crlf": b"b\r\n\xe9\r\n", "emptied": "", "new_empty": ""})
        (root / "script").chmod(0o755)
        (root / "to_link").symlink_to("binary")
        (root / "link").symlink_to("nowhere")


def test_undo_and_redo_cope_with_every_kind_of_file(space, tmp_path):
    change_every_kind_of_thing(space)
    after = state(space.root)
    outcome = space.history.undo(["1"])
    assert outcome.conflicts == []
    assert "caf\\xe9" in outcome.changed
    assert state(space.root) == state(tmp_path / "copy")
    assert not (space.root / "new").exists()
    assert space.history.redo(["1"]) == outcome
    assert state(space.root) == after


def test_git_applies_the_patch(space, tmp_path):
    change_every_kind_of_thing(space)
    git(tmp_path / "copy", "apply", stdin=space.history.patch(["1"]))
    assert state(tmp_path / "copy") == state(space.root)


def test_undo_keeps_a_persons_folders_and_private_modes(space):
    (space.root / "mine").mkdir()
    put(space.root, {"private/key": "k", "swap": "file"})
    (space.root / "private").chmod(0o700)
    (space.root / "private/key").chmod(0o600)
    with space.action("1"):
        shutil.rmtree(space.root / "private")
        (space.root / "swap").unlink()
        put(space.root, {"mine/a": "", "made/a": "", "swap/a": ""})
    put(space.root, {"made/person": "", "swap/person": ""})
    assert space.history.undo(["1"]).conflicts == ["swap"]
    assert set(state(space.root)) == {"made/person", "swap/person", "private/key"}
    assert (space.root / "mine").is_dir()
    assert [(space.root / name).stat().st_mode & 0o777 for name in ("private", "private/key")] == [0o700, 0o600]


def test_undo_does_not_write_through_a_link(space, tmp_path):
    put(space.root, {"a/file": "old"})
    with space.action("1"):
        (space.root / "a/file").unlink()
    (tmp_path / "outside").mkdir()
    (space.root / "a").rmdir()
    (space.root / "a").symlink_to(tmp_path / "outside")
    assert space.history.undo(["1"]) == Outcome([], ["a/file"])
    assert state(tmp_path / "outside") == {}


def test_repositories_in_the_workspace_are_left_alone(space):
    put(space.root, {"a": "old", "nested/a": "old"})
    for folder in (space.root / "nested", space.root):
        git(folder, "init")
        git(folder, "add", "a")
        git(folder, "commit", "-m", "Start")
    with space.action("1"):
        put(space.root, {"a": "new", "nested/a": "new"})
        git(space.root, "commit", "-am", "A person's commit")
    assert space.history.undo(["1"]) == Outcome(["a", "nested/a"], [])
    assert git(space.root, "log", "-1", "--format=%s") == "A person's commit"


def test_a_file_too_large_to_keep_is_never_deleted_or_overwritten(space, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_KEPT_BYTES", 10)
    put(space.root, {"shrunk": "x" * 11, "grown": "x", "unrelated": "x" * 11})
    space.history.snapshot("start")
    space.agent_writes("1", {"shrunk": "x", "grown": "x" * 11, "new": "x" * 11})
    before = state(space.root)
    assert space.history.undo(["1"]) == space.history.restore("start") == Outcome([], ["grown", "new", "shrunk"])
    assert state(space.root) == before
    assert [change.kept for change in space.history.diff(["1"]).files] == [False] * 3
    assert space.history.patch(["1"]).count(b"# Left out") == 3


@pytest.mark.parametrize("paths", [None, ["a"]])
@pytest.mark.parametrize("next_step", ["reconcile", "begin", "checkpoint"])
def test_a_crashed_actions_change_stays_its_own(space, paths, next_step):
    assert space.history.reconcile("1") is None
    space.history.begin("1", paths)
    put(space.root, {"a": "agent"})
    if next_step == "begin":
        space.agent_writes("2", {"a": "later", "b": "later"})
        space.history.undo(["2"])
    elif next_step == "checkpoint":
        space.history.checkpoint()
    assert space.history.reconcile("1") == ["a"]
    put(space.root, {"c": "person"})
    assert space.history.reconcile("1") == space.history.commit("1", paths) == ["a"]
    space.history.undo(["1"])
    assert set(state(space.root)) == {"c"}


def test_an_undo_cut_short_by_a_crash_can_be_finished_and_redone(space):
    put(space.root, {"a": "old", "b": "old"})
    space.agent_writes("1", {"a": "agent", "b": "agent"})
    crash_before_b = """
import os, pathlib, sys
from missions.workspace.history import Folder, History
write = Folder.write
Folder.write = lambda folder, path, *rest, **more: os._exit(9) if path == "b" else write(folder, path, *rest, **more)
History(*map(pathlib.Path, sys.argv[1:])).undo(["1"])
"""
    project = Path(__file__).parents[2]
    assert (
        subprocess.run([sys.executable, "-c", crash_before_b, space.root, space.git_dir], cwd=project).returncode == 9
    )
    assert space.history.undo(["1"]) == Outcome(["b"], [])
    assert space.history.redo(["1"]) == Outcome(["a", "b"], [])
    assert [(space.root / name).read_text() for name in "ab"] == ["agent", "agent"]


def test_actions_undone_together_can_be_redone_one_by_one(space):
    put(space.root, {"a": lines()})
    space.agent_writes("1", {"a": lines(n1="first")})
    space.agent_writes("2", {"a": lines(n1="first", n9="second")})
    space.history.undo(["1", "2"])
    space.history.redo(["2"])
    assert (space.root / "a").read_text() == lines(n9="second")
    assert space.history.undone(["1", "2"]) == {"1"}
    space.history.redo(["1", "2"])
    assert (space.root / "a").read_text() == lines(n1="first", n9="second")


def test_redo_does_not_bring_back_what_a_person_had_already_taken_out(space):
    put(space.root, {"a": "x\n"})
    space.agent_writes("1", {"a": "x\nx\n"})
    put(space.root, {"a": "x\n"})
    assert space.history.undo(["1"]) == space.history.redo(["1"]) == Outcome([], [])
    assert (space.root / "a").read_text() == "x\n"


def test_an_action_owns_only_what_its_beginning_looked_at(space):
    put(space.root, {"person": "x"})
    space.history.begin("1", ["a"])
    assert space.history.commit("1", None) == space.history.reconcile("1") == []
    with pytest.raises(WorkspaceError, match="never began"):
        space.history.commit("2", None)


def test_the_diff_is_the_net_change_of_just_those_actions(space, monkeypatch):
    put(space.root, {"a": lines(), "gone": "x\n"})
    space.agent_writes("1", {"a": lines(n1="first"), "passing": "x", "image": b"\0", "mixed": "1\n"})
    put(space.root, {"a": lines(n1="first", n6="person"), "mixed": "2\n"})
    with space.action("2"):
        put(space.root, {"a": lines(n1="first", n6="person", n11="second"), "mixed": "3\n"})
        (space.root / "passing").unlink()
        (space.root / "gone").unlink()
    changes = space.history.diff(["1", "2"]).files
    assert [(c.path, c.status, c.binary, c.added, c.removed, c.mixed) for c in changes] == [
        ("a", "modified", False, 2, 2, False),
        ("gone", "deleted", False, 0, 1, False),
        ("image", "added", True, 0, 0, False),
        ("mixed", "added", False, 1, 0, True),
    ]
    assert "+second\n" in changes[0].patch
    assert "person" not in changes[0].patch
    monkeypatch.setattr(patch, "MAX_FILE_DIFF_BYTES", 20)
    first = space.history.diff(["1", "2"]).files[0]
    assert (len(first.patch), first.cut, first.added) == (20, True, 2)


def test_a_restore_can_be_reversed_even_after_a_second_click(space):
    put(space.root, {"a": "old", "b/c": "old"})
    space.history.snapshot("evening")
    evening = state(space.root)
    shutil.rmtree(space.root / "b")
    put(space.root, {"a": "new", "b": "new", "d/e": "new"})
    morning = state(space.root)
    assert space.history.restore("evening") == Outcome(["a", "b", "b/c", "d/e"], [])
    assert state(space.root) == evening
    assert space.history.restore("evening") == Outcome([], [])
    space.history.reverse_restore("evening")
    assert state(space.root) == morning
    with pytest.raises(WorkspaceError, match="no restore point"):
        space.history.restore("noon")


def test_unchanged_files_are_not_read_again_but_a_disguised_edit_is_seen(space, monkeypatch):
    put(space.root, {"a": "old", "b": "old"})
    time.sleep(0.05)
    space.history.checkpoint()
    reads, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda folder, path: reads.append(path) or read(folder, path))
    with space.action("1"):
        before = (space.root / "a").stat()
        put(space.root, {"a": "new"})
        os.utime(space.root / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reads == space.history.reconcile("1") == ["a"]
