import lxml.html
import pytest
from playwright.sync_api import expect

from missions.pages import arguments, history
from tests.pages import scenes
from tests.pages.inbox import opened, press, tap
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


def edits(card, **changes):
    """The edit form as a browser sends it, with these labels' fields changed."""
    fields = {each.label: each for each in arguments.fields_of(card["arguments"])}
    return {each.name: changes.pop(label, each.text) for label, each in fields.items()} | changes


def test_a_nested_payload_is_edited_by_its_fields_and_keeps_its_types(api, model, webhook, signed_in):
    payload = {"text": "a\r\nb", "count": 2, "limit": None, "old": 1, "urgent": False, "code": "1"}
    payload |= {"tags": ["x", "y", "z"], "rows": [{"n": 1, "of": [1, 2]}, {"n": 2}], "none": []}
    model.work(call("call_webhook", connector="hook", payload=payload), finish())
    api.run()
    client, card = signed_in(), api.card()
    for label in ("Payload › count", "Add to Payload › rows"):
        assert 'aria-invalid="true"' in post(client, card, decision="edit", **edits(card, **{label: "two"})).text
    changes = {"count": "3", "limit": "7", "old": "", "urgent": "true", "code": "7", "tags › 2": "Y"}
    typed = {f"Payload › {path}": text for path, text in changes.items()}
    left_out = ("tags › 1", "tags › 3", "rows › 1 › of › 1", "rows › 2")
    typed |= {f"Leave out Payload › {path}": "true" for path in left_out}
    added = {"tags": "8\nv", "rows": '{"n": 3}', "none": "5"}
    typed |= {f"Add to Payload › {path}": text for path, text in added.items()}
    post(client, card, decision="approve", **edits(card, **typed))
    run_due()
    assert webhook.received[0].payload == {
        "text": "a\r\nb",
        "count": 3,
        "limit": 7,
        "old": None,
        "urgent": True,
        "code": "7",
        "tags": ["Y", "8", "v"],
        "rows": [{"n": 1, "of": [2]}, {"n": 3}],
        "none": [5],
    }
    assert "&quot;limit&quot;: 7" in client.get(f"/inbox/{card['id']}/").text


@pytest.mark.parametrize("also_waiting", [False, True])
def test_always_allow_says_how_many_wait_and_runs_them_only_if_asked(api, model, webhook, signed_in, also_waiting):
    scenes.asking_to_send(api, model, ["one", "two", "three"])
    client, card = signed_in(), min(api.cards(), key=lambda card: card["id"])
    assert "2 other waiting cards ask for the same." in client.get(f"/inbox/{card['id']}/").text
    post(client, card, decision="always", also_waiting=also_waiting, **edits(card, **{"Payload › text": "edited"}))
    run_due()
    assert [each.payload["text"] for each in webhook.received] == ["edited", *["two", "three"] * also_waiting]
    assert len(api.cards()) == 2 * (not also_waiting)
    assert ("2 other waiting cards went with it" in client.get("/inbox/").text) == also_waiting


def test_the_first_card_of_a_tool_whose_answer_taints_offers_a_rule_that_lasts(api, model, tickets, signed_in):
    model.work(*(call("desk__close_ticket", name=name) for name in "ab"), finish())
    mission, client = api.run(), signed_in()
    assert "the next call will ask again" in client.get("/inbox/").text
    post(client, api.card(), decision="always", after_outside_content="true")
    assert api.go_on(mission)["reason"] == "completed"


def test_history_is_in_the_order_of_decision_and_tells_its_rows_apart(api, model, webhook, signed_in, monkeypatch):
    scenes.asking_to_send(api, model, ["one", "two", "three"])
    one, two, three = sorted(api.cards(), key=lambda card: card["id"])
    api.decide(three, "reject")
    api.decide(one, "edit", arguments={"payload": {"text": "edited"}})
    run_due()
    webhook.hangs_up = True
    api.decide(two, "approve")
    run_due()
    api.decide(api.card(), "skip")
    monkeypatch.setattr(history, "SHOWN", 3)
    client = signed_in()
    newer = lxml.html.fromstring(client.get("/inbox/history/").text)
    older = lxml.html.fromstring(client.get("/inbox/history/" + newer.xpath("//a[.='Older']/@href")[0]).text)
    rows = [
        " ".join(row.text_content().split()) for page in (newer, older) for row in page.xpath("//*[@id='history']/a")
    ]
    expected = ["two Skipped by", "two Approved by", "edited Edited and approved by", "three Rejected by"]
    assert [words in row for words, row in zip(expected, rows, strict=True)] == [True] * 4
    assert ["It may have happened" in row for row in rows] == [True, True, False, False]


def test_a_yes_that_runs_nothing_says_so_before_and_after(api, model, webhook, signed_in):
    mission, client = scenes.asking_to_send(api, model, ["one", "two"]), signed_in()
    api.post(f"/missions/{mission['id']}/pause")
    for card, why in zip(api.cards(), ("Its mission is paused", "Its connector or its tool is gone"), strict=True):
        assert why in client.get(f"/inbox/{card['id']}/").text
        after = client.get(post(client, card, decision="approve").url).text
        assert why in after.partition("has not run.")[2][:100]
        for connector in api.all("/connectors"):
            api.delete(f"/connectors/{connector['id']}")


def test_what_is_typed_goes_with_whichever_button_or_key_and_a_second_tap_decides_nothing(api, model, webhook, visit):
    mission = scenes.asking_to_send(api, model, ["50% off", "two", "three"])
    first, second, third = sorted(api.cards(), key=lambda card: card["id"])
    page = visit("/inbox/")
    press(page, "e")
    page.get_by_label("Payload › text").fill("5% off")
    page.keyboard.press("Escape")
    expect(page.locator(f"#entry-{first['id']} input")).to_be_disabled()
    press(page, "j")
    opened(page, second)
    press(page, "m")
    page.keyboard.type("Not today")
    page.keyboard.press("Escape")
    page.locator(f"#entry-{third['id']} input").check()
    page.keyboard.press("Enter")
    press(page, "w")
    expect(page.get_by_label("Run those that the rule covers")).to_be_disabled()
    press(page, "Escape")
    press(page, "k")
    opened(page, first)
    page.reload()
    assert len(api.cards()) == 3
    expect(page.get_by_label("Payload › text")).to_have_value("5% off")

    page.evaluate("document.styleSheets[0].insertRule('#card button { animation-play-state: paused !important }')")
    page.evaluate("document.styleSheets[0].cssRules[0].selectorText = '#inbox #card button'")
    tap(page, "Approve with your edits")
    opened(page, second)
    expect(page.locator("#pane")).not_to_have_attribute("aria-busy", "true")
    page.keyboard.press("a")
    page.get_by_role("button", name="Approve", exact=True).click(force=True)
    tap(page, "Reject with your note")
    opened(page, third)
    run_due()
    assert [each.payload["text"] for each in webhook.received] == ["5% off"]
    assert "They say: Not today" in api.events(mission["id"], "action.rejected")[0]["data"]["result"]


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
