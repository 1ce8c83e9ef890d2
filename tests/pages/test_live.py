import json

import pytest
from websockets.sync.client import connect

from foundation.db import write
from journal import live
from journal.consumers import open_sockets
from journal.models import Event
from journal.tail import Tail
from tests.support.loopback import eventually


@pytest.fixture
def listen(served, signed_in):
    cookie = {"Cookie": f"sessionid={signed_in().cookies['sessionid'].value}"}
    return lambda: connect(
        f"{served.replace('http', 'ws')}/live/", origin=served, additional_headers=cookie, proxy=None
    )


def commit_unannounced(api, **fields):
    """As another process does, as far as this one can tell."""
    with api.scope(), write():
        Event.objects.create(text="x", **fields)


def test_another_process_events_arrive_and_nothing_is_read_once_pages_close(offline_api, listen):
    with listen() as socket:
        socket.recv(30)
        commit_unannounced(offline_api, mission_id="m", kind="goal.done")
        assert json.loads(socket.recv(30)) == {"changed": {"m": ["goal.done"]}}
    eventually(lambda: open_sockets.tail is None and live.server_loop is None)


def test_the_tail_finds_an_event_that_commits_after_a_later_one(offline_api):
    tail = Tail()
    first = tail.last + 1
    commit_unannounced(offline_api, pk=first + 1, kind="later")
    assert [kind for *_, kind in tail.read()] == ["later"]
    commit_unannounced(offline_api, pk=first, kind="earlier")
    assert [kind for *_, kind in tail.read()] == ["earlier"]
    assert tail.read() == []


def test_the_tail_leaves_out_what_this_process_has_told_its_pages(offline_api, listen):
    with listen() as socket:
        socket.recv(30)
        tail = Tail()
        offline_api.launch(start=False)
        commit_unannounced(offline_api, kind="foreign")
        assert [kind for *_, kind in tail.read()] == ["foreign"]


def test_a_burst_from_many_missions_is_two_messages(offline_api, listen):
    def burst():
        for number in range(200):
            live.gather(offline_api.tenant.pk, [(str(number), "action.done")])

    with listen() as socket:
        socket.recv(30)
        live.server_loop.call_soon_threadsafe(burst)
        assert [len(json.loads(socket.recv(30))["changed"]) for _ in range(2)] == [1, 199]
