import io
import subprocess
import threading
import zipfile

import pytest

from foundation.errors import Invalid
from missions.workspace import service as workspaces
from tests.support.loopback import eventually
from tests.support.missions import outcome
from tests.support.model import call, finish, write

LINES = "".join(f"line {n}\n" for n in range(12))


def git(folder, *arguments, **options):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(
        ["git", "-C", folder, *identity, *arguments], check=True, capture_output=True, **options
    ).stdout


def edit(path):
    return call("edit_file", path=path, old="line 0", new="agent")


@pytest.mark.parametrize(("replaced", "conflicts"), [("line 11", []), ("agent", ["b"])])
def test_undo_reverses_the_agent_and_keeps_the_person(api, model, replaced, conflicts):
    model.work(edit("a") + edit("b"), finish())
    mission = api.run(files={"a": LINES, "b": LINES})["id"]
    persons = api.file(mission, "b").replace(replaced.encode(), b"person")
    api.upload(mission, "b", persons)
    api.upload(mission, "c", b"new")

    undone = api.request("POST", f"/missions/{mission}/undo").json()
    assert (undone["changed"], undone["conflicts"]) == (["a"] if conflicts else ["a", "b"], conflicts)
    assert [api.file(mission, path) for path in "abc"] == [LINES.encode(), persons.replace(b"agent", b"line 0"), b"new"]

    api.post(f"/missions/{mission}/redo")
    assert (api.file(mission, "a")[:5], api.file(mission, "b")) == (b"agent", persons)


def test_one_goal_or_one_action_can_be_shown_and_undone(api, model, needs_sandbox):
    model.plan("One", "Two")
    command = call("run_command", command="printf '\\0\\1' > made.bin; rm old.txt")
    model.on["work"] = lambda r: finish() if r.turn else write("a") + write("b") if r.goal == "One" else command
    mission = api.run(level="full_auto", files={"old.txt": "old"})
    route, second = f"/missions/{mission['id']}", mission["goals"][1]["id"]
    shown = api.get(f"{route}/diff?goal_id={second}")["files"]
    assert [(file["path"], file["status"]) for file in shown] == [("made.bin", "added"), ("old.txt", "deleted")]
    assert api.post(f"{route}/undo?goal_id={second}")["changed"] == ["made.bin", "old.txt"]
    first_write = api.events(mission["id"], "action.done")[0]["data"]["action_id"]
    assert api.post(f"{route}/undo", action_id=first_write)["changed"] == ["a"]
    assert [file["path"] for file in api.get(f"{route}/files")["items"]] == ["b", "old.txt"]
    assert api.refusal("POST", f"{route}/undo", goal_id="unknown")[0] == 404


def test_undo_says_what_cannot_be_undone(api, model, webhook):
    model.work(write("a") + call("call_webhook", connector="hook", payload={}), finish())
    mission = api.run()
    api.decide(api.card(), "approve")
    api.go_on(mission)
    assert api.post(f"/missions/{mission['id']}/undo")["irreversible"] == ["Send to the webhook hook"]


def test_undo_is_refused_while_a_mission_runs_there_or_if_nothing_was_recorded(api, model):
    model.work(write("a"), finish())
    untracked, earlier = api.run(track_changes=False), api.run(workspace="notes")
    api.launch(workspace="Notes")
    for mission, cause in ((untracked, "track_changes"), (earlier, "is running")):
        status, detail = api.refusal("POST", f"/missions/{mission['id']}/undo")
        assert (status, cause in detail) == (409, True)


def test_a_lasting_workspace_carries_files_on_and_a_snapshot_restores_it(api, model):
    model.work(write("log.md", "Monday"), finish())
    api.run(workspace="diary")
    model.work(call("read_file", path="log.md"), write("log.md", "Tuesday") + write("extra.md"), finish())
    mission = api.run(workspace="diary", snapshot=True, track_changes=False)["id"]
    assert model.asked("work")[-1].results[0] == "Monday"
    api.post(f"/missions/{mission}/restore")
    assert (api.file(mission, "log.md"), api.file(mission, "extra.md")) == (b"Monday", None)
    api.post(f"/missions/{mission}/restore?reverse=true")
    assert api.file(mission, "log.md") == b"Tuesday"


