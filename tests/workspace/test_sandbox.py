import fcntl
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from missions.workspace import command, sandbox
from missions.workspace.bubblewrap import Bubblewrap
from missions.workspace.files import WorkspaceError
from tests.workspace.helpers import git, put, state

HOLD_A_LOCK = "setsid flock lock sh -c 'touch started; sleep 30' & until [ -e started ]; do sleep 0.01; done"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def run(root):
    if reason := sandbox.unavailable_reason():
        pytest.skip(reason)
    return lambda text, **options: sandbox.run(text, root, **{"timeout_sec": 20, "memory_mb": 256, **options})


def test_without_bubblewrap_nothing_runs(root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    monkeypatch.setattr(sandbox, "backend", Bubblewrap())
    with pytest.raises(WorkspaceError, match="bubblewrap"):
        sandbox.run("echo > ran", root, timeout_sec=5, memory_mb=64)
    assert state(root) == {}


def test_a_command_works_in_the_workspace(run, root):
    result = run("pwd; whoami; echo problem >&2; echo hi > note; exit 1")
    assert (result.exit_code, result.ended_by, result.cut) == (1, "exit", False)
    assert result.output == "/workspace\nagent\nproblem\n"
    assert [path.name for path in root.iterdir()] == ["note"]


def test_commands_run_side_by_side_from_threads(run, tmp_path):
    def count(number):
        (tmp_path / str(number)).mkdir()
        return sandbox.run(f"echo {number}", tmp_path / str(number), timeout_sec=20, memory_mb=64).output

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(8))) == [f"{number}\n" for number in range(8)]


@pytest.mark.parametrize(("text", "cause"), [("echo \0", "NUL"), ("x" * 100_001, "longer than")], ids=["nul", "long"])
def test_a_command_that_cannot_be_passed_is_refused(run, text, cause):
    with pytest.raises(WorkspaceError, match=cause):
        run(text)


def test_the_host_is_out_of_sight_and_the_system_read_only(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_SETTING", "private")
    put(tmp_path, {"other/note": "private"})
    names = {line.split("=")[0] for line in run("env").output.splitlines()}
    caches = {"PYTHONDONTWRITEBYTECODE", "PYTEST_ADDOPTS"}
    assert names - {"PWD", "OLDPWD", "SHLVL", "_"} == {"PATH", "HOME", "LANG", *caches}
    assert run(f"test -e {tmp_path}/other/note").exit_code == 1
    writable = run("for place in / /usr /etc /dev /dev/shm /tmp /workspace; do test -w $place && echo $place; done")
    assert writable.output.split() == ["/dev/shm", "/tmp", "/workspace"]


def test_toolchains_are_read_only_and_hidden_folders_stay_hidden(run, root, tmp_path):
    tools = tmp_path / "tools"
    put(tools, {"bin/greet": "#!/bin/sh\necho hello\n", "data/note": "private"})
    put(root, {"deep/data/note": "private"})
    (tools / "bin/greet").chmod(0o755)
    options = {"toolchains": [tools], "hidden": [tools / "data", root / "deep/data", root.parent / "absent"]}
    result = run(f"greet; cat {tools}/data/note deep/data/note; touch {tools}/new; mv deep moved", **options)
    assert result.output.startswith("hello\n")
    assert "private" not in result.output
    assert not (tools / "new").exists()
    assert set(state(root)) == {"deep/data/note"}
    assert run("touch new", hidden=[tmp_path]).exit_code == 0
    with pytest.raises(WorkspaceError, match="does not exist"):
        run("true", toolchains=[tmp_path / "absent"])


def test_only_a_set_up_command_has_a_network(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert run(connect).exit_code == 1
        assert run(connect, network=True).exit_code == 0


def test_repositories_can_be_read_but_not_changed(run, root):
    git(root, "init")
    git(root, "init", "nested")
    before = [state(root / ".git"), state(root / "nested/.git")]
    assert run("git status").exit_code == 0
    run("git config user.name Agent; git -C nested config user.name Agent; mv .git moved; rm -rf nested/.git")
    assert [state(root / ".git"), state(root / "nested/.git")] == before


def test_a_command_leaves_no_repository_behind(run, root):
    result = run("git init -q; git init -q sub; git init -q --bare bare; git init -q --bare .")
    assert "sub/.git was renamed to .git.disabled" in result.output
    assert not list(root.rglob(".git"))
    for folder in (root, root / "sub", root / "bare"):
        with pytest.raises(AssertionError, match="not a git repository"):
            git(folder, "rev-parse", "--git-dir")


@pytest.mark.parametrize("ending", ["exit", "timeout", "stopped"])
def test_no_process_outlives_its_command(run, root, ending):
    result = run(
        HOLD_A_LOCK + ("" if ending == "exit" else "; echo waiting; sleep 30"),
        timeout_sec=1 if ending == "timeout" else 20,
        cancelled=lambda: ending == "stopped" and (root / "started").exists(),
    )
    assert (result.ended_by, result.exit_code) == (ending, 0 if ending == "exit" else None)
    with (root / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_long_output_keeps_its_start_and_end(run):
    result = run("seq 200000")
    assert result.cut
    assert result.output.startswith("1\n2\n")
    assert result.output.endswith("199999\n200000\n")
    assert len(result.output) < command.MAX_OUTPUT_BYTES + 100


def test_memory_is_limited_over_all_processes(run):
    hold = "(text=$(head -c 12000000 /dev/zero | tr '\\0' x); sleep 10; true) &"
    result = run(f"{hold} {hold} {hold} {hold} wait", memory_mb=40)
    assert (result.ended_by, result.exit_code) == ("memory", None)
    assert "40 MB" in result.output


def test_a_runtime_that_reserves_much_memory_still_starts(run):
    if not shutil.which("node", path="/usr/bin:/usr/local/bin"):
        pytest.skip("needs Node.js")
    assert run("node -e 0").exit_code == 0


def test_processes_are_limited(run, monkeypatch):
    monkeypatch.setattr(command, "MAX_PROCESSES", 12)
    result = run("sh -c 'for i in $(seq 20); do sleep 5 & done; wait'")
    assert "12 processes" in result.output or "fork" in result.output
    assert result.exit_code != 0


def test_files_and_scratch_space_are_limited(run, root, monkeypatch):
    assert "No space left" in run("head -c 20000000 /dev/zero > /tmp/large", memory_mb=16).output
    monkeypatch.setattr(command, "MAX_WRITTEN_FILE_BYTES", 1000)
    assert run("head -c 5000 /dev/zero > large").exit_code != 0
    assert (root / "large").stat().st_size == 1000
