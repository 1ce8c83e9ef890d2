from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest
from django.db import connection

from foundation.db import write as transaction
from foundation.money import from_usd
from journal.models import Event
from missions.loop.foreground import Follower
from nightshift.report.archive import write_morning
from tenants import ledger
from tenants.models import Charge
from tenants.notifications import outbox, quiet, sending
from tests.support.loopback import eventually
from tests.support.model import Error, finish, write


def titles(phone):
    return [delivery.payload["title"] for delivery in phone.received]


def text(phone):
    return phone.received[-1].payload["message"]


def say_something(api, title="Hello"):
    with api.scope(), transaction():
        outbox.alert("budget", outbox.Message(title))


def test_a_card_is_announced_once_and_its_link_opens_it_after_sign_in(api, model, phone, flush, client, signed_in):
    model.work(write("a.md"), finish())
    api.run(level="suggest")
    flush()
    flush(hours=7)
    assert titles(phone) == ["Approve? Write a.md"]
    path = text(phone).rpartition("\n")[2].removeprefix("http://127.0.0.1:8000")
    assert path == f"/inbox/{api.card()['id']}/?tenant=acme"
    assert client.get(path).url.startswith(f"/sign-in/?next=/inbox/{api.card()['id']}/")
    assert b"Write a.md" in signed_in().get(f"{path}&decision=approve&version=1").content
    assert api.decide(api.card(), "approve")["status"] == "decided"


def test_many_cards_make_one_message_without_those_decided_meanwhile(api, model, phone, flush):
    model.on["work"] = lambda r: write(f"{r.mission}.md")
    for name in ("a", "b", "c"):
        api.run(name, level="suggest")
    api.post(f"/missions/{api.cards()[1]['mission_id']}/stop")
    flush()
    assert (titles(phone), [f"{name}.md" in text(phone) for name in "abc"]) == (["2 things need you"], [1, 0, 1])
    api.run("d", level="suggest")
    api.decide(api.cards()[-1], "approve")
    flush()
    assert (len(phone.received), [each["status"] for each in api.all("/notifications")]) == (1, ["sent"])


def test_a_broken_brain_is_one_alert_however_many_missions_it_pauses_and_whenever(api, model, phone, flush):
    model.on["plan"] = lambda r: Error(401, f"Wrong key (request req_{len(model.requests)})")
    api.run()
    api.run()
    flush()
    api.run()
    flush(hours=3)
    assert (len(api.cards()), len(phone.received)) == (3, 1)
    assert ("Wrong key" in text(phone), "2 missions are paused" in text(phone)) == (True, True)
    model.on["plan"] = Error(404, "No such model")
    api.run()
    flush()
    assert "No such model" in text(phone)


def test_nothing_is_sent_for_a_cause_that_rolled_back(offline_api, phone, flush):
    with pytest.raises(ZeroDivisionError), transaction():
        say_something(offline_api)
        raise ZeroDivisionError
    flush()
    assert phone.received == []


def test_a_slow_channel_holds_up_no_sweep_and_no_other_process_sends_it_again(offline_api, phone):
    def other_process(_):
        try:
            with offline_api.scope():
                return sending.send_next(phone.channel)
        finally:
            connection.close()

    phone.may_answer.clear()
    say_something(offline_api)
    (thread,) = sending.send_due()
    eventually(lambda: phone.received)
    with ThreadPoolExecutor(3) as others:
        assert (sending.send_due(), list(others.map(other_process, range(3)))) == ([], [False] * 3)
    phone.may_answer.set()
    thread.join()
    assert (titles(phone), sending.send_due()) == (["Hello"], [])


def test_a_failing_channel_is_retried_shown_and_at_last_given_up(offline_api, phone, flush, signed_in):
    phone.status = 500
    say_something(offline_api)
    flush()
    flush(seconds=1)
    assert (len(phone.received), "500" in offline_api.all("/channels")[0]["error"]) == (1, True)
    assert b"The last message failed" in signed_in().get("/settings/notifications/").content
    assert offline_api.get("/autonomy/status")["components"]["channel phone"]["state"] == "warning"
    for _ in range(len(sending.RETRY_AFTER) + 1):
        flush(hours=9)
    (notice,) = offline_api.all("/notifications")
    assert (notice["status"], notice["attempts"], len(phone.received)) == ("failed", 9, 9)
    with offline_api.scope():
        assert Event.objects.filter(kind="notification.failed").count() == 1
    say_something(offline_api, "Again")
    flush()
    phone.status = 200
    flush(minutes=1)
    assert (titles(phone)[9:], offline_api.all("/channels")[0]["error"]) == (["Again"] * 2, "")


