import itertools
import os
import shutil

import pytest

from missions.workspace import room
from missions.workspace.files import DiskFull, Folder
from tests.support.model import call, finish, in_order, write

KB = 1024


def test_a_full_workspace_refuses_uploads_and_writes_until_a_file_is_deleted(api, model, settings):
    settings.WORKSPACE_MB = 1
    mission = api.launch(track_changes=False)
    api.upload(mission, "first.bin", os.urandom(700 * KB))
    refused = api.request("PUT", f"/missions/{mission}/files/first.bin", os.urandom(700 * KB))
    assert (refused.status_code, "AUTONOMY_WORKSPACE_MB" in refused.json()["detail"]) == (413, True)

    report = write("report.md", "word " * 80_000)
    model.on["work"] = in_order(report, call("delete_file", path="first.bin"), report, finish())
    api.use(model, context_tokens=2_000_000, input_usd_per_mtok="0", output_usd_per_mtok="0")
    api.go_on(mission)
    results = [request.results[-1] for request in model.asked("work")[1:]]
    assert ("The workspace is full" in results[0], results[2].startswith("Wrote")) == (True, True)
    assert [path.name for path in api.root(mission).iterdir()] == ["report.md"]


def test_old_versions_and_empty_files_count_but_not_what_a_host_folder_held(tmp_path, settings):
    settings.WORKSPACE_MB = 1
    root, history = tmp_path / "root", tmp_path / "history"
    for folder, size in ((root, 2048 * KB), (history, 900 * KB)):
        folder.mkdir()
        (folder / "old.bin").write_bytes(os.urandom(size))
    folder = Folder(root, room.Room(root, history, is_host_folder=True).take)
    with pytest.raises(DiskFull):
        for number in range(100):
            folder.write(f"{number}.txt", b"")
    assert 20 < number < 35


def test_edits_do_not_measure_the_workspace_again(tmp_path, monkeypatch):
    measured, measure = [], room._size_of
    monkeypatch.setattr(room, "_size_of", lambda top: measured.append(top) or measure(top))
    folder = Folder(tmp_path, room.Room(tmp_path, tmp_path / "none", is_host_folder=False).take)
    for number in range(50):
        folder.write(f"{number}.txt", b"text")
    assert measured.count(tmp_path) == 1


def test_in_a_full_workspace_a_command_is_not_blamed_for_what_others_write(tmp_path, settings, monkeypatch):
    settings.WORKSPACE_MB = 1
    (tmp_path / "old.bin").write_bytes(os.urandom(2048 * KB))
    shrinking = itertools.count(2**40, -(2**20))
    monkeypatch.setattr(room, "_free", lambda folder: (next(shrinking), 0))
    excess = room.Room(tmp_path, tmp_path / "none", is_host_folder=False).watch()
    (tmp_path / ".git").mkdir()
    assert excess() is None
    (tmp_path / "new.bin").write_bytes(os.urandom(200 * KB))
    assert "The workspace is full" in excess()


def test_nothing_is_written_into_the_disks_reserve(offline_api, monkeypatch):
    mission = offline_api.launch(start=False)
    monkeypatch.setattr(room, "DISK_RESERVE_BYTES", shutil.disk_usage(offline_api.root(mission)).total)
    assert offline_api.request("PUT", f"/missions/{mission}/files/a/b.txt", b"x").status_code == 413
    assert list(offline_api.root(mission).iterdir()) == []


def test_a_command_that_outgrows_the_workspace_is_ended_and_the_next_may_only_delete(
    api, model, settings, needs_sandbox
):
    settings.WORKSPACE_MB = 4
    fill = "for n in $(seq 400); do head -c 500K /dev/urandom > $n.bin; sleep 0.05; done"
    commands = (fill, "head -c 3M /dev/urandom > more.bin", "sleep 0.2; rm *.bin", "head -c 2M /dev/urandom > fits.bin")
    model.work(*(call("run_command", command=command) for command in commands), finish())
    mission = api.run(level="full_auto", track_changes=False)
    filled, added, deleted, fitted = model.asked("work")[-1].results
    assert filled.startswith("Killed for lack of room") and "may hold 4 MB" in filled
    assert (added.startswith("Exit code 0"), deleted, fitted) == (False, "Exit code 0", "Exit code 0")
    assert [path.name for path in api.root(mission).iterdir()] == ["fits.bin"]
