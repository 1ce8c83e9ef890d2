import io
import json
import shutil
import socket
import threading
from contextlib import suppress

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from nightshift.health import instance, status
from tests.support.loopback import eventually
from tests.support.missions import LocalApi
from tests.support.model import Error, call, say
from tests.ticks.support import configure, proposes


@pytest.fixture(autouse=True)
def _no_earlier_file(monkeypatch):
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    status.status_file().unlink(missing_ok=True)


@pytest.fixture
def closed_port():
    """A port of the test's own that takes no connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def doctor(*options):
    out, passed = io.StringIO(), False
    with suppress(CommandError):
        call_command("doctor", "--json", *options, stdout=out)
        passed = True
    found = json.loads(out.getvalue())
    assert found["ok"] == passed
    every = [each for part in (found, *found["tenants"].values()) for each in part["components"].values()]
    assert all(each["fix"] for each in every if each["state"] == "failed")
    return found


def named(part, state):
    return {name for name, each in part["components"].items() if each["state"] == state}


def written():
    return json.loads(status.status_file().read_text())


def test_a_plain_run_sends_nothing_and_spends_nothing(api, model, webhook, settings, closed_port):
    settings.PRIVATE_HOSTS += [f"127.0.0.1:{closed_port}"]
    api.post("/connectors", name="shop", kind="payee", url=webhook.url)
    api.post("/connectors", name="gone", kind="webhook", url=f"http://127.0.0.1:{closed_port}/")
    found = doctor()
    part = found["tenants"]["acme"]
    assert (found["ok"], model.requests, webhook.received) == (True, [], [])
    assert named(part, "ok") == {"prices", "connector hook", "connector shop"}
    assert named(part, "warning") == {"connector gone"} and "keep_awake" in named(found, "warning")
    assert written()["tenants"]["acme"]["components"] == part["components"]
    settings.PRIVATE_HOSTS = []
    assert "private" in doctor()["tenants"]["acme"]["components"]["connector hook"]["detail"]


def test_with_brain_the_model_must_answer_and_call_tools(api, model):
    model.on |= {"work": call("finish_goal", status="done", summary="x"), "test": say({"colour": "vermilion"})}
    found = doctor("--brain", "--tenant", "acme")
    assert found["ok"] and named(found["tenants"]["acme"], "ok") >= {"brain answers", "brain tools", "brain usage"}
    model.on["work"] = Error(401, "Wrong key")
    part = doctor("--brain", "--tenant", "acme")["tenants"]["acme"]
    assert (named(part, "failed"), part["brain_provider"]["reachable"]) == ({"brain", "brain answers"}, False)


def test_each_broken_part_fails_with_its_fix(offline_api, model, settings, closed_port, monkeypatch):
    settings.REDIS_URL = f"redis://:a-long-password@127.0.0.1:{closed_port}/0"
    settings.PUBLIC_URL = f"http://127.0.0.1:{closed_port}"
    settings.OPENAI_BASE_URL, settings.MODEL = model.url, "no-such-model"
    monkeypatch.setattr(instance, "LOW_BELOW", room := shutil.disk_usage(settings.DATA_DIR).total + 1)
    monkeypatch.setattr(instance, "FULL_BELOW", room)
    found = doctor("--connect")
    assert (named(found, "failed"), named(found["tenants"]["acme"], "failed")) == (
        {"broker", "disk", "server"},
        {"prices"},
    )
    assert "a-long-password" not in json.dumps(found) and not written()["ok"]
    recorder = MigrationRecorder(connection)
    latest = MigrationLoader(connection).graph.leaf_nodes("nightshift")[0]
    recorder.record_unapplied(*latest)
    try:
        assert "migrations" in named(doctor(), "failed")
    finally:
        recorder.record_applied(*latest)


def test_every_tick_replaces_the_file_whole_and_a_tenant_sees_only_its_part(
    api, model, signed_in, settings, monkeypatch
):
    rival = LocalApi.of_new_tenant("rival")
    rival.post("/autonomy/tick")
    status_file, reads, ended = status.status_file(), [], threading.Event()

    def read():
        while not ended.wait(0.002):
            reads.append(status_file.read_text())

    (reader := threading.Thread(target=read)).start()
    configure(api, autonomy_enabled=True)
    model.on["actions"] = Error(503)
    api.refusal("POST", "/autonomy/tick")
    paused = written()["tenants"]["acme"]
    model.on["actions"] = proposes()
    api.post("/autonomy/tick")
    ended.set()
    reader.join()
    assert reads and all(json.loads(text)["tenants"]["rival"]["last_tick_at"] for text in reads)
    assert (paused["brain_provider"]["reachable"], "503" in paused["paused_because"]) == (False, True)
    part = written()["tenants"]["acme"]
    assert (part["brain_provider"]["reachable"], part["paused_because"]) == (True, None)
    assert part["last_tick_at"] < part["next_tick_at"]

    monkeypatch.setattr(instance, "LOW_BELOW", 2**70)
    for shown in (json.dumps(api.get("/autonomy/status")), signed_in("viewer").get("/settings/health/").text):
        assert "nearly full" in shown and "scripted answered" in shown
        assert "rival" not in shown and str(settings.DATA_DIR) not in shown and model.host not in shown


def test_the_command_on_a_database_that_cannot_be_used(site, closed_port):
    site.environment["DATABASE_URL"] = f"postgres://autonomy:a-long-password@127.0.0.1:{closed_port}/autonomy"
    ran = site.run("doctor")
    assert (ran.returncode, ran.stderr.strip()) == (1, "CommandError: A required check failed.")
    assert "Fix: Start PostgreSQL" in ran.stdout and "disk" in ran.stdout and "a-long-password" not in ran.stdout
    assert json.loads((site.data_dir / "status.json").read_text())["components"]["database"]["state"] == "failed"


def test_a_fresh_installation_is_healthy_and_so_is_its_server(site):
    site.environment["WAKEPY_FORCE_FAILURE"] = "1"
    assert site.run("doctor").returncode == 0
    site.up()
    eventually(lambda: "worker" in named(json.loads((site.data_dir / "status.json").read_text()), "ok"))
    ran = site.run("doctor", "--connect", "--json")
    assert ran.returncode == 0 and named(json.loads(ran.stdout), "ok") >= {"server", "worker", "scheduler"}
