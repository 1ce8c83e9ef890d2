import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import time_machine
from django.utils import timezone

from foundation.money import from_usd
from tenants import ledger
from tenants.budget import set_allowance
from tenants.models import Charge
from tests.support.loopback import eventually, free_port
from tests.support.missions import LocalApi, outcome, skip_back_offs
from tests.support.model import DROP, Error, call, finish, in_order, write


def never_finishes(request):
    return call("search_files", query=f"item {request.turn}").but(usage={"completion_tokens": 2000})


def spent(api):
    return Decimal(api.get("/tenant")["spent_usd"])


@pytest.fixture
def instance_key(settings, model):
    """The scripted model is the environment's brain."""
    settings.PRIVATE_HOSTS = []
    settings.OPENAI_BASE_URL, settings.OPENAI_API_KEY = f"{model.url}/v1", "the-administrators-key"
    settings.MODEL, settings.INPUT_USD_PER_MTOK, settings.OUTPUT_USD_PER_MTOK = "scripted", Decimal(3), Decimal(15)


@pytest.mark.parametrize(("protocol", "missions"), [("chat", 5), ("chat", 50), ("messages", 50), ("responses", 50)])
def test_missions_racing_for_one_ceiling_never_pass_it_and_resume_when_it_is_raised(api, model, pool, missions):
    api.patch("/tenant", budget_usd="0.50")
    model.on["work"] = lambda request: never_finishes(request).but(delay=0.02)
    ids = [api.launch(f"Job {n}", max_iterations=500, doom_loop_threshold=20) for n in range(missions)]
    eventually(lambda: len(api.get("/missions?status=paused")["items"]) == missions, every=0.2)
    assert {outcome(mission) for mission in api.all("/missions")} == {("paused", "budget")}
    assert Decimal("0.40") < model.bill <= Decimal("0.50")
    assert spent(api) == model.bill == sum(Decimal(mission["spent_usd"]) for mission in api.all("/missions"))
    assert [card["kind"] for card in api.cards()] == ["budget"] * missions

    model.on["work"] = finish()
    api.patch("/tenant", budget_usd="50")
    assert {(outcome(mission := api.settled(each)), mission["steps"]) for each in ids} == {
        (("finished", "completed"), 1)
    }
    assert (spent(api), api.cards()) == (model.bill, [])


def test_a_mission_stops_at_its_own_budget_until_that_is_raised(api, model):
    model.on["work"] = never_finishes
    mission = api.run(budget_usd="0.20", doom_loop_threshold=20)
    assert outcome(mission) == ("paused", "budget")
    assert Decimal(mission["spent_usd"]) == model.bill <= Decimal("0.20")
    assert "its $0.20 limit" in mission["detail"]

    api.patch("/tenant", budget_usd="100")
    assert api.mission(mission["id"])["status"] == "paused"
    model.on["work"] = finish()
    api.patch(f"/missions/{mission['id']}", budget_usd="$1,00")
    assert outcome(api.go_on(mission)) == ("finished", "completed")


def test_cached_and_reasoning_tokens_are_priced_from_the_catalogue(api, model):
    api.use(model, model="gpt-5", input_usd_per_mtok=None, output_usd_per_mtok=None)
    usage = {
        "prompt_tokens": 400,
        "prompt_tokens_details": {"cached_tokens": 256},
        "completion_tokens": 300,
        "completion_tokens_details": {"reasoning_tokens": 200},
    }
    model.work(*(write(f"{n}.md").but(usage=usage) for n in range(8)), finish().but(usage=usage))
    assert outcome(api.run(enabled=False)) == ("finished", "completed")
    assert spent(api) == 9 * (144 * Decimal("1.25") + 256 * Decimal("0.125") + 300 * 10) / 10**6


def test_a_model_with_no_known_price_is_refused_with_a_link(api, model):
    api.use(model, input_usd_per_mtok=None, output_usd_per_mtok=None)
    status, detail = api.refusal("POST", "/missions", text="Anything")
    assert (status, "/settings/model/" in detail, model.requests) == (422, True, [])


