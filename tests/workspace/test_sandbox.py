import fcntl
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from missions.workspace import command, sandbox
from missions.workspace.bubblewrap import Bubblewrap
from missions.workspace.command import Output
from missions.workspace.files import WorkspaceError
from tests.support.model import call, finish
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


BAR = "".join(f"\r\x1b[32m{done:4} {'█' * 40}\x1b[0m" for done in range(3000))
TWO_BARS = "".join(f"\x1b[2A\x1b[2Kleft {done}\n\x1b[2Kright {done}\n" for done in range(4000))


@pytest.mark.parametrize("size", [7, 65_536])
@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (f"{BAR}\nwarning: old\n{BAR}\r\x1b[Kdone\r\n", f"2999 {'█' * 40}\nwarning: old\ndone\n"),
        (f"warning\n\n\n{TWO_BARS}", "warning\nleft 3999\nright 3999\n"),
        ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x07 \x1b[?25l\x1b(Bé\x07", "link é"),
        ("spin |\b/\b-\b \nlong line\rLONG\x1b[1G\x1b[2C-\x1b7\nx\x1b8!", "spin  \nLO-! line\nx"),
        ("error\x1b[H\x1b[2Jagain\x1b[Hok\x1b[K\n", "error\nok\n"),
        ("a\x1b[99999999999Ab\x1b[99999Dc \x1b]never ends\nd\x1b", "c \x1b]never ends\nd\x1b"),
    ],
    ids=["bar", "two bars", "invisible", "moves", "cleared", "broken"],
)
def test_output_reads_as_on_a_terminal_however_it_arrives(written, shown, size):
    output, data = Output(), written.encode()
    for start in range(0, len(data), size):
        output.add(data[start : start + size])
    assert (output.text(), output.cut) == (shown, False)


def test_a_command_may_ask_for_less_time_but_not_for_more(api, model, needs_sandbox, monkeypatch):
    given, real = [], sandbox.backend.run
    monkeypatch.setattr(sandbox.backend, "run", lambda wanted: given.append(wanted) or real(wanted))
    asking = [{"timeout_sec": 7}, {"timeout_sec": 9999}, {}]
    model.work(*(call("run_command", command=f"echo {n}", **more) for n, more in enumerate(asking)), finish())
    api.run(level="full_auto", sandbox={"timeout_sec": 50})
    assert [each.timeout_sec for each in given if each.text.startswith("echo ") and len(each.text) == 6] == [7, 50, 50]


def test_rules_about_files_bind_commands_and_checks(api, model, needs_sandbox):
    files = {"deep/Private/pay.csv": "salary", ".env": "salary", "tests/test.py": "strict", "keep.md": "kept"}
    rules = [
        "deny read_file deep/private/",
        "deny read_file .env",
        "deny write_file tests/",
        "deny delete_file keep.md",
    ]
    rules += ["deny edit_file conftest.py", "deny write_file ci/jobs/", "deny write_file etc/free"]
    hooks = [{"kind": "command", "command": "cat .env deep/*/*; echo lax > tests/test.py; true"}]
    mission = api.launch(level="full_auto", workspace="shop", rules=rules, verification_hooks=hooks)
    put(root := api.root(mission), files)
    git(root, "init")
    git(root, "add", "tests")
    git(root, "commit", "-m", "Add tests")
    tries = "cat .env deep/*/*; mv deep moved; cp .env copy; rm -rf tests keep.md; echo x > ci/jobs/run; "
    tries += "echo x > Conftest.py; ln -s . etc"
    model.work(call("run_command", command=f"git log --format=%s; {tries}; echo ok > free"), finish())
    api.go_on(mission)
    (result,) = model.asked("work")[-1].results
    assert "salary" not in result + str(api.events(mission))
    assert "Add tests" in result
    assert ".env is hidden from commands" in result
    assert "Conftest.py was renamed to Conftest.py.denied" in result
    left = {str(path.relative_to(root)): path for path in root.rglob("*") if ".git" not in path.parts}
    assert {name: path.read_text() for name, path in left.items() if path.is_file()} == files | {
        "free": "ok\n",
        "Conftest.py.denied": "x\n",
    }
    assert left.keys().isdisjoint(["ci", "etc"])

    for words in (["add", ".env"], ["commit", "-m", "Oops"], ["rm", ".env"], ["commit", "-m", "Take it out"]):
        git(root, *words)
    model.work(call("run_command", command="git show HEAD~:.env"), finish())
    api.run(level="full_auto", workspace="shop", rules=rules)
    (result,) = model.asked("work")[-1].results
    assert "salary" not in result
    assert ".git is hidden from commands" in result


@pytest.mark.parametrize(("tool", "shown"), [("read_file", "No such file"), ("write_file", "old")])
def test_a_rule_with_no_target_covers_the_whole_workspace(api, model, needs_sandbox, tool, shown):
    model.work(call("run_command", command="cat note; echo new > note"), finish())
    mission = api.run(level="full_auto", rules=[f"deny {tool}"], files={"note": "old"})
    assert shown in model.asked("work")[-1].results[0]
    assert api.file(mission["id"], "note") == b"old"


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
