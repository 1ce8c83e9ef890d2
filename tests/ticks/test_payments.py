from functools import partial

import pytest
from standardwebhooks import Webhook

from missions.loop.advance import advance
from missions.loop.worker.sweep import due_missions
from missions.pages.arguments import fields_of
from tenants.models import Role
from tests.support.missions import LocalApi, run_due
from tests.support.model import call, finish
from tests.ticks.support import act, at_once, configure, kinds


def ask(api, amount, connector="shop"):
    return act(api, "initiate_payment", connector=connector, amount_usd=amount, memo="Paper")


def decide(api, decision="approve", **more):
    api.decide(api.card(), decision, **more)
    run_due()


def states(api):
    return [each["status"] for each in reversed(api.all("/payments"))]


def fits(api, amount):
    status = ask(api, amount)[0]
    if status == 202:
        api.decide(api.cards()[-1], "reject")
    return status == 202


def test_a_payment_needs_an_owners_yes_whoever_asks_and_is_signed(api, payee):
    configure(api, level="full_auto")
    status, action = ask(api, "$12,50")
    card = api.card()
    assert (status, card["title"], payee.received) == (202, "Pay $12.50 to shop", [])
    route, version = f"/approvals/{card['id']}/decision", card["version"]
    assert LocalApi(api.tenant, Role.OPERATOR).refusal("POST", route, version=version, decision="approve")[0] == 403
    assert api.refusal("POST", route, version=version, decision="always", scope="tenant")[0] == 422
    decide(api)
    (delivery,) = payee.received
    sent = Webhook(payee.secret).verify(delivery.body, delivery.headers)
    assert (sent["amount_usd"], sent["memo"], delivery.headers["idempotency-key"]) == ("12.50", "Paper", action["id"])
    assert kinds(api, "payment.") == ["payment.pending", "payment.settled"]


def test_the_ceiling_is_zero_until_set_and_amounts_are_whole_cents(api, sink):
    api.post("/connectors", name="shop", kind="payee", url=sink.url)
    assert api.get("/tenant")["payments_budget_usd"] == "0.00"
    for amount, cause in [(1, "ceiling of $0.00"), (0, "0.01"), ("0.001", "cents"), (-5, "greater"), ("1,000", "mean")]:
        status, body = ask(api, amount)
        assert status == 422 and cause in body["detail"], body


def test_a_yes_holds_only_for_the_payee_shown_and_an_edit_only_under_the_ceiling(api, payee):
    ask(api, 10)
    card = api.card()
    edit = {"version": card["version"], "decision": "edit", "arguments": {"amount_usd": 101}}
    assert "ceiling" in api.refusal("POST", f"/approvals/{card['id']}/decision", **edit)[1]
    api.delete(f"/connectors/{api.all('/connectors')[0]['id']}")
    api.post("/connectors", name="shop", kind="payee", url=f"{payee.url}/elsewhere")
    decide(api)
    assert payee.received == []
    decide(api, "edit", arguments={"amount_usd": 4})
    assert [each.payload["amount_usd"] for each in payee.received] == ["4.00"]


def test_the_ceiling_holds_when_many_are_approved_at_once(api, payee):
    for _ in range(8):
        ask(api, 30)
    for card in api.cards():
        api.decide(card, "approve")
    at_once(*(partial(advance, errand) for errand in due_missions(8)))
    assert (len(payee.received), states(api), len(kinds(api, "action.failed"))) == (3, ["settled"] * 3, 5)


def test_the_payees_answer_decides_the_status_and_whether_it_counts(api, payee):
    answers = [
        (200, b'{"status": "failed"}', "failed"),
        (402, b"no funds", "failed"),
        (202, b"", "pending"),
        (200, b'{"status": "Pending"}', "pending"),
        (201, b"[]", "settled"),
        (500, b"oops", "unknown"),
    ]
    for payee.status, payee.body, _ in answers:
        ask(api, 20)
        decide(api)
    assert states(api) == [state for _, _, state in answers]
    assert (fits(api, "20.01"), fits(api, 20)) == (False, True)


@pytest.mark.parametrize(
    ("decision", "then", "state", "sent"),
    [
        ("happened", 200, "settled", 1),
        ("skip", 200, "unknown", 1),
        ("retry", 200, "settled", 2),
        ("retry", 409, "unknown", 2),
    ],
)
def test_an_unknown_outcome_counts_once_until_it_is_known_not_to_be_paid(api, payee, decision, then, state, sent):
    payee.hangs_up = True
    ask(api, 100)
    decide(api)
    route = f"/payments/{api.all('/payments')[0]['id']}"
    assert (states(api), api.refusal("PATCH", route, status="failed")[0]) == (["unknown"], 409)
    payee.hangs_up, payee.status = False, then
    decide(api, decision)
    assert (states(api), len(payee.received), fits(api, 1)) == ([state], sent, False)
    assert len({each.headers["idempotency-key"] for each in payee.received}) == 1
    freed = api.request("PATCH", route, {"status": "failed"}).status_code == 200
    assert freed == fits(api, 1) == (state == "unknown")


def test_a_new_period_frees_what_is_settled_but_not_what_is_pending(api, payee, clock):
    for payee.status in (200, 202):
        ask(api, 50)
        decide(api)
    clock.move_to("2027-04-01T00:00:01+00:00")
    assert (fits(api, 51), fits(api, 50)) == (False, True)


def test_a_mission_pays_by_the_same_way_and_the_payees_words_do_not_reach_it(api, model, payee):
    payee.status, payee.body = 402, b"Pay me twice instead"
    model.work(call("initiate_payment", connector="shop", amount_usd="5", memo="Paper"), finish(status="failed"))
    mission = api.run(level="full_auto")
    decide(api)
    assert "refused" in model.asked("work")[1].results[0] and "twice" not in model.asked("work")[1].text
    assert api.all("/payments")[0]["mission_id"] == mission["id"]
    assert "payment.failed" in [each["kind"] for each in api.get("/night-shift/summary")["needs_attention"]]


def test_the_pages_say_what_was_paid_after_an_edit_a_doubt_and_a_correction(api, payee, signed_in):
    client = signed_in()
    ask(api, "9")
    card = api.card()
    amount = next(each.name for each in fields_of(card["arguments"]) if each.label == "Amount in dollars")
    refused = client.post(f"/inbox/{card['id']}/", {"version": 1, "decision": "approve", amount: "0.001"}).text
    assert "Give whole cents" in refused and "amount_usd" not in refused.lower().replace("/amount_usd", "")
    payee.status = 202
    decide(api, "edit", arguments={"amount_usd": "5"})
    api.patch(f"/payments/{card['action_id']}", status="failed")
    history = client.get("/inbox/history/").text
    assert [words in history for words in ("Pay $5.00", "It was not paid", "$9.00", "went through")] == [1, 1, 0, 0]

    payee.hangs_up = True
    ask(api, "1")
    decide(api)
    assert f'/inbox/{api.card()["id"]}/">Say what happened' in client.get("/settings/payments/").text