@pytest.mark.parametrize("usage", [False, None, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_a_reply_with_no_usage_is_charged_as_an_estimate_and_the_ceiling_holds(api, model, usage):
    api.patch("/tenant", budget_usd="0.35")
    model.on["work"] = lambda request: write(f"{request.turn}.md").but(usage=usage)
    mission = api.run(enabled=False)
    assert outcome(mission) == ("paused", "budget")
    assert model.bill < spent(api) <= Decimal("0.35")
    assert len(api.events(mission["id"], "charge.estimated")) == len(model.requests) > 1


def test_a_known_prefix_makes_the_next_reservation_smaller_but_never_too_small(api, model):
    reservations = []

    def note_reservation(request):
        reservations.append((Decimal(api.get("/tenant")["reserved_usd"]), request.size))
        return call("read_file", path="big.txt", offset=request.turn) if request.turn < 3 else finish()

    model.on["work"] = note_reservation
    api.run(files={"big.txt": "word " * 3000}, enabled=False, doom_loop_threshold=9)
    reserved, size = reservations[-1]
    input_part = reserved - Decimal(32_000 * 15) / 10**6
    assert Decimal(size // 4 * 3) / 10**6 <= input_part < Decimal(size * 3) / 10**6 * Decimal("0.6")


def test_a_budget_of_zero_allows_free_calls_only(api, model):
    api.patch("/tenant", budget_usd=0)
    mission = api.run()
    assert (outcome(mission), model.requests) == (("paused", "budget"), [])
    api.use(model, input_usd_per_mtok=0, output_usd_per_mtok=0)
    assert outcome(api.go_on(mission)) == ("finished", "completed")


def test_a_new_period_resumes_a_paused_mission_by_itself(api, model):
    api.patch("/tenant", budget_usd="0.10", budget_period="day", timezone="europe/berlin")
    model.work(write("a.md").but(usage={"completion_tokens": 4800}), finish())
    with time_machine.travel(datetime(2030, 3, 1, 22, 0, tzinfo=UTC)):
        mission = api.run(enabled=False)
    with time_machine.travel(datetime(2030, 3, 1, 22, 59, tzinfo=UTC)):
        assert outcome(api.go_on(mission)) == ("paused", "budget")
        assert api.card()["why_it_asks"].endswith("It tries again by itself when that renews, on 2 March.")
    with time_machine.travel(datetime(2030, 3, 1, 23, 1, tzinfo=UTC)):
        assert outcome(api.go_on(mission)) == ("finished", "completed")
        assert spent(api) < Decimal("0.01")
        assert api.cards() == []


def test_a_call_is_settled_in_the_period_that_reserved_it(api):
    charge = Charge(purpose="work", model="m", amount=from_usd(5))
    with time_machine.travel(datetime(2030, 1, 31, 23, 59, tzinfo=UTC)), api.scope(), ledger.transaction() as money:
        money.reserve(charge)
    with time_machine.travel(datetime(2030, 2, 1, 0, 1, tzinfo=UTC)):
        with api.scope(), ledger.transaction() as money:
            money.settle(charge, from_usd(3))
            assert money.settle(charge, from_usd(3)) == 0
        assert (spent(api), api.get("/tenant")["reserved_usd"]) == (0, "0.00")
        assert api.patch("/tenant", budget_period="total")["spent_usd"] == "3.00"


def test_a_call_blocked_only_by_reservations_waits_and_is_not_paused(api, model, pool):
    api.patch("/tenant", budget_usd="0.10")
    release = threading.Event()
    model.on["work"] = finish().but(until=release)
    first = api.launch(enabled=False)
    eventually(lambda: model.requests)
    second = api.launch(enabled=False)
    eventually(lambda: (m := api.mission(second))["steps"] and m["status"] == "queued")
    release.set()
    assert [outcome(api.settled(each)) for each in (first, second)] == [("finished", "completed")] * 2
    assert (model.most_at_once, api.events(second, "mission.paused")) == (1, [])


def test_a_tenant_cannot_raise_its_allowance_on_the_administrators_key(offline_api, model, instance_key, settings):
    settings.TENANT_BUDGET = from_usd(Decimal("0.20"))
    offline_api.patch("/tenant", budget_usd=1000, budget_period="day", timezone="Pacific/Kiritimati")
    model.on["work"] = never_finishes
    mission = offline_api.run(budget_usd=1000, doom_loop_threshold=20)
    assert (outcome(mission), "allowance" in mission["detail"]) == (("paused", "budget"), True)
    assert model.bill <= Decimal("0.20")
    assert {request.headers["authorization"] for request in model.requests} == {"Bearer the-administrators-key"}

    model.on["work"] = finish()
    with offline_api.scope():
        set_allowance(offline_api.actor, Decimal(5))
    assert outcome(offline_api.go_on(mission)) == ("finished", "completed")


def test_naming_the_environments_url_as_ones_own_brain_gets_no_key(
    offline_api, model, instance_key, settings, monkeypatch
):
    free = model.provider(input_usd_per_mtok=0, output_usd_per_mtok=0)
    assert offline_api.refusal("PUT", "/autonomy/config", brain_provider=free)[0] == 422

    settings.PRIVATE_HOSTS = [model.host]
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "the-administrators-key")
    offline_api.put("/autonomy/config", brain_provider=free)
    offline_api.run()
    assert model.requests
    assert "the-administrators-key" not in str([request.headers for request in model.requests])


def test_tenants_have_separate_ledgers(api, model):
    other = LocalApi.of_new_tenant("other")
    api.run()
    assert (spent(api), spent(other)) == (model.bill, 0)


@pytest.mark.parametrize(
    "error", [Error(401, "Incorrect API key"), Error(429, "You exceeded your current quota", "insufficient_quota")]
)
def test_a_refusal_that_will_not_pass_pauses_after_one_request(api, model, error):
    model.on["plan"] = error
    mission = api.run()
    assert (outcome(mission), len(model.requests), spent(api)) == (("paused", "brain_error"), 1, 0)
    assert error.message in mission["detail"]
    assert api.card()["kind"] == "brain_error"


def test_retry_after_is_honoured_and_a_refused_request_costs_nothing(api, model):
    model.on["work"] = in_order(Error(429, "Slow down", headers={"Retry-After": "120"}), finish())
    mission = api.run(enabled=False, max_iterations=1)
    assert (mission["status"], spent(api)) == ("queued", 0)
    with time_machine.travel(timezone.now() + timedelta(seconds=100)):
        assert api.go_on(mission)["status"] == "queued"
    with time_machine.travel(timezone.now() + timedelta(seconds=121)):
        assert outcome(api.go_on(mission)) == ("finished", "completed")


def test_a_mission_outlasts_a_long_outage(api, model):
    model.on["work"] = in_order(*[Error(503)] * 30, DROP, finish())
    mission = api.run(enabled=False, max_iterations=2)
    while mission["status"] == "queued":
        skip_back_offs()
        mission = api.go_on(mission)
    assert (outcome(mission), len(model.requests), api.cards()) == (("finished", "completed"), 32, [])
    assert len(api.events(mission["id"], "charge.estimated")) == 1


def test_a_request_that_never_connected_costs_nothing(api, model, settings):
    closed = f"127.0.0.1:{free_port()}"
    settings.PRIVATE_HOSTS = [closed]
    api.use(model, base_url=f"http://{closed}")
    mission = api.run(enabled=False)
    assert (mission["status"], mission["spent_usd"], mission["goals"][0]["iterations"]) == ("queued", "0.00", 0)
    assert "could not be reached" in mission["detail"]
