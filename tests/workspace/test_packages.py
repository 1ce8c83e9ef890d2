"""Installing with the real pip, uv and npm, from registries on loopback."""

import json
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
import uv
from django.utils import timezone

from missions.models import Mission
from missions.tools.commands import sandbox_facts
from missions.workspace import room
from missions.workspace.models import environment_folder
from missions.workspace.packages.window import PORT
from missions.workspace.service import HostWorkspace, register
from nightshift.instance import leftovers, retention
from nightshift.instance.deletion import Deletion, delete_tenant
from tests.support.missions import LocalApi, run_due
from tests.support.model import call, finish
from tests.support.registry import Registry, integrity, sha256, tarball, wheel
from tests.workspace.helpers import git, put

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["alpha"]\n'


@pytest.fixture
def registry(settings, needs_sandbox):
    with Registry() as server:
        settings.PYPI_URL, settings.NPM_URL = f"{server.url}/simple", f"{server.url}/npm"
        for each in (wheel("alpha"), wheel("beta", requires=["alpha"]), wheel("gamma")):
            server.add_python(*each)
        yield server


def commands(model, *texts):
    model.work(*(call("run_command", command=text) for text in texts), finish())


def results(model):
    return model.asked("work")[-1].results


def repository(api, folder, files, **more):
    put(folder, files)
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *words)
    with api.scope():
        register(api.actor, HostWorkspace(name="app", repository=str(folder), **more))


def test_pip_installs_on_a_python_that_has_none_and_it_lasts_shows_and_taints(
    api, model, registry, settings, tmp_path, signed_in
):
    bare = [uv.find_uv_bin(), "venv", "--quiet", "--offline", "--python", sys.executable, tmp_path / "bare"]
    subprocess.run(bare, check=True)
    settings.TOOLCHAINS = [tmp_path / "bare", Path(sys.base_prefix)]
    content = wheel("beta", requires=["alpha"])[1]
    locked = f"beta==1.0 --hash=sha256:{sha256(content)}\nalpha==1.0 --hash=sha256:{sha256(wheel('alpha')[1])}\n"
    commands(model, "python -m pip install -qr requirements.txt; echo kept > /tmp/note", "beta; cat /tmp/note; ls")
    mission = api.run(level="full_auto", workspace="shared", files={"requirements.txt": locked})
    assert "Exit code 0\nbeta 1.0\nkept\nrequirements.txt" in results(model)[1]
    assert mission["tainted_by"] == api.get("/workspaces")["items"][0]["tainted_by"] == "installed packages"
    assert [event["text"] for event in api.events(mission["id"], "packages.installed")] == [
        "Installed alpha 1.0, beta 1.0"
    ]
    assert "alpha 1.0, beta 1.0" in signed_in().get(f"/missions/{mission['id']}/").text.partition('id="about"')[2]
    with api.scope():
        row = Mission.objects.get(pk=mission["id"])
        facts, folder = sandbox_facts(row), row.workspace.environment_folder
    assert (facts.can_install, list(map(str, facts.packages))) == (True, ["alpha 1.0", "beta 1.0"])
    assert facts.programs["python3"] == sys.version.split()[0]

    asked = len(registry.requests)
    commands(model, f"alpha; test -e /tmp/note || echo fresh; echo > /dev/tcp/127.0.0.1/{PORT}")
    api.run(level="full_auto", workspace="shared", sandbox={"packages": False})
    assert "alpha 1.0\nfresh\n" in results(model)[0]
    assert ("refused" in results(model)[0], len(registry.requests)) == (True, asked)

    waiting = api.launch(workspace="shared", start=False)
    (folder / "tmp" / waiting).mkdir()
    leftovers.clear()
    assert [path.name for path in (folder / "tmp").iterdir()] == [waiting]
    api.delete(f"/missions/{waiting}")
    api.delete("/workspaces/shared")
    assert not folder.exists()


def test_uv_takes_a_lock_file_as_it_is_and_leaves_only_public_addresses(api, model, registry):
    name, content = wheel("alpha")
    registry.add_python(*wheel("alpha", "2.0"))
    registry.speaks_json = True
    on_pypi = f"https://files.pythonhosted.org/packages/ab/cd/{'e' * 60}/{name}"
    lock = f"""version = 1
requires-python = ">=3.9"
[[package]]
name = "alpha"
version = "1.0"
source = {{ registry = "https://pypi.org/simple" }}
wheels = [{{ url = "{on_pypi}", hash = "sha256:{sha256(content)}" }}]
[[package]]
name = "app"
version = "1"
source = {{ virtual = "." }}
dependencies = [{{ name = "alpha" }}]
[package.metadata]
requires-dist = [{{ name = "alpha" }}]
"""
    commands(
        model,
        "uv sync -q --locked && alpha && cmp uv.lock before",
        'uv add -q beta && uv run -q beta && uv pip install -q gamma && echo "-i $PIP_INDEX_URL" > requirements.txt',
    )
    hooks = [{"kind": "command", "command": "python -c 'import alpha, beta, gamma'"}]
    files = {"pyproject.toml": PROJECT, "uv.lock": lock, "before": lock}
    mission = api.run(level="full_auto", files=files, verification_hooks=hooks)
    assert ["Exit code 0\nalpha 1.0" in results(model)[0], "Exit code 0\nbeta 1.0" in results(model)[1]] == [True] * 2
    assert len(api.events(mission["id"], "check.passed")) == 1
    left = {path.name: path.read_text() for path in api.root(mission).iterdir()}
    assert "https://files.pythonhosted.org/packages/py3/b/beta/beta-1.0-py3-none-any.whl" in left["uv.lock"]
    assert left["requirements.txt"] == "-i https://pypi.org/simple/\n"
    assert not any("127.0.0.1" in text for text in left.values())
    assert "index" not in left["pyproject.toml"]


