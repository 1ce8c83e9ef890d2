import errno
import io
import os
import random
import tracemalloc
import zipfile

import pytest

from missions.workspace import files
from missions.workspace.archive import zip_stream
from missions.workspace.files import Entry, Folder, MissingFile, WorkspaceError
from missions.workspace.rebuildable import Rebuildable
from tests.workspace.helpers import put, state


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "root").mkdir()
    return Folder(tmp_path / "root")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../x", "'..'"),
        ("a/../../x", "'..'"),
        ("/path/to/notes.md", "such as notes.md"),
        ("/workspace/src/a.py", "such as src/a.py"),
        ("~/notes.md", "such as notes.md"),
        ("a\0b", "NUL"),
        ("\ud800", "character"),
        ("./", "names no file"),
        ("é" * 128, "255 bytes"),
        ("a/" * 65, "64 levels"),
        (("a" * 200 + "/") * 11, "2048 bytes"),
        (".git/config", "read-only"),
        ("sub/.GiT/hooks/x", "read-only"),
        (".g\u200cit", "read-only"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_path_is_refused_with_its_cause(folder, path, cause):
    for change in (lambda: folder.write(path, b"x"), lambda: folder.delete(path)):
        with pytest.raises(WorkspaceError, match=cause):
            change()
    assert list(folder.root.parent.rglob("*")) == [folder.root]


def test_writing_makes_parents_and_keeps_the_mode(folder):
    folder.write("./a//run.sh", b"old")
    (folder.root / "a/run.sh").chmod(0o750)
    folder.write("a/run.sh", [b"n", b"ew"])
    assert state(folder.root) == {"a/run.sh": (b"new", 0o750)}


def test_a_missing_file_is_told_from_other_faults(folder):
    folder.write("a/b", b"")
    assert folder.read_or_none("a/c") is None
    assert folder.read_or_none("a/b/c") is None
    with pytest.raises(MissingFile):
        folder.delete("a/c")
    with pytest.raises(WorkspaceError, match="is a folder"):
        folder.read_or_none("a")
    with pytest.raises(WorkspaceError, match="a/b is a file"):
        folder.write("a/b/c", b"")


def test_links_lead_nowhere(folder, tmp_path):
    put(tmp_path, {"outside/note": "mine"})
    (folder.root / "folder").symlink_to(tmp_path / "outside")
    (folder.root / "file").symlink_to(tmp_path / "outside/note")
    for path in ("folder/note", "file"):
        assert not folder.is_file(path)
        with pytest.raises(WorkspaceError, match="symbolic link"):
            folder.read(path)
        with pytest.raises(WorkspaceError, match="symbolic link"):
            folder.write(path, b"x")
    assert list(folder.walk()) == []
    folder.delete("file")
    os.link(tmp_path / "outside/note", folder.root / "hard")
    folder.write("hard", b"x")
    assert (tmp_path / "outside/note").read_text() == "mine"


def test_a_folder_swapped_for_a_link_during_a_write_is_not_followed(folder, tmp_path):
    (tmp_path / "outside").mkdir()

    def content():
        (folder.root / "a").rename(folder.root / "moved")
        (folder.root / "a").symlink_to(tmp_path / "outside")
        yield b"x"

    folder.write("a/file", content())
    assert folder.read("moved/file") == b"x"
    assert state(tmp_path / "outside") == {}


@pytest.mark.parametrize("last", ["HEAD", "objects/x", "refs/x"])
def test_writes_cannot_add_up_to_a_bare_repository(folder, last):
    for path in {"HEAD", "objects/x", "refs/x"} - {last}:
        folder.write(path, b"")
    with pytest.raises(WorkspaceError, match="git repository"):
        folder.write(last, b"")


def test_a_pipe_is_refused_without_blocking(folder):
    os.mkfifo(folder.root / "pipe")
    with pytest.raises(WorkspaceError, match="not a regular file"):
        folder.read("pipe")


def test_a_failed_write_leaves_the_old_file(folder, monkeypatch):
    def until_the_disk_is_full():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    folder.write("a", b"old")
    with pytest.raises(WorkspaceError, match="disk is full"):
        folder.write("a", until_the_disk_is_full())
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 5)
    with pytest.raises(WorkspaceError, match="larger than the limit"):
        folder.write("a", [b"123", b"456"])
    assert [path.read_bytes() for path in folder.root.iterdir()] == [b"old"]


def test_walking_is_sorted_and_skips_git(folder):
    put(folder.root, {"b": "12", "a/z": "1", "a/.git/config": "", ".git/HEAD": ""})
    assert list(folder.walk()) == [Entry("a/z", 1), Entry("b", 2)]
    assert list(folder.walk("a/")) == list(folder.walk("a/z")) == [Entry("a/z", 1)]
    with pytest.raises(MissingFile):
        list(folder.walk("nothing"))


def test_a_zip_holds_the_files_with_their_modes(folder):
    put(folder.root, {"é/run.sh": "x", "..\\up": "", os.fsdecode(b"\xff"): "", ".git/HEAD": ""})
    (folder.root / "é/run.sh").chmod(0o755)
    os.utime(folder.root / "é/run.sh", (0, 0))
    (folder.root / "link").symlink_to("é/run.sh")
    archive = zipfile.ZipFile(io.BytesIO(b"".join(zip_stream(folder, Rebuildable(folder.root)))))
    assert archive.namelist() == ["..%5Cup", "é/run.sh", "%5Cxff"]
    assert archive.read("é/run.sh") == b"x"
    assert archive.getinfo("é/run.sh").external_attr >> 16 == 0o100755


def test_a_zip_is_made_in_little_memory(folder):
    folder.write("large", random.Random(0).randbytes(8_000_000))
    tracemalloc.start()
    size = sum(map(len, zip_stream(folder, Rebuildable(folder.root))))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size > 8_000_000
    assert peak < 3_000_000
