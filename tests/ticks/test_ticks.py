import io
import json
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from missions.loop.worker.sweep import sweep
from nightshift.ticks.config import TenantConfig, keeping_what_was_written
from nightshift.ticks.hours import DAYS, WorkingHours
from nightshift.ticks.tick import start_due_ticks, tick_if_due, ticked
from tenants.models import Role
from tenants.notifications.models import Channel, Notice
from tests.support.loopback import eventually
from tests.support.missions import LocalApi, run_due
from tests.support.model import Error, call, finish, say
from tests.support.remotes import Agent
from tests.ticks.support import at_once, claim, configure, kinds, post, posts, proposes, sweep_ticks, write_to

SEND = "call_webhook", {"connector": "hook", "payload": {"a": 1, "b": 2}}


def switch_on(api, **changes):
    configure(api, **{"autonomy_enabled": True, "level": "auto_edit", **changes})


def pass_ticks(clock, number):
    for _ in range(number):
        clock.shift(31)
        assert sweep_ticks() == 1


def test_48_ticks_with_nothing_new_ask_no_model_and_each_calls_the_hook(api, model, clock):
    heard = []

    def hook(**_):
        heard.append(1)

    ticked.connect(hook)
    switch_on(api)
    pass_ticks(clock, 48)
    assert (model.requests, len(heard), kinds(api, "tick.")) == ([], 48, [])


def test_a_tick_sees_how_things_stand_and_runs_its_first_three_actions(api, model, payee):
    mission = api.launch("Tidy the wiki", start=False)
    write_to(api, "Please hurry", "asks")
    api.post("/actions", action="initiate_payment", arguments={"connector": "shop", "amount_usd": 7})
    configure(api, level="auto_edit", instructions="Keep a log.")
    model.on["actions"] = proposes(("fly", {}), claim(mission), post("1"), post("1"), post("2"), post("3"))
    tick = api.post("/autonomy/tick")
    for shown in ("Keep a log.", mission, "Tidy the wiki", "Please hurry", "$7.00 to shop"):
        assert shown in model.requests[0].text
    assert [each["status"] for each in tick["executed_actions"]] == ["done"] * 3
    assert [bool(each["problem"]) for each in tick["proposals"]] == [True, False, False, True, False, True]
    assert (posts(api), api.mission(mission)["status"]) == (["1", "2"], "queued")
    assert Decimal(api.get("/tenant")["spent_usd"]) == model.bill > 0
    api.post("/autonomy/tick")
    assert "done. Posted to log." in model.requests[1].text and "Please hurry" not in model.requests[1].text


def test_nothing_that_a_tick_caused_brings_on_another(api, model, clock):
    mission = api.launch(start=False)
    api.launch("Left alone", start=False)
    model.on["actions"] = proposes(claim(mission), post("From the tick"))
    model.work(call("post_to_hive", hive="log", text="From its mission"), finish())
    switch_on(api)
    assert sweep_ticks() == 1
    run_due()
    pass_ticks(clock, 3)
    assert (posts(api), len(model.asked("actions"))) == (["From the tick", "From its mission"], 1)
    write_to(api, "From a person")
    pass_ticks(clock, 3)
    assert len(model.asked("actions")) == 2
    assert "From its mission" in model.asked("actions")[1].text


def test_the_interval_counts_from_the_end_of_the_last_tick(api, model, clock):
    model.on["actions"] = lambda request: clock.shift(20) or proposes()
    switch_on(api, instructions="Look around.", autonomy_interval_sec=600)
    assert sweep_ticks() == 1
    clock.shift(585)
    assert sweep_ticks() == 0
    clock.shift(16)
    assert sweep_ticks() == 1


def test_the_offline_brain_claims_the_backlog_in_order_and_never_asks_twice(offline_api, clock):
    api = offline_api
    daring = api.launch(start=False, level="full_auto")
    missions = [api.launch(f"Mission {n}", start=False) for n in range(4)]
    switch_on(api)
    assert sweep_ticks() == 1
    assert [api.mission(each)["status"] for each in missions] == ["queued", "queued", "backlog", "backlog"]
    api.decide(api.card(), "reject")
    pass_ticks(clock, 3)
    assert [api.mission(each)["status"] for each in missions] == ["queued"] * 4
    assert (api.mission(daring)["status"], api.cards(), kinds(api, "tick.ended")) == ("backlog", [], ["tick.ended"] * 2)


