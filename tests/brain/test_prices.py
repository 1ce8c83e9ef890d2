from decimal import Decimal

import pytest

from missions.brain import metered, prompts
from missions.brain.messages import Prompt
from missions.brain.provider import current_brain
from tests.brain.servers import completion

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
        ({"escalation_model": "unlisted"}, "0.0045"),
    ],
)
def test_a_stronger_model_is_charged_at_its_own_price_if_there_is_one(api, model, fields, usd):
    assert Decimal(charged(api, model, {}, **fields)) == Decimal(usd)
