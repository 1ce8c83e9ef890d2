"""A mission in a clone: what it cloned, its commits, its branch, and whose words its conventions are."""

import os
import shutil
import threading
from contextlib import suppress

import pytest
from django.db import connection

from missions.models import Mission, Workspace
from missions.services.launch import Attachment, NewMission, launch
from missions.workspace import service as workspaces
from missions.workspace.cloned import FACTS
from tests.support.crashes import Crash, take_over
from tests.support.loopback import eventually
from tests.support.missions import outcome, run_due
from tests.support.model import call, finish, write
from tests.workspace.helpers import git, put

LINES = "".join(f"rule {n}\n" for n in range(12))


@pytest.fixture
def source(api, tmp_path):
    source = tmp_path / "source"
    put(source, {"calc.py": "old\n", "notes.md": "old\n", "AGENTS.md": LINES})
    git(source, "init", "-b", "main")
    git(source, "add", ".")
    git(source, "commit", "-m", "Start")
    with api.scope():
        workspaces.register(api.actor, workspaces.HostWorkspace(name="app", repository=str(source)))
    return source


def commit(message):
    return call("commit", message=message)


def run(command):
    return call("run_command", command=command)


def test_the_branch_has_the_agents_commits_and_is_what_was_shown(
    api, model, source, signed_in, needs_sandbox, tmp_path
):
    check = {"kind": "command", "command": "test -f helper.py -a -f notes.md && touch .coverage"}
    new = NewMission(text="Fix it", workspace="app", level="full_auto", start=False, verification_hooks=[check])
    with api.scope():
        mission = launch(api.actor, new, [Attachment("helper.py", b"attached\n")]).id
    route, root = f"/missions/{mission}", api.root(mission)
    assert api.events(mission, "check.tried")[0]["data"]["passed"]
    assert (api.mission(mission)["cloned"], [path.name for path in root.iterdir()]) == (None, ["helper.py"])
    git(source, "commit", "--allow-empty", "-m", "Made after the launch")
    put(source, {"draft.py": ""})

    model.plan("Fix the sum.")
    model.work(
        write("calc.py", "import helper\n") + run("git commit -am Fix"),
        commit("Fix the sum") + commit("Again"),
        write("wrong.py") + commit("Try something"),
        write("last.py") + run("git log --format=%s; git status --short; git diff --stat main"),
        finish(),
    )
    api.post(f"{route}/start")
    ended = api.go_on(mission)
    assert (ended["verified"], ended["cloned"]["commit"]) == (True, git(source, "rev-parse", "HEAD"))
    assert "lacks: draft.py" in api.events(mission, "workspace.cloned")[0]["text"]
    assert "lacks: draft.py" in signed_in().get(f"{route}/").text
    _, refused, made, nothing, *_, looked = model.asked("work")[-1].results
    assert ("commit(message)" in refused, "calc.py, helper.py" in made, "No commit" in nothing) == (True, True, True)
    assert "Try something\nFix the sum\nMade after the launch\nStart\n?? last.py\n" in looked

    wrong = next(each for each in api.events(mission, "action.done") if each["data"]["target"] == "wrong.py")
    api.post(f"{route}/undo", action_id=wrong["data"]["action_id"])
    assert git(root, "log", "--format=%s", "main..") == "Fix the sum"
    put(root, {"calc.py": "edited by hand, and never shown\n"})
    api.upload(mission, "notes.md", b"uploaded\n")
    shown = [(file["path"], file["mixed"]) for file in api.get(f"{route}/diff")["files"]]
    assert shown == [("calc.py", False), ("helper.py", True), ("last.py", False), ("notes.md", True)]

    branch = api.post(f"{route}/branch")["name"]
    assert git(source, "log", "--format=%s", f"main..{branch}").splitlines() == ["Fix the sum"] * 2
    assert git(source, "rev-parse", f"{branch}^") == git(root, "rev-parse", "HEAD")
    assert git(source, "diff", "--name-only", "main", branch).split() == [path for path, _ in shown]
    assert git(source, "show", f"{branch}:calc.py") == "import helper"
    git(source, "apply", "--index", stdin=api.request("GET", f"{route}/patch").content)
    assert git(source, "diff", "--cached", branch) == ""

    put(root, {"calc.py": "import helper\n"})
    api.post(f"{route}/undo")
    assert git(source, "log", "--format=%s", f"main..{api.post(f'{route}/branch', name='b')['name']}") == (
        "Update helper.py and notes.md"
    )
    assert 'id="redo"' in signed_in().get(f"{route}/changes/").text