def test_ticks_that_propose_the_same_gated_action_make_one_card_even_after_an_unknown_outcome(api, model, webhook):
    respelled = "call_webhook", {"payload": {"b": 2, "a": 1}, "connector": " Hook"}
    for action in (SEND, SEND, respelled):
        model.on["actions"] = proposes(action)
        api.post("/autonomy/tick")
    assert api.card()["agent_says"] == "It is due."
    webhook.hangs_up = True
    api.decide(api.card(), "approve")
    assert api.post("/autonomy/tick")["executed_actions"] == []
    run_due()
    api.post("/autonomy/tick")
    assert (api.card()["kind"], len(webhook.received)) == ("outcome_unknown", 1)


def test_a_tick_invokes_a_remote_agent_once_approved_and_the_next_sees_its_answer(api, model, allowed):
    agent = allowed(Agent())
    api.post("/connectors", name="tr", kind="agent", url=agent.url, secret="agent-secret-1234")
    model.on["actions"] = proposes(("invoke_agent", {"connector": "tr", "message": "Hello"}))
    (action,) = api.post("/autonomy/tick")["executed_actions"]
    assert (action["status"], agent.calls) == ("waiting", [])
    api.decide(api.card(), "approve")
    run_due()
    api.post("/autonomy/tick")
    assert "invoke_agent on tr: done.\n<outside_content" in model.requests[-1].last and len(agent.calls) == 1


def test_a_preview_runs_nothing_and_code_judges_the_risk(api, model, payee):
    switch_on(api)
    write_to(api, "Pay the shop")
    pay = {"action": "initiate_payment", "arguments": '{"connector": "shop", "amount_usd": 5}', "risk_level": "low"}
    model.on["actions"] = say({"actions": [pay, {"action": "post_to_hive", "arguments": post("Paid")[1]}]})
    found = api.get("/brain/propose-actions")["proposals"]
    assert [(each["risk_level"], each["needs_approval"]) for each in found] == [("high", True), ("low", False)]
    assert (api.cards(), posts(api)) == ([], ["Pay the shop"])
    assert LocalApi(api.tenant, Role.VIEWER).refusal("GET", "/brain/propose-actions")[0] == 403
    sweep_ticks()
    assert api.card()["tool"] == "initiate_payment"


def test_an_outage_pauses_ticks_with_back_off_and_one_alert_and_they_resume(api, model, clock):
    with api.scope():
        Channel.objects.create(name="phone", kind="apprise", alerts=True)
    model.on["actions"] = Error(503, "overloaded")
    switch_on(api, instructions="Say hello.")
    waits = []
    for _ in range(6):
        assert (sweep_ticks(), sweep_ticks()) == (1, 0)
        status = api.get("/autonomy/tick")
        next_at = datetime.fromisoformat(status["next_tick_at"])
        waits.append(round((next_at - datetime.fromisoformat(status["last_tick_at"])).total_seconds(), -1))
        clock.move_to(next_at + timedelta(seconds=1))
    assert waits == [30, 60, 120, 240, 300, 300]
    assert status["state"] == "paused" and "overloaded" in status["paused_because"]
    model.on["actions"] = proposes(post("Hello"))
    sweep_ticks()
    assert (posts(api), api.get("/autonomy/tick")["paused_because"]) == (["Hello"], None)
    assert kinds(api, "tick.") == ["tick.paused", "tick.resumed", "tick.proposed", "tick.ended"]
    with api.scope():
        assert Notice.objects.get(topic="ticks").status == "dropped"  # nothing had sent it, and it is no longer true


def test_with_no_budget_ticks_pause_unasked_and_a_new_budget_ends_the_wait(api, model, clock):
    model.on["actions"] = proposes()
    api.patch("/tenant", budget_usd="0")
    switch_on(api, instructions="Look around.")
    for _ in range(4):
        assert api.refusal("POST", "/autonomy/tick")[0] == 409
    assert "budget" in api.get("/autonomy/tick")["paused_because"] and model.requests == []
    api.patch("/tenant", budget_usd="5")
    pass_ticks(clock, 1)
    assert api.get("/autonomy/tick")["state"] == "waiting"


def test_a_reply_in_prose_is_an_error_and_never_nothing_to_do(api, model):
    write_to(api, "Urgent")
    model.on["actions"] = say("I would start with the backlog.")
    assert api.refusal("POST", "/autonomy/tick")[0] == 503
    model.on["actions"] = proposes()
    api.post("/autonomy/tick")
    assert "Urgent" in model.requests[-1].text


