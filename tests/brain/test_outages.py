"""An outage costs neither money nor a goal's calls."""

from decimal import Decimal

import pytest

from tests.brain.servers import Raw
from tests.support.missions import outcome, skip_back_offs
from tests.support.model import DROP, Overloaded, finish, in_order, on_every_protocol, say

COMPLETED = ("finished", "completed")


def retry(api, mission, times):
    for _ in range(times):
        skip_back_offs()
        mission = api.go_on(mission)
    return mission


@on_every_protocol
@pytest.mark.parametrize("trouble", ["overloaded", "web page", "redirect"])
def test_what_made_no_token_costs_nothing(api, model, trouble):
    pages = {"web page": Raw(b"<!doctype html><h1>Back soon</h1>"), "redirect": Raw(b"", 302, {"Location": "/"})}
    model.on["work"], model.quirk = Overloaded(), lambda request: pages.get(trouble)
    mission = retry(api, api.run(enabled=False, max_iterations=1), 10)
    assert (mission["status"], mission["spent_usd"], mission["goals"][0]["iterations"]) == ("queued", "0.00", 0)
    assert (len(model.requests), "<" in mission["detail"]) == (11, False)
    model.on["work"], model.quirk = finish(), lambda request: None
    mission = retry(api, mission, 1)
    assert (outcome(mission), Decimal(mission["spent_usd"])) == (COMPLETED, model.bill)


@on_every_protocol
@pytest.mark.parametrize("trouble", [DROP, Overloaded(after_a_token=True)])
def test_what_may_have_been_billed_is_estimated_twice_and_then_only_probed(api, model, trouble):
    model.on["work"] = model.on["probe"] = trouble
    mission = retry(api, api.run(enabled=False, max_iterations=1), 20)
    assert [request.purpose for request in model.requests] == ["work"] * 2 + ["probe"] * 19
    assert max(request.limit for request in model.asked("probe")) <= 16
    first, second = (Decimal(each["data"]["cost_usd"]) for each in api.events(mission["id"], "charge.estimated"))
    assert second < first / 3
    assert Decimal(mission["spent_usd"]) - first - second < Decimal("0.01")

    # The outage is the server's, so neither another mission nor a tick pays for finding it out again.
    other = api.run(enabled=False)
    assert api.refusal("GET", "/brain/propose-actions")[0] == 503
    assert len(model.asked("probe")) == len(model.requests) - 2

    model.on["work"], model.on["probe"] = finish(), say("Hello")
    assert [outcome(retry(api, mission, 1)), outcome(api.mission(other["id"]))] == [COMPLETED] * 2
    assert [request.purpose for request in model.requests[-3:]] == ["probe", "work", "work"]
    assert model.requests[-1].limit == 32_000


def test_a_server_that_answers_only_probes_is_not_paid_for_all_night(api, model):
    model.on["work"] = DROP
    mission = retry(api, api.run(enabled=False), 10)
    assert (outcome(mission), len(model.asked("work"))) == (("paused", "brain_error"), 5)
    assert "answers small requests" in mission["detail"]
    model.on["work"] = in_order(DROP, finish())
    api.decide(api.card(), "retry")
    assert outcome(retry(api, mission, 2)) == COMPLETED