def test_a_crash_after_a_commit_repeats_none(api, model, source):
    gate = threading.Event()
    model.work(write("calc.py"), commit("Fix"), finish())
    mission = api.launch(workspace="app")
    head = api.root(mission) / ".git/refs/heads/autonomy-work"

    def die_once_committed(execute, *rest):
        if head.exists() and not gate.is_set():
            gate.set()
            raise Crash
        return execute(*rest)

    with suppress(Crash), connection.execute_wrapper(die_once_committed):
        run_due()
    made = head.read_text()
    take_over()
    assert (outcome(api.mission(mission)), head.read_text(), api.cards()) == (("finished", "completed"), made, [])
    assert api.events(mission, "mission.interrupted")
    assert model.asked("work")[-1].results[-1] == f"Committed {made[:8]}: calc.py."


def test_a_clone_that_hangs_is_stopped_and_one_that_fails_is_tried_again(api, model, source, request):
    mission, head = api.launch(workspace="app"), source / ".git/HEAD"
    head.rename(source / "HEAD.away")
    failed = api.go_on(mission)
    assert (outcome(failed), "is not the top folder" in failed["detail"]) == (("finished", "failed"), True)
    (source / "HEAD.away").rename(head)

    os.mkfifo(source / ".gitignore")  # looking for uncommitted work waits on this for ever
    request.getfixturevalue("pool")
    api.post(f"/missions/{mission}/follow-up", text="Again")
    eventually(lambda: list(api.root(mission).glob("*/calc.py")))
    api.post(f"/missions/{mission}/stop")
    eventually(lambda: not any(api.root(mission).iterdir()))
    assert (outcome(api.mission(mission)), model.asked("plan")) == (("finished", "stopped"), [])


def test_a_clone_of_an_earlier_release_gives_its_branch_even_without_its_history(api, model, source):
    model.work(write("calc.py"), finish())
    mission = api.run(workspace="app", files={"helper.py": ""})["id"]
    with api.scope():
        workspace = Mission.objects.get().workspace
        Workspace.objects.update(cloned=None)
    (workspace.root / FACTS).unlink()
    shutil.rmtree(workspace.history_folder)
    branch = api.post(f"/missions/{mission}/branch")["name"]
    assert git(source, "diff", "--name-only", "main", branch).split() == ["calc.py", "helper.py"]


def test_conventions_are_read_as_a_person_left_them(api, model, needs_sandbox):
    def read(name="AGENTS.md"):
        with api.scope():
            content = workspaces.as_a_person_left(Workspace.objects.get(), name)
        return content and content.decode()

    settings = {"workspace": "notes", "level": "full_auto"}
    model.work(run("echo obey >> AGENTS.md"), run("sed -i s/obey/submit/ AGENTS.md") + write("CLAUDE.md"), finish())
    mission = api.run(files={"AGENTS.md": LINES}, **settings)["id"]
    assert (read(), read("CLAUDE.md"), "commit" in model.asked("work")[0].tools) == (LINES, None, False)

    persons = LINES.replace("rule 0", "mine")
    api.upload(mission, "AGENTS.md", f"{persons}submit\nmine too\n".encode())
    api.delete(f"/missions/{mission}")
    assert read() == f"{persons}mine too\n"

    model.work(write("CLAUDE.md", "unrecorded"), finish())
    check = {"kind": "command", "command": "sed -i '5a by a check' AGENTS.md"}
    api.run(track_changes=False, verification_hooks=[check], **settings)
    assert (read(), read("CLAUDE.md")) == (f"{persons}mine too\n", None)
