import io
import json
import os
import shutil
import sqlite3
import stat
import tarfile
from contextlib import closing
from datetime import UTC

import psycopg
import pytest
from django.apps import apps
from django.utils import timezone

from foundation.errors import Invalid
from nightshift.health.models import Heartbeat, Uptime
from nightshift.instance.backup import DATABASE, MANIFEST
from nightshift.instance.restore import _unpack, pause_everything
from nightshift.models import Schedule
from tests.releases.record import HERE as RELEASES
from tests.releases.test_old_data import as_known_then
from tests.support.api import Api
from tests.support.loopback import eventually
from tests.support.missions import outcome
from tests.support.model import call, finish, write

WORKSPACE = "workspaces/" + "a" * 23
SEND = call("call_webhook", connector="hook", payload={"to": "Dan"})


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def refused(result):
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def test_a_backup_of_running_missions_restores_whole_and_sends_nothing_again(install, connect, model, sink, tmp_path):
    site, file = install(), tmp_path / "night.tar.gz"
    site.data_dir.mkdir(0o755)
    site.up()
    api = connect(site)
    busy = True

    def work(request):
        if request.mission == "Send":
            return finish() if request.turn else SEND
        return write(f"{request.turn}.txt").but(delay=0.03 * request.turn) if busy else finish()

    model.on["work"] = work
    sender = api.launch("Send", enabled=False)
    card = eventually(api.cards)[0]
    api.settled(sender)
    api.post(f"/missions/{sender}/pause")
    api.decide(card, "approve")
    writers = [api.launch("Write", enabled=False, max_iterations=1000, budget_usd="20") for _ in range(3)]
    eventually(lambda: all(api.file(writer, "1.txt") for writer in writers))
    workspace = min((site.data_dir / "workspaces").iterdir())
    (workspace / "python").symlink_to("/usr/bin/python3")
    (workspace / os.fsdecode(b"caf\xe9\n.sh")).touch(0o755)
    os.mkfifo(workspace / "pipe")

    assert "encryption key is in it" in succeeds(site.run("backup", file, "--with-key"))
    busy = False
    api.post(f"/missions/{sender}/resume")
    assert {api.settled(each)["reason"] for each in (sender, *writers)} == {"completed"}
    assert "is in use" in refused(site.run("restore", file))
    for path in (file, *site.data_dir.iterdir()):
        assert not path.stat().st_mode & 0o077, path

    copy = install()
    assert "4 unfinished missions are paused" in succeeds(copy.run("restore", file))
    restored = copy.data_dir / "workspaces" / workspace.name
    assert (restored / "python").readlink().as_posix() == "/usr/bin/python3"
    assert (restored / os.fsdecode(b"caf\xe9\n.sh")).stat().st_mode & stat.S_IXUSR
    assert (copy.data_dir / "encryption_key").read_text() == (site.data_dir / "encryption_key").read_text()
    calls = len(model.requests)
    copy.up()
    api = copy.tenant()
    with closing(sqlite3.connect(copy.data_dir / "autonomy.sqlite3")) as rows:
        eventually(lambda: not rows.execute("SELECT 1 FROM missions_mission WHERE needs_recovery OR leased").fetchall())
    for writer in writers:
        assert outcome(api.mission(writer)) == ("paused", "person")
        written = [event["data"]["target"] for event in api.events(writer, "action.done")]
        assert all(api.file(writer, path) for path in written)
        assert api.file(writer, f"{len(written)}.txt") is None
        assert api.post(f"/missions/{writer}/undo")["changed"] == sorted(written)
    assert len(model.requests) == calls

    api.post(f"/missions/{sender}/resume")
    assert api.settled(sender)["status"] == "waiting"
    assert (api.card()["kind"], len(sink.received)) == ("outcome_unknown", 1)
    assert "restored from a backup" in api.card()["why_it_asks"]


def test_a_restore_loses_nothing_that_the_folder_held(install, tmp_path):
    site, file = install(), tmp_path / "night.tar.gz"
    assert "has no database" in refused(site.run("backup", file))
    succeeds(site.run("auto", "Outline a plan", "--offline"))
    key = site.data_dir / "encryption_key"
    assert f"not in it. It is kept in {key}" in succeeds(site.run("backup", file))
    with tarfile.open(file) as archive:
        assert "encryption_key" not in archive.getnames()
    assert "is not a backup" in refused(site.run("backup", key))
    succeeds(site.run("tenant", "create", "later"))

    def tenants(folder):
        with closing(sqlite3.connect(folder / "autonomy.sqlite3")) as database:
            return sorted(slug for (slug,) in database.execute("SELECT slug FROM tenants_tenant"))

    whole, before = file.read_bytes(), sorted(site.data_dir.glob("*[!ml]"))
    (tmp_path / "cut").write_bytes(whole[:-4])
    assert "is damaged" in refused(site.run("restore", tmp_path / "cut"))
    assert (sorted(site.data_dir.glob("*[!ml]")), tenants(site.data_dir)) == (before, ["default", "later"])

    assert "is the one that the backup needs" in succeeds(site.run("restore", file))
    (aside,) = site.data_dir.glob("before-restore-*")
    assert (tenants(site.data_dir), tenants(aside)) == (["default"], ["default", "later"])
    assert "Put your saved key in" in succeeds(install().run("restore", file))


