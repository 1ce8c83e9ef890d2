from decimal import Decimal

import pytest

from missions.brain import metered, prompts
from missions.brain.choice import current_brain
from missions.brain.messages import Prompt
from tests.brain.servers import completion
from tests.support.model import Error, finish, write

LISTED = {"input_usd_per_mtok": None, "output_usd_per_mtok": None}
FREE = {"input_usd_per_mtok": "0", "output_usd_per_mtok": "0"}
GIVEN = {"escalation_input_usd_per_mtok": "20", "escalation_output_usd_per_mtok": "100"}


def charged(api, model, usage, /, **fields):
    api.put("/autonomy/config", brain_provider=model.provider(**fields))
    model.quirk = lambda request: completion("Hello", usage={"prompt_tokens": 1000, "completion_tokens": 100} | usage)
    with api.scope():
        metered.ask(current_brain().stronger(), Prompt("work", [prompts.user("Hello")]))
    return api.get("/tenant")["spent_usd"]


@pytest.mark.parametrize(
    ("usage", "fields", "usd"),
    [
        ({"completion_tokens_details": {"reasoning_tokens": 60}}, {}, "0.0045"),
        ({"total_tokens": 1500}, {}, "0.0105"),  # thinking that is counted in the total alone
        ({"prompt_tokens_details": {"cached_tokens": 800}}, LISTED | {"model": "gpt-4o"}, "0.0025"),
        ({"cost": 0.007, "is_byok": False}, {}, "0.007"),
        ({"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}, {}, "0.021"),
        ({"cost": 7}, {}, "0.0045"),  # in some other server's own unit
    ],
)
def test_usage_is_charged_as_its_provider_counts_it(api, model, usage, fields, usd):
    assert Decimal(charged(api, model, usage, **fields)) == Decimal(usd)


@pytest.mark.parametrize(
    ("fields", "usd"),
    [
        (FREE | {"escalation_model": "gpt-4o"}, "0.0035"),
        (FREE | GIVEN | {"escalation_model": "unlisted"}, "0.03"),
        (GIVEN | {"escalation_model": "gpt-4o"}, "0.03"),
        (LISTED | GIVEN | {"kind": "ollama", "escalation_model": "unlisted"}, "0.03"),
    ],
)
def test_a_stronger_model_is_charged_at_its_own_price_if_there_is_one(api, model, fields, usd):
    assert Decimal(charged(api, model, {}, **fields)) == Decimal(usd)


CACHED = {"prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 300}}


@pytest.mark.parametrize(
    ("usage", "fields", "usd"),
    [
        (CACHED, {"cache_read_usd_per_mtok": "0.5", "cache_write_usd_per_mtok": "4"}, "0.0033"),
        (CACHED, {"model": "claude-sonnet-4-5"}, "0.003105"),  # its published tenth, and 1.25
        (CACHED, {"model": "gpt-4o"}, "0.0036"),  # half, and nothing more for a write
        (CACHED, {}, "0.004725"),  # unknown: no discount, and the usual surcharge
        ({"cache_creation_input_tokens": 1000}, {"model": "claude-sonnet-4-5"}, "0.00525"),
    ],
)
def test_flat_prices_book_the_cache_at_its_own_rates(api, model, usage, fields, usd):
    assert Decimal(charged(api, model, usage, **fields)) == Decimal(usd)


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "gemma4:Cloud"])
def test_ollamas_cloud_models_are_not_free(api, model, name):
    api.use(model, kind="ollama", model=name, **LISTED)
    status, detail = api.refusal("POST", "/missions", text="Anything")
    assert (status, "is not known" in detail) == (422, True)
    provider = model.provider(kind="ollama", escalation_model=name, **LISTED)
    assert api.refusal("PUT", "/autonomy/config", brain_provider=provider)[0] == 422


@pytest.mark.parametrize("protocol", ["chat", "responses"])
def test_economy_uses_flex_falls_back_when_it_is_busy_and_says_what_it_saved(api, model, signed_in):
    def work(request):
        reserved.append(Decimal(api.get("/tenant")["reserved_usd"]))
        if request.tier == "flex" and request.turn == 1:
            return Error(429, "Resource unavailable", "resource_unavailable")
        return write(f"{request.turn}.md") if request.turn < 2 else finish()

    reserved, model.on["work"], model.accounts_tier = [], work, "priority"
    api.use(model, model="gpt-6.1-sol")
    mission = api.run(economy=True, enabled=False)
    assert [request.tier for request in model.requests] == ["flex", "flex", "default", "flex"]
    assert min(reserved) > Decimal(32_000 * 15) / 10**6
    assert (mission["goals"][0]["iterations"], Decimal(mission["spent_usd"])) == (3, model.bill)
    assert Decimal(mission["saved_by_economy_usd"]) == model.requests[0].cost + model.requests[-1].cost
    page = signed_in().get(f"/missions/{mission['id']}/").text
    assert ("Economy saved $" in page, "Caching saved $" in page) == (True, model.protocol != "chat")
    assert "Economy saves 50%" in signed_in().get("/launch/").text

    api.run(enabled=False)
    assert model.requests[-1].tier == "default"


@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_economy_asks_for_no_flex_where_the_model_has_none(api, model, signed_in):
    api.use(model, model={"messages": "claude-opus-5-6", "responses": "gpt-6.3-astra"}[model.protocol])
    assert api.run(economy=True)["saved_by_economy_usd"] == "0.00"
    assert "flex" not in {request.tier for request in model.requests}
    assert "Economy saves nothing" in signed_in().get("/launch/").text
