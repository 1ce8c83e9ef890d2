import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from missions.loop.agent import commands
from missions.workspace import turns
from tests.support.loopback import eventually
from tests.support.missions import run_due
from tests.support.model import call, finish


def never():
    return False


@contextmanager
def held_by(tenant):
    """In a thread of its own, since one thread never holds two."""
    place = turns.turn(tenant, never)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(place.__enter__).result()
        try:
            yield
        finally:
            thread.submit(place.__exit__, None, None, None).result()


def test_a_free_place_goes_to_the_tenant_with_the_fewest_running(settings):
    settings.COMMANDS = 2
    order, threads = [], []

    def run(tenant, name, waits):
        with turns.turn(tenant, waits.set):
            order.append(name)

    with held_by(1):
        with held_by(1):
            for tenant, name in ((1, "second"), (1, "third"), (2, "first")):
                threads.append(threading.Thread(target=run, args=(tenant, name, waits := threading.Event())))
                threads[-1].start()
                assert waits.wait(30)
            assert order == []
        for thread in threads:
            thread.join(30)
    assert order == ["first", "second", "third"]


def test_another_process_holds_a_place_until_it_dies(settings):
    settings.COMMANDS = 1
    script = (
        "import sys; from django.conf import settings; settings.configure(DATA_DIR=sys.argv[1], COMMANDS=1)\n"
        "from missions.workspace.turns import turn\n"
        "with turn(1, bool): print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, settings.DATA_DIR]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline()
        with pytest.raises(turns.NoTurn), turns.turn(2, lambda: True):
            pass
        other.kill()
    with turns.turn(2, lambda: True):
        pass


def test_a_command_waits_in_sight_and_outside_its_time_limit_and_pause_withdraws_it(
    api, model, settings, needs_sandbox, signed_in, monkeypatch
):
    monkeypatch.setattr(commands, "TELL_AFTER_SEC", 0)
    settings.COMMANDS = 1
    model.work(call("run_command", command="touch ran"), finish())
    mission = api.launch(level="full_auto", sandbox={"timeout_sec": 1})
    client, looks = signed_in(), iter(range(4))

    def shows_a_wait():
        return "Waiting for a free sandbox: Run touch ran" in client.get(f"/missions/{mission}/").text

    with held_by(0):
        (worker := threading.Thread(target=run_due)).start()
        eventually(shows_a_wait)
        api.post(f"/missions/{mission}/pause")
        worker.join(60)
        assert (worker.is_alive(), shows_a_wait(), api.events(mission, "action.started")) == (False, False, [])
        api.post(f"/missions/{mission}/resume")
        (worker := threading.Thread(target=run_due)).start()
        eventually(shows_a_wait)
        with pytest.raises(turns.NoTurn), turns.turn(0, lambda: next(looks, None) is None):  # over a second
            pass
        assert api.file(mission, "ran") is None
    worker.join(60)
    assert (api.file(mission, "ran"), api.events(mission, "action.failed"), shows_a_wait()) == (b"", [], False)
