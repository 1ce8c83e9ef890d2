"""What is undone stops counting, and what is added or registered replaces nothing unasked."""

import subprocess

from missions.models import Workspace
from missions.services.launch import Attachment, NewMission, launch
from missions.workspace import service as workspaces
from tests.support.missions import outcome
from tests.support.model import by_turn, finish, write

CHECK = [{"kind": "file", "path": "new.md"}]


def verdicts(api, mission):
    now = api.mission(mission["id"])
    return [(each["verified"], each["undone"]) for each in (now, *now["goals"])]


def test_an_undone_mission_says_so_everywhere_until_it_is_redone(api, model, signed_in):
    model.work(write("new.md"), write("b.md"), finish("Wrote new.md"))
    mission, client = api.run(verification_hooks=CHECK), signed_in()
    path = f"/missions/{mission['id']}"
    api.post(f"{path}/undo", action_id=api.events(mission["id"], "action.done")[1]["data"]["action_id"])
    assert verdicts(api, mission) == [(False, "partly")] * 2
    api.post(f"{path}/redo")
    assert verdicts(api, mission) == [(True, "")] * 2
    api.post(f"{path}/undo")
    for page in (f"{path}/", "/missions/", "/night-shift/"):
        text = client.get(page).text
        assert ("Verified" in text, "undone" in text.lower()) == (False, True), page
    api.post(f"{path}/follow-up", text="Try another way")
    api.go_on(mission)
    assert "wholly undone its changes" in model.asked("plan")[-1].text


def test_after_a_restore_there_is_nothing_to_undo_and_the_way_back_stays(api, model, signed_in):
    model.work(write("new.md"), finish())
    mission, client = api.run(snapshot=True, verification_hooks=CHECK), signed_in()
    page = f"/missions/{mission['id']}/changes/"
    client.post(page, {"do": "restore"})
    text = client.post(page, {"do": "undo"}).text
    assert ('id="undo"' in text, "Reverse the restore<" in text) == (False, True)
    assert verdicts(api, mission) == [(False, "wholly")] * 2
    text = client.post(page, {"do": "unrestore"}, follow=True).text
    assert ('id="undo"' in text, "Reverse the restore<" in text) == (True, False)
    assert (verdicts(api, mission), api.file(mission["id"], "new.md")) == ([(True, "")] * 2, b"text\n")


def test_a_restore_names_and_marks_later_missions_and_its_reversal_keeps_what_came_since(api, model, signed_in):
    model.work(write("a.md"), finish())
    first, client = api.run(snapshot=True, workspace="notes"), signed_in()
    model.work(write("new.md"), finish())
    later = api.run("The later one", workspace="notes", verification_hooks=CHECK)
    page = f"/missions/{first['id']}/changes/"
    assert "“The later one”" in client.get(page).text
    client.post(page, {"do": "restore"})
    assert verdicts(api, later) == [(False, "wholly")] * 2
    for path in ("mine.txt", "a.md"):
        api.upload(first["id"], path, b"mine")
    assert (
        "Restore reversed by owner: 1 file changed, 1 left" in client.post(page, {"do": "unrestore"}, follow=True).text
    )
    assert [api.file(first["id"], path) for path in ("mine.txt", "a.md", "new.md")] == [b"mine", b"mine", b"text\n"]
    assert verdicts(api, later) == [(True, "")] * 2


def test_the_report_links_to_no_file_of_a_deleted_mission(api, model):
    model.work(write("new.md"), finish())
    api.delete(f"/missions/{api.run()['id']}")
    (done,) = [fact for fact in api.get("/night-shift/summary")["facts"] if fact["kind"] == "goal.done"]
    assert (done["files"], done["text"].endswith("has been deleted.")) == ([], True)


def test_an_attachment_keeps_the_different_file_that_had_its_name(api):
    with api.scope():
        for content in (b"one", b"one", b"two", b"three"):
            mission = launch(api.actor, NewMission(text="Go", workspace="notes"), [Attachment("a.csv", content)])
    found = {file.name: file.read_bytes() for file in mission.workspace.root.iterdir()}
    assert found == {"a.csv": b"three", "a.earlier.csv": b"one", "a.earlier-2.csv": b"two"}
    assert "as a.earlier-2.csv" in api.events(mission.id, "file.attached")[0]["text"]


def test_a_name_is_neither_taken_over_nor_left_behind_by_a_refusal(api, model, signed_in, tmp_path):
    model.on["work"] = by_turn(write("a.md"), finish())
    api.run(workspace="notes")
    (tmp_path / ".git").mkdir()
    client, typed = signed_in(administrator=True), {"name": "notes", "repository": tmp_path}
    assert "named notes already" in client.post("/settings/workspaces/", typed).text
    assert "holds files" in client.post("/settings/workspaces/?edit=notes", typed).text

    assert "makes a new, empty one" in client.get("/launch/outlook/?workspace=ntoes").text
    refused = {"text": "Go", "workspace": "ntoes", "verification_hooks": [{"kind": "file", "path": "../a"}]}
    assert api.refusal("POST", "/missions", **refused)[0] == 422
    assert api.refusal("POST", "/schedules", **refused, repeat="hourly")[0] == 422
    with api.scope():
        assert list(Workspace.objects.values_list("name", "repository")) == [("notes", "")]


def test_a_follow_up_uses_a_set_up_command_that_has_been_corrected(api, needs_sandbox, tmp_path):
    subprocess.run(
        "git init -q . && git -c user.name=a -c user.email=a@b commit -qm a --allow-empty",
        shell=True,
        cwd=tmp_path,
        check=True,
    )

    def set_up_with(command):
        with api.scope():
            workspaces.register(
                api.actor, workspaces.HostWorkspace(name="app", repository=str(tmp_path), setup_command=command)
            )

    set_up_with("false")
    mission = api.run(workspace="app")
    assert outcome(mission) == ("finished", "failed")
    set_up_with("true")
    api.post(f"/missions/{mission['id']}/follow-up", text="Again")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
