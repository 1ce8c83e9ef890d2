import ssl
import subprocess
import threading
from decimal import Decimal

import lxml.html
import pytest
from playwright.sync_api import expect

from missions.brain import checkup
from missions.brain.presets import PRESETS
from tests.brain.servers import Raw
from tests.support.loopback import free_port
from tests.support.missions import LocalApi, outcome
from tests.support.model import Error, finish, in_order, on_every_protocol, say
from tests.support.services import program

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


UNPRICED = {"input_usd_per_mtok": "", "output_usd_per_mtok": ""}


def test_the_real_error_comes_before_the_question_of_a_price(signed_in, model, settings):
    def found(**fields):
        return (
            lxml.html.fromstring(post(signed_in(), model, "test", **UNPRICED | fields).text)
            .get_element_by_id("checkup")
            .text_content()
        )

    model.on["probe"] = Error(401, "Incorrect API key")
    assert ("Incorrect API key" in (text := found()), "price" in text) == (True, False)
    assert "does not speak HTTPS at that address" in found(base_url=f"https://{model.host}")
    model.prefix = "/elsewhere"
    assert "No model server answers at that address (404). Check the base URL" in found()
    model.prefix, model.quirk = "", lambda request: Raw(b"<html><h1>Not found</h1></html>", 404)
    assert ("Check the base URL" in (text := found()), "h1" in text) == (True, False)
    settings.PRIVATE_HOSTS.append(closed := f"127.0.0.1:{free_port()}")
    assert "could not be reached" in found(base_url=f"http://{closed}")

    model.requests.clear()
    model.lists["/v1/models"] = {"data": [{"id": "scripted"}]}
    assert ("The price of scripted is not known" in found(), model.requests) == (True, [])


def test_a_certificate_that_is_not_trusted_becomes_advice(signed_in, model, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl", "OpenSSL"), *make], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    model._server.socket = context.wrap_socket(model._server.socket, server_side=True)
    assert "The certificate of the model" in post(signed_in(), model, "test", base_url=f"https://{model.host}").text


def test_a_silent_server_is_given_up(signed_in, model, monkeypatch):
    assert checkup.LIST_SEC + checkup.SILENT_SEC < 60
    monkeypatch.setattr(checkup, "SILENT_SEC", 0.3)
    model.on["work"] = finish().but(until=threading.Event())
    assert "The server sent nothing for" in post(signed_in(), model, "test").text
    assert len(model.requests) == 1


@on_every_protocol
def test_a_model_that_thinks_at_length_passes_and_one_that_never_ends_does_not_fail(signed_in, model):
    model.on["work"], model.on["test"] = (
        finish().but(needs_tokens=5000),
        say({"colour": "vermilion"}).but(needs_tokens=5000),
    )
    text = post(signed_in(), model, "test").text
    assert ("It calls tools." in text, "It follows a JSON schema" in text, model.broken_rules) == (True, True, [])
    model.on["work"] = finish().but(needs_tokens=10**6)
    text = post(signed_in(), model, "test").text
    assert ("cut off at 16,000 tokens" in text, "no usable tool call" in text) == (True, False)


@pytest.mark.parametrize("protocol", ["messages"])
def test_anthropics_list_is_read_to_its_end_and_gives_the_window(signed_in, model):
    def page(name, **more):
        return {"data": [{"id": name, "type": "model", **more}], "has_more": not more, "last_id": name}

    model.lists["/v1/models"] = page("claude-a")
    model.lists["/v1/models?after_id=claude-a&limit=1000"] = page("claude-z", max_input_tokens=64_000, max_tokens=8000)
    assert "claude-a, claude-z" in post(signed_in(), model, "list").text
    text = signed_in().post(f"{PAGE}?preset=server", model.provider(model="claude-z") | {"action": "test"}).text
    assert "Its context is 64,000 tokens. A reply has room for 8,000." in text


def test_a_test_shows_its_progress_can_be_cancelled_and_keeps_what_is_typed(visit, api, model):
    model.on["work"] = in_order(finish(), finish().but(until=threading.Event()))
    page = visit(PAGE)
    page.get_by_role("button", name="Test").click()
    expect(page.locator("#checkup")).to_contain_text("Asking for a tool call, 2 of 3")
    page.get_by_label("Model", exact=True).fill("typed meanwhile")
    page.get_by_role("button", name="List the server").click()
    expect(page.locator("#listing")).to_contain_text("could not be listed")
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#checkup")).to_contain_text("The test was cancelled.")
    expect(page.get_by_label("Model", exact=True)).to_have_value("typed meanwhile")
    assert (len(model.requests), api.get("/tenant")["reserved_usd"]) == (2, "0.00")


def test_the_new_settings_come_back_as_they_were_saved(signed_in, offline_api, model):
    given = {"protocol": "messages", "effort": "low", "vision": "false", "cache_read_usd_per_mtok": "0.1"}
    client = signed_in()
    post(client, model, **given, context_tokens="128,000")
    assert saved(offline_api)["context_tokens"] == 128_000
    shown = dict(lxml.html.fromstring(client.get(PAGE).text).get_element_by_id("model-form").form_values())
    assert ({name: shown[name] for name in given}, shown["max_output_tokens"]) == (given, "")
    assert saved(offline_api)["vision"] is False
