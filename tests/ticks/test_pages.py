from tests.support.missions import run_due
from tests.support.model import Error
from tests.ticks.support import act, post, posts, proposes

AUTONOMY = "/settings/autonomy/"
FORM = {"autonomy_enabled": "true", "level": "auto_edit", "instructions": "Keep a log.", "days": ["mon", "sat"]}


def test_an_owner_sets_how_ticks_run_and_an_error_keeps_what_was_typed(api, signed_in):
    owner, hours = signed_in(), {"working_hours.start": "22:00", "working_hours.end": "07:00"}
    refused = owner.post(AUTONOMY, FORM | {"working_hours.start": "22:00"})
    assert refused.status_code == 422
    for kept in ("Keep a log.", 'id="id-working_hours.end-error"', 'value="sat" checked'):
        assert kept in refused.text
    assert "at least one day" in owner.post(AUTONOMY, FORM | {"days": []}).text
    assert signed_in("operator").post(AUTONOMY, FORM).status_code == 403
    assert owner.post(AUTONOMY, FORM | hours).status_code == 302
    config = api.get("/autonomy/config")
    assert config["working_hours"] == {"start": "22:00", "end": "07:00", "days": ["mon", "sat"]}
    assert config["autonomy_enabled"] and config["brain_provider"]["model"] == "scripted"


def test_the_page_previews_ticks_and_shows_a_pause(api, model, signed_in):
    signed_in().post(AUTONOMY, FORM)
    operator = signed_in("operator")
    model.on["actions"] = proposes(post("<b>Hello</b>"))
    shown = operator.post(f"{AUTONOMY}preview/", follow=True).text
    assert "Would run" in shown and "&lt;b&gt;Hello" in shown and api.all("/hives") == []
    assert "Post to the hive log" in operator.post(f"{AUTONOMY}tick/", follow=True).text
    assert posts(api) == ["<b>Hello</b>"]
    model.on["actions"] = Error(401, "bad key")
    operator.post(f"{AUTONOMY}tick/")
    assert "bad key" in signed_in("viewer").get(AUTONOMY).text


def test_an_owner_sets_the_ceiling_and_confirms_a_pending_payment(api, payee, signed_in):
    owner, payee.status = signed_in(), 202
    owner.post("/settings/payments/", {"payments_budget_usd": "$40"})
    payment = act(api, "initiate_payment", connector="shop", amount_usd=40)[1]["id"]
    assert "Pay $40.00 to shop" in owner.get("/settings/payments/").text
    api.decide(api.card(), "approve")
    run_due()
    assert "It was paid" in owner.get("/settings/payments/").text
    owner.post("/settings/payments/", {"payment": payment, "status": "settled"})
    assert "already settled" in owner.post("/settings/payments/", {"payment": payment, "status": "failed"}).text
    assert (api.all("/payments")[0]["status"], api.get("/tenant")["payments_budget_usd"]) == ("settled", "40.00")