def test_a_restored_schedule_does_not_catch_up_on_a_slot_that_may_have_run(offline_api):
    with offline_api.scope():
        schedule = Schedule.objects.create(mission={}, timing={}, next_at=timezone.now())
        pause_everything()
        schedule.refresh_from_db()
    assert (schedule.enabled, schedule.next_at) == (False, None)


def test_a_backup_without_its_key_goes_whole_into_postgresql_and_starts(install, postgres, tmp_path):
    old, file, config = install(), tmp_path / "move.tar.gz", tmp_path / "config.json"
    with tarfile.open(RELEASES / "0.1.0.tar.xz") as archive:
        archive.extractall(old.data_dir, filter="data")
    succeeds(old.run("backup", file))
    site = install(DATABASE_URL=(url := postgres.new_database()))
    assert "pg_dump" in refused(site.run("backup", file))
    assert "0 unfinished missions are paused" in succeeds(site.run("restore", "--pause-only"))
    assert "Put your saved key in" in succeeds(site.run("restore", file))
    assert "already has users" in refused(site.run("restore", file))
    assert not (site.data_dir / DATABASE).exists()
    with closing(sqlite3.connect(old.data_dir / DATABASE)) as source, psycopg.connect(url) as target:
        for meta in (model._meta for model in apps.get_models() if model not in (Heartbeat, Uptime)):
            ids = f"SELECT {meta.pk.column} FROM {meta.db_table}"
            assert set(source.execute(ids)) <= set(target.execute(ids)), meta.label
        (created,) = target.execute("SELECT created_at FROM tenants_tenant").fetchone()
        assert source.execute("SELECT created_at FROM tenants_tenant").fetchone() == (
            f"{created.astimezone(UTC):%F %T.%f}",
        )
        (provider,) = target.execute("SELECT provider FROM missions_ownbrain").fetchone()

    shutil.copy(old.data_dir / DATABASE, site.data_dir)
    config.write_text(json.dumps({"brain_provider": provider}))
    site.up("--config", config)
    assert f"{DATABASE} is ignored" in site.log and "can't be read: the model’s key" in site.log
    recorded = json.loads((RELEASES / "0.1.0.json").read_text())
    api = Api(f"aut_{recorded['token']}", site.url)
    (finished,) = [each["id"] for each in api.all("/missions") if each["text"] == "Finished"]
    events = f"/missions/{finished}/events"
    assert as_known_then(api.get(events), recorded["answers"][events]) == recorded["answers"][events]
    assert api.get("/journal?q=report")["items"]
    assert api.post(f"/missions/{finished}/undo")["changed"] == ["report.md"]


@pytest.mark.parametrize(
    "entries",
    [
        [("../outside/file", tarfile.REGTYPE)],
        [("OUTSIDE/file", tarfile.REGTYPE)],
        [(f"{WORKSPACE}/../../../outside/file", tarfile.REGTYPE)],
        [(f"{WORKSPACE}/link", tarfile.SYMTYPE), (f"{WORKSPACE}/link/file", tarfile.REGTYPE)],
        [(f"{WORKSPACE}/link", tarfile.SYMTYPE), (f"{WORKSPACE}/link/link", tarfile.SYMTYPE)],
        [(f"{WORKSPACE}/link", tarfile.LNKTYPE)],
        [("workspaces/" + "b" * 23, tarfile.SYMTYPE)],
        [("encryption_key", tarfile.SYMTYPE)],
        [("secret_key", tarfile.REGTYPE)],
    ],
)
def test_an_archive_stays_inside_the_data_folder(entries, tmp_path):
    outside, staged = tmp_path / "outside", tmp_path / "staged"
    outside.mkdir()
    with closing(sqlite3.connect(tmp_path / "rows")) as database:
        database.execute("CREATE TABLE tenants_tenant (id)")

    def unpack(more):
        with tarfile.open(tmp_path / "archive", "w:gz") as archive:
            manifest, content = tarfile.TarInfo(MANIFEST), b'{"made_at": "2027-01-01T00:00Z", "key_digest": ""}'
            manifest.size = len(content)
            archive.addfile(manifest, io.BytesIO(content))
            archive.add(tmp_path / "rows", "autonomy.sqlite3")
            for name, kind in [(WORKSPACE, tarfile.DIRTYPE), *more]:
                entry = tarfile.TarInfo(name.replace("OUTSIDE", str(outside)))
                entry.type, entry.linkname = kind, str(outside)
                archive.addfile(entry)
        staged.mkdir()
        _unpack(tmp_path / "archive", staged)

    unpack([])
    staged.rename(tmp_path / "sound")
    with pytest.raises(Invalid, match="is damaged"):
        unpack(entries)
    assert not any(outside.iterdir())


@pytest.mark.parametrize("kind", ["empty", "text", "tar"])
def test_a_foreign_file_is_refused(kind, tmp_path):
    file = tmp_path / "file"
    file.write_text("Dear Dan" * (kind == "text"))
    if kind == "tar":
        with tarfile.open(file, "w:gz") as archive:
            archive.add(__file__, "notes")
    with pytest.raises(Invalid, match="is not a backup"):
        _unpack(file, tmp_path)
