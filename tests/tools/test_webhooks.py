import pytest
from standardwebhooks import Webhook

from tests.support.loopback import eventually, free_port
from tests.support.missions import outcome
from tests.support.model import call, finish
from tests.support.sink import Sink

SEND = call("call_webhook", connector="hook", payload={"text": "héllo"})


def approved(api, model):
    model.work(SEND, finish(status="failed"))
    mission = api.run()
    card = api.card()
    api.decide(card, "approve")
    return api.go_on(mission), card


def test_a_webhook_is_signed_and_carries_the_actions_id(api, model, webhook):
    _, card = approved(api, model)
    (delivery,) = webhook.received
    assert Webhook(webhook.secret).verify(delivery.body, delivery.headers) == {"text": "héllo"}
    assert delivery.headers["webhook-id"] == delivery.headers["idempotency-key"] == card["action_id"]
    assert webhook.secret not in str(api.get("/connectors"))


def test_an_answer_that_is_cut_says_so_and_ends_in_no_half_word(api, model, webhook):
    webhook.body = b"ordinary " * 10_000
    approved(api, model)
    assert "ordinary \n[Cut: only the first 64 KB of the answer were read.]" in model.asked("work")[-1].last


def test_the_tool_is_not_offered_without_a_connector(api, model):
    api.run()
    assert "call_webhook" not in model.asked("work")[0].tools


@pytest.mark.parametrize(("decision", "sent"), [("happened", 1), ("skip", 1), ("retry", 2)])
def test_a_dropped_connection_is_an_unknown_outcome_that_only_a_person_settles(api, model, webhook, decision, sent):
    webhook.hangs_up = True
    mission, _ = approved(api, model)
    assert (mission["status"], api.card()["kind"], len(model.asked("work"))) == ("waiting", "outcome_unknown", 1)
    webhook.hangs_up = False
    api.decide(api.card(), decision)
    assert api.go_on(mission)["status"] == "finished"
    assert len(webhook.received) == sent
    assert len({delivery.headers["idempotency-key"] for delivery in webhook.received}) == 1


def test_a_stop_after_sending_leaves_the_unknown_outcome_in_the_inbox(api, model, webhook, pool):
    webhook.may_answer.clear()
    model.work(SEND, finish())
    mission_id = api.launch()
    api.settled(mission_id)
    api.decide(api.card(), "approve")
    eventually(lambda: webhook.received)
    api.post(f"/missions/{mission_id}/stop")
    (card,) = eventually(api.cards)
    assert (card["kind"], card["decisions"]) == ("outcome_unknown", ["happened", "skip"])
    api.decide(card, "happened")
    assert (outcome(api.mission(mission_id)), len(webhook.received)) == (("finished", "stopped"), 1)


def test_a_request_that_never_connected_is_a_plain_error(api, model, settings):
    closed = f"127.0.0.1:{free_port()}"
    settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, closed]
    api.post("/connectors", name="hook", kind="webhook", url=f"http://{closed}/")
    approved(api, model)
    assert ("Nothing was sent" in model.asked("work")[-1].last, api.cards()) == (True, [])


def test_a_redirect_is_not_followed(api, model, webhook):
    with Sink() as elsewhere:
        webhook.status, webhook.headers = 307, {"Location": elsewhere.url}
        approved(api, model)
        assert (elsewhere.received, "307" in model.asked("work")[-1].last) == ([], True)


def test_the_address_is_checked_again_when_connecting(api, model, webhook, settings):
    settings.PRIVATE_HOSTS = [model.host]
    approved(api, model)
    assert (webhook.received, "private address" in model.asked("work")[-1].last) == ([], True)


def test_an_approval_does_not_pass_to_a_new_connector_of_the_same_name(api, model, webhook):
    model.work(SEND, finish())
    mission = api.run()
    api.delete(f"/connectors/{api.get('/connectors')['items'][0]['id']}")
    api.post("/connectors", name="hook", kind="webhook", url=f"{webhook.url}/elsewhere")
    api.decide(api.card(), "approve")
    assert (api.go_on(mission)["status"], webhook.received) == ("waiting", [])
