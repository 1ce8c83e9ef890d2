"""Real processes, killed at chosen moments."""

import itertools
import threading
from decimal import Decimal

import httpx2
import psycopg

from tests.support.api import Api
from tests.support.loopback import eventually, free_port
from tests.support.missions import outcome
from tests.support.model import call, finish, goals

LONG_LEASE = "3600"


def send(to):
    return call("call_webhook", connector="hook", payload={"to": to})


def test_after_a_kill_the_card_the_step_count_and_the_ledger_stand_and_nothing_is_sent_twice(
    site, connect, model, sink
):
    site.up()
    api = connect(site)
    killed, chapters = threading.Event(), itertools.count(1)

    def plan(request):
        chapter = next(chapters)
        return goals(f"Write chapter {chapter}").but(until=killed if chapter == 3 else None)

    model.on["plan"] = plan
    model.on["work"] = lambda r: send(r.mission) if r.mission != "Endless" and not r.turn else finish()
    waiting, sending = api.launch("Waiting", enabled=False), api.launch("Sending", enabled=False)
    eventually(lambda: len(api.cards()) == 2)
    cards = {card["mission_id"]: card for card in api.cards()}
    endless = api.launch("Endless", max_steps=3)
    eventually(lambda: len(model.asked("plan")) == 3)
    sink.may_answer.clear()
    api.decide(cards[sending], "approve")
    eventually(lambda: sink.received)

    site.kill_and_restart()
    killed.set()
    sink.may_answer.set()

    mission = api.settled(endless)
    assert (outcome(mission), mission["steps"]) == (("finished", "max_steps"), 3)
    assert sum(request.mission == "Endless" for request in model.asked("work")) == 3
    assert api.settled(sending)["status"] == "waiting"
    same, unknown = api.cards()
    assert (same, unknown["kind"], len(sink.received)) == (cards[waiting], "outcome_unknown", 1)

    api.decide(same, "approve")
    api.decide(unknown, "happened")
    assert {api.settled(each)["reason"] for each in (waiting, sending)} == {"completed"}
    assert [delivery.payload["to"] for delivery in sink.received] == ["Sending", "Waiting"]
    assert [request.turn for request in model.asked("work") if request.mission == "Waiting"] == [0, 1]
    tenant = api.get("/tenant")
    assert Decimal(tenant["spent_usd"]) >= model.bill and not Decimal(tenant["reserved_usd"])


def test_sigterm_lets_go_of_a_mission_in_the_middle_of_a_call(site, connect, model):
    site.environment["AUTONOMY_LEASE_SEC"] = LONG_LEASE
    site.up()
    api = connect(site)
    model.on["work"] = finish().but(until=threading.Event())
    mission_id = api.launch(enabled=False)
    eventually(lambda: model.requests)
    site.server.terminate()
    assert site.server.wait() == 0
    model.on["work"] = finish()
    site.up()
    assert outcome(api.settled(mission_id)) == ("finished", "completed")
    assert api.events(mission_id, "mission.interrupted") == []


def test_a_mission_that_keeps_killing_its_worker_is_paused_and_harms_no_other(site, connect, model, tmp_path):
    package = tmp_path / "deadly-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: deadly\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[autonomy.tools]\ndie = tests.recovery.deadly_tools:Die\n")
    site.environment |= {"PYTHONPATH": str(tmp_path), "AUTONOMY_LEASE_SEC": "2"}
    site.up()
    api = connect(site)
    armed = threading.Event()
    # The bystander's call ends only if the process outlives it, so it is under way at each crash that it can be.
    model.on["work"] = lambda r: call("die").but(until=armed) if r.mission == "Killer" else finish().but(delay=1)
    killer, bystander = api.launch("Killer", enabled=False), api.launch("Bystander", enabled=False)
    armed.set()

    def paused_at_last():
        if site.server.poll() is not None:
            site.server = site.start("up", "--port", site.port)
        try:
            return api.mission(killer)["status"] == "paused"
        except httpx2.TransportError:
            return False

    eventually(paused_at_last, timeout=180, every=0.1)
    assert "crashed its worker 5 times" in api.card()["why_it_asks"]
    assert outcome(api.settled(bystander)) == ("finished", "completed")


def test_several_servers_workers_and_schedulers_share_the_work(install, connect, postgres, redis_server, model):
    database = postgres.new_database()
    site = install(DATABASE_URL=database, REDIS_URL=redis_server.url, AUTONOMY_LEASE_SEC=LONG_LEASE)
    for command in [("worker", "--concurrency", 2), ("scheduler",)] * 2:
        site.start(*command)
    site.up()
    site.up(port=(port := free_port()))
    api = connect(site, max_concurrency=3)
    second = Api(api.token, f"http://127.0.0.1:{port}")
    answer = threading.Event()
    model.on["work"] = finish().but(until=answer)
    missions = [each.launch(f"Number {n}", enabled=False) for n, each in enumerate([api, second] * 4)]
    eventually(lambda: model.at_once == 3)  # more than one worker has threads for
    answer.set()
    assert {second.settled(each)["reason"] for each in missions} == {"completed"}
    assert (model.most_at_once, len(model.requests)) == (3, 8)


def test_no_connection_is_held_during_a_model_call_so_losing_them_all_costs_nothing(install, connect, postgres, model):
    database = postgres.new_database()
    site = install(DATABASE_URL=database, AUTONOMY_DATABASE_POOL="2", AUTONOMY_LEASE_SEC=LONG_LEASE)
    site.up()
    api = connect(site)
    answer = threading.Event()
    model.on["work"] = finish().but(until=answer)
    missions = [api.launch(enabled=False) for _ in range(6)]
    eventually(lambda: model.at_once == 6)
    with psycopg.connect(database, autocommit=True) as connection:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        assert len(connection.execute(f"SELECT pg_terminate_backend(pid, 10000) {others}").fetchall()) <= 2
    answer.set()
    assert {api.settled(each)["reason"] for each in missions} == {"completed"}
    assert len(model.requests) == 6
