import lxml.html
import pytest

from missions.pages import arguments
from tests.pages import scenes
from tests.support.missions import LocalApi, run_due
from tests.support.model import call, finish


def post(client, card, **typed):
    return client.post(f"/inbox/{card['id']}/", {"version": card["version"], **typed})


def test_each_kind_of_card_offers_just_its_verbs_and_its_remedy_works(api, model, webhook, signed_in):
    client, viewer, cards = signed_in(), signed_in("viewer"), scenes.every_card(api, model, webhook)
    assert len(cards) == 6
    for kind, card in cards.items():
        pane = lxml.html.fromstring(client.get(f"/inbox/{card['id']}/").text).get_element_by_id("card")
        assert set(pane.xpath(".//button[@name='decision']/@value")) == set(card["decisions"]), kind
    assert 'name="decision"' not in viewer.get("/inbox/").text
    assert "Evidence" in client.get(f"/inbox/{cards['doom_loop']['id']}/").text
    assert "<code>write_file on ./</code>" in client.get(f"/inbox/{cards['action']['id']}/").text

    assert 'id="id-note-error"' in post(client, cards["question"], decision="respond").text
    post(client, cards["question"], decision="respond", note="The third")
    post(client, cards["action"], decision="always", scope="tenant", expires_in_hours="12")
    post(client, cards["doom_loop"], decision="retry", note="Look in the attic")
    post(client, cards["outcome_unknown"], decision="happened")
    post(client, cards["brain_error"], decision="retry")
    post(client, cards["budget"], limit_usd="3")
    assert api.cards() == []
    assert api.events(cards["doom_loop"]["mission_id"], "message.sent")[0]["text"] == "Look in the attic"
    (rule,) = api.all("/rules")
    assert rule["expires_at"] and not rule["mission_id"]
    history = viewer.get("/inbox/history/").text
    for words in ("Always allowed by owner", "It has yet to run", "It went through", "mission’s budget to $3.00"):
        assert words in history


@pytest.mark.parametrize("held_by", ["mission", "ceiling", "allowance"])
def test_a_budget_card_raises_the_cap_that_holds_it_once(offline_api, model, signed_in, settings, held_by):
    api = offline_api
    if held_by == "allowance":
        settings.OPENAI_BASE_URL, settings.MODEL, settings.TENANT_BUDGET = f"{model.url}/v1", "scripted", 0
        settings.INPUT_USD_PER_MTOK = settings.OUTPUT_USD_PER_MTOK = 3
    else:
        api.use(model)
    api.patch("/tenant", budget_usd="0" if held_by == "ceiling" else "20")
    mission = api.run(budget_usd="0" if held_by == "mission" else "2")
    card, client = api.card(), signed_in(administrator=True)
    if held_by != "mission":
        assert post(signed_in("operator"), card, limit_usd="5").status_code == 403
    assert 'id="id-limit_usd-error"' in post(client, card, limit_usd="0").text
    assert post(client, card, limit_usd="$5").status_code == 302
    assert "Nothing was done" in post(client, card, limit_usd="9").text
    mission, tenant = api.go_on(mission), api.get("/tenant")
    limits = {"mission": mission["budget_usd"], "ceiling": tenant["budget_usd"], "allowance": tenant["allowance_usd"]}
    assert (limits[held_by], mission["reason"]) == ("5.00", "completed")


def test_a_nested_payload_is_edited_by_its_fields(api, model, webhook, signed_in):
    payload = {"text": "a\r\nb", "count": 2, "tags": ["x", None], "urgent": False}
    model.work(call("call_webhook", connector="hook", payload=payload), finish())
    api.run()
    client, card = signed_in(), api.card()
    fields = {each.label: each for each in arguments.fields_of(card["arguments"])}
    typed = {each.name: each.text for each in fields.values()} | {fields["payload › urgent"].name: "true"}
    count = fields["payload › count"].name
    assert f'id="id-{count}-error"' in post(client, card, decision="edit", **typed | {count: "two"}).text
    post(client, card, decision="edit", **typed | {count: "3"})
    run_due()
    assert [delivery.payload for delivery in webhook.received] == [payload | {"count": 3, "urgent": True}]


def test_a_bulk_decision_takes_what_it_can_and_says_what_it_could_not(api, model, signed_in):
    scenes.asking_to_write(api, model, paths=["a.md", "b.md"])
    stale, fresh = api.cards()
    api.decide(stale, "reject")
    other = LocalApi.of_new_tenant("rival")
    other.run(level="suggest")
    selected = [f"{card['id']}:{card['version']}" for card in (stale, other.card(), fresh)]
    text = signed_in().post("/inbox/", {"decision": "approve", "card": selected}, follow=True).text
    assert "Approved 1 of 3." in text and "already rejected" in text and "no such approval" in text
    assert (len(api.cards()), len(other.cards())) == (0, 1)
