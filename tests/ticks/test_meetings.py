"""Where ticks meet the stop switch, the report and the deletion of a tenant."""

import json
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from foundation.db import write
from missions.models import Mission
from nightshift.health.status import status_file
from nightshift.instance.deletion import finish_deletions
from nightshift.report.archive import write_due_mornings
from nightshift.schedules.slots import start_due_runs
from nightshift.ticks.tick import start_due_ticks
from tenants.models import Tenant
from tenants.notifications import outbox, sending
from tests.schedules.support import add_channel, schedule
from tests.support.loopback import eventually
from tests.support.missions import run_due
from tests.support.model import Error
from tests.ticks.support import act, configure, post, proposes, sweep_ticks


def chores():
    return [*start_due_runs(), *start_due_ticks(), *write_due_mornings(), *sending.send_due()]


def test_after_stopping_everything_nothing_starts_until_it_is_lifted_and_then_the_backlog_is_new(offline_api, clock):
    api = offline_api
    mission = api.launch(start=False)
    schedule(api)
    configure(api, autonomy_enabled=True)
    assert (sweep_ticks(), api.card()["tool"]) == (1, "claim_mission")
    api.post("/tenant/halt")
    run_due()
    clock.shift(7200)
    assert (start_due_runs(), start_due_ticks(), api.cards()) == ([], [], [])

    api.delete("/tenant/halt")
    assert sweep_ticks() == 1
    assert [card["arguments"] for card in api.cards()] == [{"mission_id": mission}]


@pytest.mark.parametrize("worker_lingers", [False, True])
def test_a_deleted_tenant_starts_and_sends_nothing_and_no_chore_fails(
    api, model, sink, signed_in, clock, caplog, worker_lingers
):
    model.on["actions"] = proposes(post("Too late")).but(until=threading.Event())
    add_channel(api, sink)
    schedule(api, deliver_to="team")
    api.launch(deliver_to="team")
    configure(api, autonomy_enabled=True, instructions="Say hello.")
    clock.shift(86_400)
    with api.scope(), write():
        outbox.alert("budget", outbox.Message("Nearly spent"))
        Mission.objects.update(leased=worker_lingers, due_at=timezone.now() + timedelta(hours=1))
    (tick,) = start_due_ticks()
    eventually(lambda: model.requests)

    signed_in().post("/settings/data/", {"confirmation": "acme"})
    assert chores() == []
    tick.join()
    assert "acme" not in json.loads(status_file().read_text())["tenants"]
    clock.shift(7200)
    eventually(lambda: finish_deletions() or not Tenant.objects.exists())
    assert (chores(), sink.received, caplog.text) == ([], [], "")


def test_a_night_in_which_only_free_actions_ran_is_not_called_quiet(offline_api):
    configure(offline_api, level="auto_edit")
    assert offline_api.get("/night-shift/summary")["quiet"]
    assert act(offline_api, "post_to_hive", hive="log", text="Hello")[1]["status"] == "done"
    assert "1 action done" in offline_api.get("/night-shift/narrative")["text"]


def test_paused_ticks_need_attention_for_as_long_as_they_are_paused(api, model, clock):
    def attention():
        return [fact["text"] + fact["detail"] for fact in api.get("/night-shift/summary")["needs_attention"]]

    model.on["actions"] = Error(401, "The key was revoked")
    configure(api, autonomy_enabled=True, instructions="Say hello.")
    for _ in range(3):
        assert sweep_ticks() == 1
        assert ["The key was revoked" in text for text in attention()] == [True]
        clock.shift(86_400)
    model.on["actions"] = proposes()
    assert (sweep_ticks(), attention()) == (1, [])


def test_the_proposals_are_a_list_like_any_other(offline_api):
    offline_api.launch(start=False)
    assert [each["action"] for each in offline_api.all("/brain/propose-actions")] == ["claim_mission"]