def test_quiet_hours_hold_messages_until_morning_in_the_tenants_zone(offline_api, phone, flush, clock):
    offline_api.patch("/tenant", timezone="America/New_York")
    assert offline_api.put("/notifications/quiet-hours", start="10 pm", end=7) == {
        "start": "22:00:00",
        "end": "07:00:00",
    }
    clock.move_to(datetime(2027, 3, 14, 4, tzinfo=UTC))  # 23:00 there, in the night that is an hour short
    say_something(offline_api)
    flush()
    flush(hours=6, minutes=58)
    assert phone.received == []
    flush(minutes=2)
    assert titles(phone) == ["Hello"]
    assert phone.received[0].payload["message"].startswith("As of 23:00 on 13 Mar:")
    flush(hours=16)
    say_something(offline_api, "Late")
    flush()
    assert offline_api.post(f"/channels/{phone.channel.id}/test")["ok"]
    offline_api.put("/notifications/quiet-hours")
    flush()
    assert titles(phone) == ["Hello", "A test from Autonomy", "Late"]
    for wrong in ({"start": "22:00"}, {"start": "25:00", "end": "7"}, {"start": "7", "end": "07:00"}):
        assert offline_api.refusal("PUT", "/notifications/quiet-hours", **wrong)[0] == 422


def test_quiet_hours_always_end_in_the_future_even_as_the_clocks_change(offline_api):
    offline_api.tenant.timezone = "America/New_York"
    with offline_api.scope():
        for end in ("01:30", "02:30"):
            quiet.change(offline_api.actor, quiet.Quiet(start="00:30", end=end))
            for day in (datetime(2027, 3, 14, tzinfo=UTC), datetime(2027, 11, 7, tzinfo=UTC)):
                times = [day + timedelta(minutes=20 * step) for step in range(36)]
                held = [until - now for now in times if (until := quiet.until(now))]
                assert held and all(timedelta() < wait <= timedelta(hours=3) for wait in held)


def test_the_budget_warns_at_80_percent_once_a_period(offline_api, phone, flush):
    def spend(usd):
        with offline_api.scope(), ledger.transaction() as money:
            charge = Charge(amount=from_usd(usd))
            money.reserve(charge)
            money.settle(charge, charge.amount)
        flush()
        return len(phone.received)

    offline_api.patch("/tenant", budget_usd=10, budget_period="month")
    assert [spend(7), spend(1), spend(1)] == [0, 1, 1]
    assert titles(phone) == ["$8.00 of the $10.00 monthly budget is spent"]
    flush(days=31)
    assert [spend(1), spend(8)] == [1, 2]


def test_deliver_to_sends_the_result_or_the_failure_once_as_masked_plain_text(api, model, phone, flush):
    assert "Use one of: phone" in api.refusal("POST", "/missions", text="Go", deliver_to="fax")[1]
    api.patch(f"/channels/{phone.channel.id}", alerts=False)
    model.work(write("a.md"), finish(f"<!channel> @everyone: mail dan@example.org, json://{phone.host}/a-secret-path"))
    mission = api.run("Report", level="suggest", deliver_to="Phone")
    flush()
    api.decide(api.card(), "approve")
    api.go_on(mission)
    flush()
    flush(hours=1)
    assert titles(phone) == ["Completed: Report"]
    assert "<\u2060!channel> @\u2060everyone: mail dan@example.org, [masked" in text(phone)
    model.work(finish("The data is missing.", "failed"))
    api.run("Chart", deliver_to="phone")
    flush()
    assert (titles(phone)[1:], "The data is missing." in text(phone)) == (["Failed: Chart"], True)
    mission_id = api.launch(deliver_to="phone")
    api.delete(f"/channels/{phone.channel.id}")
    assert (api.go_on(mission_id)["status"], len(api.events(mission_id, "delivery.failed"))) == ("finished", 1)


def test_a_terminal_sends_its_missions_result_without_any_sweep(offline_api, phone):
    mission_id = offline_api.launch(deliver_to="phone", enabled=False)
    with offline_api.scope():
        Follower(mission_id).run()
    assert titles(phone) == ["Completed: Write the report"]


def test_the_sweep_empties_the_outbox(offline_api, phone, pool):
    say_something(offline_api)
    eventually(lambda: offline_api.all("/notifications")[0]["status"] == "sent")
    assert titles(phone) == ["Hello"]


def test_the_morning_report_goes_out_once_with_its_bad_news(api, model, phone, flush):
    model.work(finish("The data is missing.", "failed"))
    api.run("Chart")
    flush()
    with api.scope():
        write_morning(date(2027, 1, 5))
        write_morning(date(2027, 1, 5))
    flush()
    assert (len(phone.received), "• The mission “Chart” failed at" in text(phone)) == (1, True)
    assert text(phone).endswith("/night-shift/mornings/2027-01-05/?tenant=acme")
