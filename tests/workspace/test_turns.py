import subprocess
import sys
import threading

import pytest

from missions.workspace import turns
from tests.support.loopback import eventually
from tests.support.missions import run_due
from tests.support.model import call, finish


def never():
    return False


def test_a_free_place_goes_to_the_tenant_with_the_fewest_running(settings):
    settings.COMMANDS = 2
    order, threads = [], []

    def run(tenant, name, waits):
        with turns.turn(tenant, waits.set):
            order.append(name)

    with turns.turn(1, never):
        with turns.turn(1, never):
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


def test_a_command_waits_outside_its_time_limit(api, model, settings, needs_sandbox):
    settings.COMMANDS = 1
    model.work(call("run_command", command="touch ran"), finish())
    mission = api.launch(level="full_auto", sandbox={"timeout_sec": 1})
    worker, looks = threading.Thread(target=run_due), iter(range(5))
    with turns.turn(0, never):
        worker.start()
        eventually(lambda: api.events(mission, "action.started"))
        with pytest.raises(turns.NoTurn), turns.turn(0, lambda: next(looks, None) is None):  # over a second
            pass
        assert api.file(mission, "ran") is None
    worker.join(60)
    assert (api.file(mission, "ran"), api.events(mission, "action.failed")) == (b"", [])