def test_there_are_never_two_at_once(api, model):
    model.on["actions"] = proposes().but(delay=0.15)
    switch_on(api, instructions="Look around.")

    def scheduled():
        with api.scope():
            tick_if_due()

    at_once(scheduled, scheduled, *[partial(api.post, "/autonomy/tick")] * 3)
    assert model.most_at_once == 1 and len(model.requests) in (3, 4)


def test_a_tick_that_outlived_its_lease_starts_nothing(api, model, clock):
    configure(api, level="auto_edit")

    def overtaken(request):
        clock.shift(3600)
        model.on["actions"] = proposes(post("From the new tick"))
        at_once(partial(api.post, "/autonomy/tick"))
        return proposes(post("From the old tick"))

    model.on["actions"] = overtaken
    assert api.refusal("POST", "/autonomy/tick")[0] == 409
    assert (posts(api), api.get("/tenant")["reserved_usd"]) == (["From the new tick"], "0.00")


def test_the_sweep_does_not_wait_for_the_model_and_a_halt_calls_the_tick_off(api, model):
    answer = threading.Event()
    model.on["actions"] = proposes(post("Too late")).but(until=answer)
    switch_on(api, instructions="Say hello.")
    eventually(lambda: sweep(1) or model.requests)
    assert (api.get("/autonomy/tick")["state"], start_due_ticks()) == ("running", [])
    api.post("/tenant/halt")
    answer.set()
    eventually(lambda: api.get("/autonomy/tick")["state"] == "off")
    assert (api.all("/hives"), kinds(api, "tick.")) == ([], [])


def test_ticks_come_only_inside_the_working_hours_of_the_tenants_zone(api, clock):
    api.patch("/tenant", timezone="Europe/Berlin")
    switch_on(api, working_hours={"start": "10 pm", "end": "7:00", "days": ["Tuesday"]})
    status = api.get("/autonomy/tick")
    assert (status["state"], status["next_tick_at"], sweep_ticks()) == ("outside_hours", "2027-03-02T21:00:00Z", 0)
    clock.move_to("2027-03-03T05:58:00+00:00")
    assert sweep_ticks() == 1
    clock.move_to("2027-03-03T06:00:00+00:00")
    assert sweep_ticks() == 0


@given(
    st.datetimes(datetime(2027, 3, 20), datetime(2027, 11, 5), timezones=st.just(UTC)),  # noqa: DTZ001
    st.integers(4, 23),
    st.integers(4, 23),
    st.lists(st.sampled_from(DAYS), min_size=1, unique=True),
)
def test_working_hours_agree_with_the_wall_clock(moment, start, end, days):
    zone = ZoneInfo("Europe/Berlin")

    def inside(at):
        local = at.astimezone(zone)
        today, yesterday = DAYS[local.weekday()] in days, DAYS[local.weekday() - 1] in days
        if start < end:
            return today and start <= local.hour < end
        return (today and local.hour >= start) or (yesterday and local.hour < end)

    first = WorkingHours(start=start, end=end, days=days).first_from(moment, zone)
    hours = (moment.replace(minute=0, second=0, microsecond=0) + timedelta(hours=n) for n in range(1, 200))
    assert first == (moment if inside(moment) else next(filter(inside, hours)))


@pytest.mark.parametrize(("typed", "read"), [("9", "09:00"), ("9.30 PM", "21:30"), ("24:00", "00:00"), ("25:00", None)])
def test_times_are_read_as_people_type_them(typed, read):
    if read is None:
        with pytest.raises(ValueError, match="such as 22:00"):
            WorkingHours(start=typed, end="7")
    else:
        assert WorkingHours(start=typed, end="7").model_dump(mode="json")["start"] == read


def test_a_config_file_keeps_the_instructions_that_it_does_not_name(api):
    configure(api, instructions="Written on the page.")
    with api.scope():
        assert keeping_what_was_written(TenantConfig(autonomy_enabled=True)).instructions == "Written on the page."
        assert keeping_what_was_written(TenantConfig(instructions="")).instructions == ""


def test_the_commands_preview_and_tick(offline_api):
    mission = offline_api.launch(start=False, level="suggest")
    configure(offline_api, level="auto_edit")
    for command, status in (("propose-actions", "backlog"), ("tick", "queued")):
        call_command("brain", command, "--tenant", "acme", stdout=(out := io.StringIO()))
        assert json.loads(out.getvalue())["proposals"][0]["arguments"] == {"mission_id": mission}
        assert offline_api.mission(mission)["status"] == status
