"""Folders that can be rebuilt are only named, and no work can hide in one."""

import io
import sqlite3
import time
import zipfile
from contextlib import closing

from missions.workspace import rebuildable, sandbox
from missions.workspace.history import Outcome
from tests.support.model import call, finish
from tests.workspace.helpers import Workspace, git, put, state

VENV = {".venv/pyvenv.cfg": "", ".venv/lib/a/a.py": "a\n", ".venv/lib/b/b.py": "b\n"}


def shown(space, *actions):
    found = space.history.diff(actions)
    return [file.path for file in found.files], found.left_out


def test_an_environment_is_named_and_work_is_recorded_wherever_it_lies(tmp_path):
    space = Workspace(tmp_path)
    put(space.root, {"src/a.py": "", "vendor/node_modules/kept.js": "old"})
    git(space.root / "vendor", "init")
    git(space.root / "vendor", "add", ".")
    with space.action("1"):
        put(space.root, VENV | dict.fromkeys(["src/__pycache__/a.pyc", "target/CACHEDIR.TAG", "target/x"], ""))
        work = ["pyvenv.cfg", "src/CACHEDIR.TAG", "src/new/b.py", "vendor/node_modules/kept.js"]
        put(space.root, dict.fromkeys(work, "new"))
    assert shown(space, "1") == (work, [".venv", "src/__pycache__", "target", "vendor/node_modules"])

    space.history.snapshot("point")
    space.agent_writes("2", {".venv/lib/a/a.py": "patched\n", ".venv/lib/a/new.py": ""})
    with space.action("3"):
        put(space.root, {".venv/lib/a/a.py": "again\n", ".venv/lib/b/b.py": "upgraded\n"})
    assert shown(space, "3")[0] == [".venv/lib/a/a.py"]
    assert space.history.restore("point") == Outcome([".venv/lib/a/a.py", ".venv/lib/a/new.py"], [])
    assert [(space.root / path).read_text() for path in VENV] == ["", "a\n", "upgraded\n"]
    space.history.reverse_restore("point")
    assert (space.root / ".venv/lib/a/a.py").read_text() == "again\n"
    assert space.history.undo(["1"]) == Outcome(work, [])


def test_a_history_that_recorded_an_environment_still_undoes_and_stops_following_it(tmp_path, monkeypatch):
    space = Workspace(tmp_path)
    with monkeypatch.context() as as_released:
        as_released.setattr(rebuildable, "MARKERS", ())
        put(space.root, {"src/a.py": ""})
        with space.action("1"):
            put(space.root, VENV | {"fix.py": "", "src/pyvenv.cfg": ""})
        space.history.snapshot("point")
    with closing(sqlite3.connect(space.git_dir / "ledger.sqlite3")) as db:
        db.executescript(
            "DROP TABLE environments; DROP TABLE touched; DROP TABLE marks; PRAGMA user_version = 1;"
            "ALTER TABLE snapshots DROP COLUMN left_out; ALTER TABLE snapshots DROP COLUMN last_change"
        )
    whole = state(space.root)
    assert shown(space, "1") == (["fix.py", "src/pyvenv.cfg", *sorted(VENV)], [".venv"])
    assert space.history.restore("point") == Outcome([], [])
    assert len(space.history.undo(["1"]).changed) == 5
    assert list(state(space.root)) == ["src/a.py"]
    space.history.redo(["1"])
    assert state(space.root) == whole
    with space.action("2"):
        put(space.root, {".venv/lib/a/a.py": "upgraded", "src/a.py": "new"})
    assert shown(space, "2")[0] == ["src/a.py"]


def test_the_git_guard_sees_into_an_environment_that_it_has_seen_before(tmp_path, needs_sandbox):
    def run(command):
        time.sleep(0.05)  # the guard remembers no folder that has only just changed
        return sandbox.run(command, tmp_path, timeout_sec=20, memory_mb=256)

    put(tmp_path, VENV)
    run("true")
    git(tmp_path / ".venv/lib/b", "init")
    ran = run("cd .venv/lib; touch -r a /tmp/t; git init -q a; touch -r /tmp/t a; touch b/.git/x")
    assert ".venv/lib/a/.git was renamed" in ran.output
    assert [path.parent.name for path in tmp_path.rglob(".git")] == ["b"]
    assert not (tmp_path / ".venv/lib/b/.git/x").exists()


def test_views_show_the_work_first_and_fold_the_rest(api, model, signed_in, needs_sandbox):
    command = "mkdir -p .venv/lib build; touch .venv/pyvenv.cfg .venv/lib/calc.py; seq 120 | split -l1 - build/; "
    model.work(call("run_command", command=command + "echo fixed > src/calc.py; echo > a.log"), finish())
    files = {".gitignore": "build/\n*.log\n", "src/calc.py": "old\n", "src/Gebu\u0308hren.txt": ""}
    mission, client = api.run(level="full_auto", files=files)["id"], signed_in()
    route = f"/missions/{mission}"

    diff = api.get(f"{route}/diff")
    assert [(file["path"], file["ignored"]) for file in diff["files"][:2]] == [("src/calc.py", False), ("a.log", True)]
    assert ("+fixed" in diff["files"][0]["patch"], diff["ignored_count"], diff["left_out"]) == (True, 121, [".venv"])
    assert api.events(mission, "action.done")[0]["data"]["changed_paths"] == ["src/calc.py", "a.log", "build/"]
    page = client.get(f"{route}/changes/").text
    assert all(words in page for words in ("1 file changed", "121 ignored files", "rebuilt: .venv"))

    def listed(query):
        found = client.get(f"{route}/files/?{query}").context["found"]
        return found.folders, [entry.path for entry in found.files], found.left_out

    assert listed("") == (["build", "src"], [".gitignore", "a.log"], [".venv"])
    assert listed("cursor=build/") == (["src"], [".gitignore", "a.log"], [])
    assert listed("q=CALC+py") == ([], ["src/calc.py"], [".venv"])
    assert listed("q=calc&folder=.venv") == ([], [".venv/lib/calc.py"], [])
    assert len(listed("q=geb\u00fchr")[1]) == 1
    assert [client.get(f"{route}/files/?folder={each}").status_code for each in ("nope", "..")] == [404, 400]
    assert client.get(f"{route}/files/build/").url.endswith("?folder=build")
    assert len(api.all(f"{route}/files?limit=50")) == 124
    archive = zipfile.ZipFile(io.BytesIO(api.request("GET", f"{route}/zip").getvalue()))
    assert (len(archive.namelist()), archive.comment.endswith(b".venv")) == (124, True)

    api.upload(mission, ".venv/lib/mine.py", b"")
    assert [each["path"] for each in api.all(f"{route}/files?q=mine")] == [".venv/lib/mine.py"]
    assert len(api.post(f"{route}/undo")["changed"]) == 122
