import threading
from datetime import date, datetime

import pytest
import time_machine

from nightshift.report import archive
from nightshift.report.models import Morning
from tenants import background
from tenants.models import Tenant
from tests.nightshift.night import add_events, echo, kinds
from tests.support.loopback import eventually


def at(moment):
    return time_machine.travel(datetime.fromisoformat(moment))


def chore_at(moment):
    with at(moment):
        for thread in archive.write_due_mornings():
            thread.join()


@pytest.fixture
def night(api, model):
    """A tenant in Berlin, made in the evening before the clocks go forward, whose payment failed in the night."""
    api.patch("/tenant", timezone="Europe/Berlin")
    Tenant.objects.update(created_at="2026-03-28T20:00Z")
    add_events(api, ("payment.failed", "$5.00 to Acme"), at="2026-03-29T02:00Z")
    model.on["narrative"] = echo
    return api


def days(api):
    return [morning["day"] for morning in api.all("/night-shift/mornings?limit=1")]


def test_it_is_written_once_at_the_tenants_hour_and_kept(night, model, signed_in):
    night.put("/night-shift/settings", hour=6)
    chore_at("2026-03-29T03:59Z")
    assert days(night) == []
    chore_at("2026-03-29T04:01Z")
    night.put("/night-shift/settings", hour=9)
    chore_at("2026-03-29T07:01Z")
    assert days(night) == ["2026-03-29"] and len(model.requests) == 1
    kept = night.get("/night-shift/mornings/2026-03-29")
    assert (kept["written_by"], kinds(kept["needs_attention"])) == ("model", ["payment.failed"])
    assert "Payment failed: $5.00 to Acme" in signed_in("viewer").get("/night-shift/mornings/2026-03-29/").text
    assert "/night-shift/mornings/2026-03-29/" in signed_in("viewer").get("/night-shift/").text


def test_after_days_of_downtime_one_report_covers_them_all(night):
    chore_at("2026-03-29T05:01Z")
    add_events(night, ("schedule.missed", "Daily brief"), at="2026-03-30T09:00Z")
    chore_at("2026-04-02T12:00Z")
    assert days(night) == ["2026-04-02", "2026-03-29"]
    later, earlier = (night.get(f"/night-shift/mornings/{day}") for day in days(night))
    assert later["since"] == earlier["until"] and kinds(later["facts"]) == ["schedule.missed"]


def test_racing_processes_publish_once_and_the_sweep_does_not_wait(night, model):
    release = threading.Event()
    model.on["narrative"] = lambda request: echo(request).but(until=release)
    with at("2026-03-29T05:01Z"):
        writers = archive.write_due_mornings()
        writers += [
            background.start(night.tenant, lambda: archive.write_morning(date(2026, 3, 29)), "report") for _ in range(4)
        ]
        eventually(lambda: model.requests)
        assert days(night) == [] and archive.write_due_mornings() == []
        release.set()
        for thread in writers:
            thread.join()
    assert len(model.requests) == len(night.all("/journal?kind=report.written")) == 1


def test_a_report_whose_process_died_is_taken_over(night):
    with night.scope():
        Morning.objects.create(
            day="2026-03-29", since="2026-03-28T05:00Z", until="2026-03-29T05:00Z", leased_until="2026-03-29T05:40Z"
        )
    chore_at("2026-03-29T05:30Z")
    assert days(night) == []
    chore_at("2026-03-29T05:41Z")
    assert days(night) == ["2026-03-29"]


def test_only_an_owner_sets_the_hour(offline_api, signed_in):
    assert signed_in("operator").post("/night-shift/hour/", {"hour": "5"}).status_code == 403
    signed_in().post("/night-shift/hour/", {"hour": "0"})
    signed_in().post("/night-shift/hour/", {"hour": "24"})
    assert offline_api.get("/night-shift/settings") == {"hour": 0}
