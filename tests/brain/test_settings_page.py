from decimal import Decimal

import pytest
from playwright.sync_api import expect

from missions.brain.presets import PRESETS
from tests.support.missions import LocalApi, outcome
from tests.support.model import Error, say

PAGE = "/settings/model/"
KEY = "a-key-that-must-stay-hidden"


def post(client, model, action="save", preset="server", **fields):
    return client.post(f"{PAGE}?preset={preset}", model.provider(**fields) | {"action": action})


def saved(api):
    return api.get("/autonomy/config")["brain_provider"]


def test_the_administrator_lists_tests_and_saves_a_local_model(visit, offline_api, model, settings):
    settings.PRIVATE_HOSTS = []
    model.lists["/v1/models"] = {"data": [{"id": "gpt-4o", "max_model_len": 16384}, {"id": "<b>other</b>"}]}
    model.on["test"] = say({"colour": "vermilion"})
    page = visit(PAGE, administrator=True)
    page.get_by_role("link", name="llama.cpp").click()
    page.get_by_label("Base URL").fill(model.url)
    page.get_by_label("API key").fill(KEY)
    page.get_by_role("button", name="List the server").click()
    expect(page.get_by_text("is a private address")).to_be_visible()
    assert model.look_ups == []

    page.get_by_label("Allow this private address").check()
    page.get_by_role("button", name="List the server").click()
    expect(page.get_by_text("<b>other</b>, gpt-4o")).to_be_visible()
    page.get_by_label("Model", exact=True).fill("gpt-4o")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Input price", exact=True)).to_have_attribute("placeholder", "2.50")
    page.get_by_role("button", name="Test").click()
    for finding in ("gpt-4o answers", "It calls tools.", "follows a JSON schema", "reports the tokens", "16,384"):
        expect(page.locator("#checkup")).to_contain_text(finding)
    assert saved(offline_api) is None

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert KEY not in page.content()
    assert outcome(offline_api.run()) == ("finished", "completed")
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {KEY}"}
    other = LocalApi.of_new_tenant("other")
    assert other.refusal("PUT", "/autonomy/config", brain_provider=model.provider())[0] == 422


def test_an_owner_who_is_not_the_administrator_cannot_allow_a_private_address(signed_in, model, settings):
    settings.PRIVATE_HOSTS = []
    for action in ("list", "test", "save"):
        assert post(signed_in(), model, action, allow_private="true").status_code == 422
    assert model.requests == model.look_ups == []
    assert signed_in("operator").get(PAGE).status_code == 403


def test_every_preset_opens(signed_in):
    for name, preset in PRESETS.items():
        assert preset.hint in signed_in().get(f"{PAGE}?preset={name}").text


def test_a_test_is_metered_and_held_by_the_budget(signed_in, offline_api, model):
    assert "scripted answers" in post(signed_in(), model, "test").text
    assert Decimal(offline_api.get("/tenant")["spent_usd"]) == model.bill > 0
    offline_api.patch("/tenant", budget_usd="0")
    model.requests.clear()
    assert "Stopped at" in post(signed_in(), model, "test").text
    assert model.requests == []


def test_a_refused_key_is_explained_without_being_shown(signed_in, model):
    model.on["work"] = Error(401, f"Incorrect API key provided: {KEY}")
    text = post(signed_in(), model, "test", api_key=KEY).text
    assert "Incorrect API key" in text
    assert KEY not in text


@pytest.mark.parametrize("fields", [{"input_usd_per_mtok": "", "output_usd_per_mtok": ""}, {"escalation_model": "big"}])
def test_a_model_with_no_price_is_not_saved_until_its_server_lists_one(signed_in, offline_api, model, fields):
    assert "is not known. Enter it" in post(signed_in(), model, **fields).text
    assert saved(offline_api) is None
    pricing = {"prompt": "0.000003", "completion": "0.000015"}
    model.lists["/v1/models"] = {"data": [{"id": name, "pricing": pricing} for name in ("scripted", "big")]}
    assert post(signed_in(), model, **fields).status_code == 302
    assert Decimal(offline_api.run()["spent_usd"]) == model.bill


def test_the_key_stays_until_it_is_removed_and_the_model_can_be_given_up(signed_in, offline_api, model):
    client = signed_in()
    for fields, sent in [({"api_key": KEY}, KEY), ({}, KEY), ({"forget_key": "true"}, "none")]:
        post(client, model, **fields)
        offline_api.run()
        assert model.requests[-1].headers["authorization"] == f"Bearer {sent}"
    client.post(f"{PAGE}?preset=offline")
    assert saved(offline_api)["kind"] == "offline"
    client.post(f"{PAGE}?preset=instance")
    assert saved(offline_api) is None


def test_a_base_url_with_a_query_is_refused_and_not_called_at_a_garbled_route(offline_api, model):
    provider = model.provider(base_url=f"{model.url}/v1?api-version=1")
    status, detail = offline_api.refusal("PUT", "/autonomy/config", brain_provider=provider)
    assert status == 422 and "leave out its ?" in str(detail)
