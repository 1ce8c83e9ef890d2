import json
import os
import pty
import signal
import stat
import threading
import time

from tests.support.loopback import eventually
from tests.support.model import Error, ScriptedModel, call, finish, say, write


def test_auto_runs_three_goals_offline(site):
    result = site.run("auto", "research the water cycle", "--max-steps", 3, "--offline")
    assert (result.returncode, result.stderr) == (0, "")
    assert [line[:3] for line in result.stdout.splitlines() if line.endswith("(done)")] == ["1. ", "2. ", "3. "]
    assert result.stdout.count("a worksheet from a template") == 3
    assert stat.S_IMODE((site.data_dir / "secret_key").stat().st_mode) == 0o600


def test_auto_in_a_folder_asks_first_on_a_terminal_and_otherwise_leaves_a_card(site, tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    arguments = ("auto", "Tidy up", "--offline", "--no-enabled", "--workspace", folder)
    unattended = site.run(*arguments, "--json")
    assert (unattended.returncode, json.loads(unattended.stdout)["status"], list(folder.iterdir())) == (
        3,
        "waiting",
        [],
    )

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"approve\n")
    attended = site.run(*arguments, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (attended.returncode, "+# Outline" in attended.stdout) == (0, True)
    assert [path.name for path in folder.iterdir()] == ["offline-outline.md"]


def test_auto_takes_every_setting_and_exits_with_the_outcome(site, tmp_path):
    (tmp_path / "in.txt").write_text("attached")
    with ScriptedModel() as model:
        site.environment |= model.environment()
        model.work(say("\x1b[2J") + call("read_file", path="in.txt"), write("out.md"), finish("\x1b[2Jgone", "failed"))
        hooks = '{"kind": "file", "path": "out.md"}'
        settings = ["--level", "FULL-AUTO", "--budget-usd", "$0,50", "--sandbox", "off", "--verification-hooks", hooks]
        failed = site.run("auto", "Go", "--attach", tmp_path / "in.txt", "--observe", *settings)
        assert (failed.returncode, "of $0.50" in failed.stdout, "\x1b" in failed.stdout) == (1, True, False)
        assert model.asked("work")[1].last == "attached"
        assert '"gen_ai.tool.name": "write_file"' in failed.stderr

        model.on["plan"] = Error(401)
        assert site.run("auto", "Go").returncode == 3
    waiting = site.run("auto", "Go", "--offline", "--level", "suggest")
    assert (waiting.returncode, "Needs you: Write offline-outline.md" in waiting.stdout) == (3, True)
    bad = site.run("auto", "Go", "--max-steps", "many")
    assert (bad.returncode, "max_steps" in bad.stderr, "Traceback" in bad.stderr) == (2, True, False)


def test_ctrl_c_stops_the_mission_however_often_it_is_pressed(site):
    with ScriptedModel() as model:
        site.environment |= model.environment()
        model.work(finish().but(until=threading.Event()))
        process = site.start("auto", "Go")
        eventually(lambda: model.asked("work"))
        for _ in range(20):
            process.send_signal(signal.SIGINT)
            time.sleep(0.001)
        assert (process.wait(60), "Traceback" in site.log) == (1, False)
        assert "Stopped by the command line" in site.log


def test_tenant_create_prints_a_token_last_and_refuses_a_second_time(site):
    first, second = (site.run("tenant", "create", "Acme", "--data-dir", site.data_dir) for _ in range(2))
    assert first.stdout.splitlines()[-1].startswith("aut_")
    assert site.run("tenant", "token", "acme").stdout.splitlines()[-1].startswith("aut_")
    assert (second.returncode, "already a tenant named acme" in second.stderr) == (2, True)
