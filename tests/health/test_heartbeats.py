from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from nightshift.health.awake import Vigil
from nightshift.health.heartbeat import Heart, Job, heart
from nightshift.report.archive import write_due_mornings
from tests.schedules.support import attention, come_to, schedule, take_slots, utc
from tests.support.missions import LocalApi
from tests.ticks.support import at_once


def component(api, name):
    return api.get("/autonomy/status")["components"][name]


def test_a_worker_shows_as_running_silent_or_stopped_and_beats_rarely(offline_api, time_machine):
    api, own = offline_api, Heart()
    time_machine.move_to(utc("2027-03-01T12:00"))
    with own.beating(Job.WORKER, with_the_sweep=True):
        assert [component(api, name)["state"] for name in ("worker", "scheduler")] == ["ok", "failed"]
        with CaptureQueriesContext(connection) as queries:
            own.beat_if_due()
        assert len(queries) == 0
        time_machine.shift(timedelta(minutes=3))
        assert "silent for 3 min" in component(api, "worker")["detail"]
        own.beat_if_due()
        assert component(api, "worker")["state"] == "ok"
    assert (component(api, "worker")["state"], attention(api)) == ("idle", [])


def test_a_night_asleep_is_told_once_and_is_in_that_mornings_report(transactional_db, time_machine):
    time_machine.move_to(utc("2027-03-01T21:00"))
    api, hearts = LocalApi.of_new_tenant("acme"), [Heart(), Heart()]
    api.patch("/tenant", timezone="Europe/Berlin")
    schedule(api)
    with hearts[0].beating(Job.WORKER, with_the_sweep=True), hearts[1].beating(Job.WORKER, with_the_sweep=True):
        time_machine.move_to(utc("2027-03-02T07:30:30"))
        at_once(*(each.beat_if_due for each in hearts))
    take_slots()
    for _ in range(2):
        for thread in write_due_mornings():
            thread.join()
        time_machine.shift(timedelta(seconds=40))
    down, missed = api.get("/night-shift/mornings/2027-03-02")["needs_attention"]
    assert down["text"] == "Machine down: Nothing could run for 10 h 30 min, from 22:00 on 1 Mar to 08:30 on 2 Mar."
    assert "9 runs" in missed["text"]


def test_the_machine_is_kept_awake_only_while_work_is_near(offline_api, time_machine, monkeypatch):
    from wakepy import modecount

    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")
    monkeypatch.setattr(heart, "awake", "")
    time_machine.move_to(utc("2027-03-01T10:00"))
    vigil, held = Vigil(), []
    schedule(offline_api, at="7am")
    for moment, work in [("01T10:00", False), ("01T18:00", False), ("02T07:00", False), ("02T07:01", True)]:
        come_to(time_machine, f"2027-03-{moment}") if work else time_machine.move_to(utc(f"2027-03-{moment}"))
        take_slots()
        vigil.follow_work()
        held.append(modecount())
    assert held == [0, 1, 1, 0]

    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    offline_api.launch()
    vigil.follow_work()
    with heart.beating(*Job, with_the_sweep=True):
        status = offline_api.get("/autonomy/status")
    vigil.release()
    assert (status["components"]["keep_awake"]["state"], status["ok"]) == ("warning", True)
