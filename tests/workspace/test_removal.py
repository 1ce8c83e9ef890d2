import random
import shutil

from django.urls import reverse

from missions.models import Mission, Workspace
from missions.services import tidying
from missions.workspace import service
from tests.support.missions import run_due
from tests.support.model import COMPLETE, call, finish, goals, in_order, write
from tests.workspace.helpers import git, put, state


def tidy():
    for thread in tidying.tidy():
        thread.join()


def test_a_deleted_mission_takes_its_files_and_leaves_the_totals(api, model, signed_in):
    model.work(write("a.txt"), finish())
    mission = api.launch()
    assert api.refusal("DELETE", f"/missions/{mission}")[0] == 409
    run_due()
    with api.scope():
        workspace = Workspace.objects.get()
    spent = api.get("/night-shift/summary")["totals"]["spent_usd"]
    assert float(spent) > 0
    client, page = signed_in("operator"), reverse("mission-delete", args=[mission])
    assert "So do all its files" in client.get(page).text

    assert client.post(page).url == reverse("missions")
    assert api.refusal("DELETE", f"/missions/{mission}")[0] == 404
    assert not workspace.root.exists()
    assert not workspace.history_folder.exists()
    assert api.get("/night-shift/summary")["totals"]["spent_usd"] == spent
    assert client.get(reverse("mission-event", args=[mission, 1]), follow=True).status_code == 200
    assert "“”" not in api.get("/night-shift/narrative")["text"]
    assert [client.get(path).status_code for path in ("/", "/night-shift/", "/journal/")] == [200] * 3


def test_a_lasting_workspace_outlives_a_mission_and_names_what_needs_it(api, model):
    made = api.post("/workspaces", name="notes")
    assert api.refusal("POST", "/workspaces", name="notes")[0] == 409
    assert api.refusal("POST", "/workspaces", name="other", setup_command="true")[0] == 403
    assert [each["name"] for each in api.all("/workspaces")] == ["notes"]
    model.work(write("a.txt"), finish())
    api.delete(f"/missions/{api.run(workspace='notes')['id']}")
    model.work(write("b.txt"), finish())
    second = api.launch("Go on", workspace="notes")
    assert api.file(second, "a.txt")
    assert "“Go on”" in api.refusal("DELETE", "/workspaces/notes")[1]
    run_due()
    schedule = api.post("/schedules", name="Nightly", text="x", repeat="hourly", workspace="notes")
    assert "“Nightly”" in api.refusal("DELETE", "/workspaces/notes")[1]
    api.delete(f"/schedules/{schedule['id']}")

    api.delete(f"/workspaces/{made['id']}")
    assert api.all("/workspaces") == api.all(f"/missions/{second}/files") == []
    assert api.mission(second)["reason"] == "completed"


def test_the_sweep_erases_what_a_deletion_left_and_never_a_persons_folder(offline_api, tmp_path):
    put(tmp_path, {"mine.txt": "mine"})
    kept, cut_short = offline_api.launch(start=False), offline_api.launch(start=False)
    left = offline_api.root(cut_short)
    with offline_api.scope():
        Mission.objects.filter(pk=cut_short).delete()
        Workspace.objects.filter(pk=Mission.objects.get().workspace_id).update(host_folder=tmp_path)
    offline_api.delete(f"/missions/{kept}")
    tidy()
    assert (left.exists(), (tmp_path / "mine.txt").read_text()) == (False, "mine")


def test_a_schedules_old_clones_keep_only_their_own_and_are_filled_again(api, model, tmp_path, needs_sandbox):
    big = random.Random(0).randbytes(300_000)
    put(tmp_path, {"deep/big": big, "dos.bat": "a\n", ".gitattributes": "*.bat eol=crlf\n", "mine": "a", "gone": "a"})
    git(tmp_path, "init", "-b", "main")
    with api.scope():
        service.register(api.actor, service.HostWorkspace(name="app", repository=str(tmp_path)))
    work = "echo same > result; mkdir node_modules out; touch node_modules/a out/CACHEDIR.TAG out/app"
    model.work(call("run_command", command=work), call("commit", message="Run"), finish(files=["out/app"]))
    git(tmp_path, "commit", "--allow-empty", "-m", "First")
    settings = {"repeat": "hourly", "workspace": "app", "level": "full_auto", "snapshot": True}
    schedule, runs = api.post("/schedules", text="x", **settings)["id"], []
    for number in range(4):
        put(tmp_path, {"version": str(number)})
        git(tmp_path, "add", ".")
        git(tmp_path, "commit", "-m", str(number))
        api.post(f"/schedules/{schedule}/run")
        run_due()
        runs.append(api.get("/missions")["items"][0]["id"])
    roots = [api.root(run) for run in runs]
    put(roots[2], {"mine": "edited by hand", "node_modules/a": "patched by hand"})
    (roots[2] / "gone").unlink()
    before, patch = state(roots[2]), api.request("GET", f"/missions/{runs[2]}/patch").content
    with api.scope():
        folders = [*roots[:3], *(Workspace(id=root.name).history_folder for root in roots[:3])]

    tidy()
    tidy()
    assert sum(path.stat().st_size for each in folders for path in each.rglob("*")) < 3 * len(big)  # it was nine times
    assert set(state(roots[0])) == {".gitattributes", "result", "out/CACHEDIR.TAG", "out/app"}
    assert (roots[3] / "deep/big").exists()
    assert api.request("GET", f"/missions/{runs[2]}/patch").content == patch
    assert git(tmp_path, "log", "-2", "--format=%s", api.post(f"/missions/{runs[2]}/branch")["name"]) == "Run\n2"
    assert not (roots[2] / "version").exists()

    api.delete(f"/missions/{runs[0]}")
    shutil.rmtree(tmp_path / ".git")  # none of this needs the repository
    tidy()
    assert api.file(runs[2], "version") == b"2"
    assert state(roots[2]) == before
    assert api.post(f"/missions/{runs[2]}/restore")["changed"] == ["gone", "mine", "result"]
    assert (roots[2] / "mine").read_text() == "a"

    model.work(call("run_command", command="git fsck && git status --short && echo more >> deep/big"), finish())
    model.on["plan"] = in_order(goals("Add to it"), COMPLETE)
    api.post(f"/missions/{runs[1]}/follow-up", text="Add to it")
    run_due()
    assert [api.file(run, "deep/big") for run in runs[1:]] == [big + b"more\n", big, big]
    assert [file["path"] for file in api.get(f"/missions/{runs[1]}/diff")["files"]] == ["deep/big", "result"]
    for run in runs[1:]:
        api.delete(f"/missions/{run}")
    tidy()
    with api.scope():
        assert [each.name for each in Workspace.objects.all()] == ["app"]
