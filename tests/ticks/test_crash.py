import json
import threading
from decimal import Decimal

from tests.recovery.conftest import install, site  # noqa: F401
from tests.support.loopback import eventually
from tests.ticks.support import post, posts, proposes


def test_a_kill_during_a_tick_and_during_its_payment_loses_nothing_and_repeats_nothing(site, model, sink):  # noqa: F811
    answer = proposes(post("Paying"), ("initiate_payment", {"connector": "shop", "amount_usd": "10"}))
    model.on["actions"] = answer.but(until=threading.Event())
    config = {
        "autonomy_enabled": True,
        "autonomy_interval_sec": 5,
        "level": "auto_edit",
        "instructions": "Pay.",
        "brain_provider": model.provider(),
    }
    (site.folder / "config.json").write_text(json.dumps(config))
    site.environment["AUTONOMY_LEASE_SEC"] = "2"
    site.up("--config", site.folder / "config.json")
    api = site.tenant()
    api.post("/connectors", name="shop", kind="payee", url=sink.url)
    api.patch("/tenant", payments_budget_usd="10")
    eventually(lambda: model.usages)

    site.server.kill()
    model.on["actions"] = answer
    site.kill_and_restart()
    (card,) = eventually(api.cards)
    assert posts(api) == ["Paying"]
    tenant = api.get("/tenant")
    assert tenant["reserved_usd"] == "0.00" and Decimal(tenant["spent_usd"]) >= model.bill

    sink.may_answer.clear()
    api.decide(card, "approve")
    eventually(lambda: sink.received)
    site.kill_and_restart()
    (card,) = eventually(api.cards)
    assert (card["kind"], api.all("/payments")[0]["status"]) == ("outcome_unknown", "unknown")
    api.decide(card, "happened")
    assert (api.all("/payments")[0]["status"], len(sink.received)) == ("settled", 1)