def test_a_registered_repository_is_cloned_and_gets_the_result_as_a_branch_or_a_patch(api, model, tmp_path):
    (tmp_path / "a").write_text(LINES)
    git(tmp_path, "init", "-b", "main")
    git(tmp_path, "add", "a")
    git(tmp_path, "commit", "-m", "Start")
    with api.scope():
        workspaces.register(api.actor, workspaces.HostWorkspace(name="app", repository=str(tmp_path)))
    model.work(edit("a") + write("new/b"), finish())
    route = f"/missions/{api.run(workspace='app')['id']}"
    assert (tmp_path / "a").read_text() == LINES

    branch = api.post(f"{route}/branch")["name"]
    assert git(tmp_path, "diff", "--name-only", "main", branch).split() == [b"a", b"new/b"]
    git(tmp_path, "apply", input=api.request("GET", f"{route}/patch").content)
    assert (tmp_path / "a").read_text().startswith("agent")
    assert zipfile.ZipFile(io.BytesIO(api.request("GET", f"{route}/zip").getvalue())).namelist() == ["a", "new/b"]


def test_a_folder_that_overlaps_the_data_folder_is_refused(api, settings):
    for folder in (settings.DATA_DIR, settings.DATA_DIR.parent):
        with api.scope(), pytest.raises(Invalid, match="data folder"):
            workspaces.in_host_folder(api.actor, folder)


def test_a_command_sees_its_workspace_and_nothing_of_the_installation(api, model, needs_sandbox, settings):
    other = api.root(api.run(files={"secret.txt": "theirs"}))
    model.work(call("run_command", command=f"cat mine.txt; ls {settings.DATA_DIR} {other}; env"), finish())
    api.run(level="full_auto", files={"mine.txt": "mine\n"})
    shown = model.asked("work")[-1].last
    assert (shown.count("No such file"), "mine\n" in shown, "AUTONOMY" in shown) == (2, True, False)


def test_the_sandbox_setting_limits_or_removes_commands(api, model, needs_sandbox):
    model.work(call("run_command", command="sleep 60"), finish(status="failed"))
    api.run(level="full_auto", sandbox={"timeout_sec": 1})
    assert "time limit" in model.asked("work")[-1].last
    api.run(level="full_auto", sandbox=False)
    assert "run_command" not in model.asked("work")[-1].tools
    assert "no tool named run_command" in model.asked("work")[-1].last


def test_stop_kills_a_command_and_keeps_the_record_of_its_changes(api, model, needs_sandbox, pool):
    model.work(call("run_command", command="touch started; sleep 600"), finish().but(until=threading.Event()))
    mission = api.launch(level="full_auto", sandbox={"timeout_sec": 900})
    eventually(lambda: (api.root(mission) / "started").exists())
    api.post(f"/missions/{mission}/stop")
    (event,) = eventually(lambda: api.events(mission, "action.failed"))
    assert ("Interrupted" in event["data"]["result"], event["data"]["changed_paths"]) == (True, ["started"])


def test_a_set_up_command_runs_once_and_its_failure_ends_the_mission(api, model, needs_sandbox):
    with api.scope():
        workspaces.register(api.actor, workspaces.HostWorkspace(name="good", setup_command="echo x >> runs"))
        workspaces.register(api.actor, workspaces.HostWorkspace(name="bad", setup_command="echo broken; false"))
    api.run(workspace="good")
    assert api.file(api.run(workspace="good")["id"], "runs") == b"x\n"
    failed = api.run(workspace="bad")
    assert (outcome(failed), "broken" in failed["detail"], failed["steps"]) == (("finished", "failed"), True, 0)