def test_what_a_schedule_installs_lasts_across_its_clones_and_goes_with_it(api, model, registry, tmp_path):
    if not shutil.which("npm", path="/usr/bin:/usr/local/bin"):
        pytest.skip("needs Node.js")
    registry.add_npm(left := tarball("left"))
    registry.add_npm(tarball("@acme/right"))
    about = {"name": "app", "dependencies": {"left": "1.0.0"}}
    entry = {
        "version": "1.0.0",
        "resolved": "https://registry.npmjs.org/left/-/left-1.0.0.tgz",
        "integrity": integrity(left),
    }
    lock = {"name": "app", "lockfileVersion": 3, "packages": {"": about, "node_modules/left": entry}}
    repository(api, tmp_path, {"package.json": json.dumps(about), "package-lock.json": json.dumps(lock)})
    schedule = api.post("/schedules", text="Test it", repeat="daily", at="03:00", level="full_auto", workspace="app")

    def run(command):
        commands(model, command)
        api.post(f"/schedules/{schedule['id']}/run")
        run_due()
        return api.all("/missions")[0]["id"]

    first = run("npm ci && npm install @acme/right && uv pip install -q alpha")
    assert api.events(first, "packages.installed")[0]["text"] == "Installed @acme/right 1.0.0, left 1.0.0, alpha 1.0"
    resolved = [each.get("resolved") for each in json.loads(api.file(first, "package-lock.json"))["packages"].values()]
    assert resolved == [None, "https://registry.npmjs.org/@acme/right/-/right-1.0.0.tgz", entry["resolved"]]
    second = run("""alpha; node -p 'require("@acme/right").is'""")
    assert api.root(second) != api.root(first)
    assert "alpha 1.0\n@acme/right" in results(model)[0]
    assert environment_folder(schedule["id"]).exists()
    api.delete(f"/schedules/{schedule['id']}")
    assert not environment_folder(schedule["id"]).exists()


def test_a_set_up_commands_venv_comes_first_and_a_missing_test_program_is_left_to_the_agent(
    api, model, registry, settings, tmp_path
):
    repository(api, tmp_path, {"requirements.txt": "gamma\n"}, setup_command="python3 -m venv --without-pip .venv")
    commands(model, "pip install -q gamma; which gamma")
    hooks = [{"kind": "command", "command": "gamma"}]
    assert api.run(level="full_auto", workspace="app", verification_hooks=hooks)["verified"]
    assert "/workspace/.venv/bin/gamma" in results(model)[0]

    before = set(environment_folder().iterdir())
    api.upload(api.launch(workspace="plain", start=False), "requirements.txt", b"gamma>=1\n")
    launch = {"text": "Make it pass", "workspace": "plain", "verification_hooks": hooks, "start": False}
    (tried,) = api.events(api.post("/missions", **launch)["id"], "check.tried")
    assert tried["text"] == "Tried gamma before starting: gamma is not installed yet, and the agent will install it"
    as_a_module = launch | {"verification_hooks": [{"kind": "command", "command": "python -m behave"}]}
    assert api.events(api.post("/missions", **as_a_module)["id"], "check.tried")[0]["data"]["to_install"] == "behave"
    settings.PACKAGES = False
    assert "switched off" in str(api.refusal("POST", "/missions", **launch))
    assert set(environment_folder().iterdir()) == before


def test_the_environment_counts_towards_the_size_and_is_not_walked_for_each_command(
    api, model, settings, monkeypatch, needs_sandbox
):
    walked, size_of = [], room._size_of
    monkeypatch.setattr(room, "_size_of", lambda top, **how: walked.append(top) or size_of(top, **how))
    monkeypatch.setattr(room, "MAX_CREDIT_BYTES", 2**40)  # whatever else writes to this disk meanwhile
    commands(model, "head -c 2000000 /dev/zero > ~/one", "head -c 2000000 /dev/zero > /tmp/two", "echo three")
    mission = api.run(level="full_auto")
    assert len([top for top in walked if top.parent == environment_folder()]) == 1
    settings.WORKSPACE_MB = 3
    for status in (413, 200):  # before and after its /tmp is cleared
        room.room_of.cache_clear()
        assert api.request("PUT", f"/missions/{mission['id']}/files/more", b"x").status_code == status
        leftovers.clear()
    settings.KEEP_OUTPUT_DAYS = 1
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        for thread in retention.remove_old_output():
            thread.join()
    assert not environment_folder(api.root(mission).name).exists()


def test_deleting_a_tenant_erases_its_schedules_environments_and_no_others(api):
    folders = []
    for each in (api, LocalApi.of_new_tenant("other")):
        folders.append(environment_folder(each.post("/schedules", text="Look", repeat="daily", at="03:00")["id"]))
        (folders[-1] / "home").mkdir(parents=True)
    with api.scope():
        delete_tenant(api.actor, Deletion(confirmation="acme"))
    assert [folder.exists() for folder in folders] == [False, True]
