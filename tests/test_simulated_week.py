"""A week on a moved clock, across the start of summer time and of a month, for two tenants."""

from datetime import datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from missions.services.expiry import expire_overdue
from nightshift.health.heartbeat import Heart, Job
from nightshift.instance.restore import pause_everything
from nightshift.instance.retention import remove_old_output
from nightshift.report.archive import write_due_mornings
from tenants.notifications import sending
from tests.schedules.support import add_channel, fates, schedule, take_slots
from tests.support.missions import LocalApi, outcome, run_due
from tests.support.model import COMPLETE, ScriptedModel, call, finish, goals, say, write
from tests.support.sink import Sink

BERLIN = ZoneInfo("Europe/Berlin")
DEAR = {"completion_tokens": 3500}


def local(text):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=BERLIN)


def today():
    return f"{timezone.now().astimezone(BERLIN):%a}"


def script(model):
    def work(request):
        steps = {
            "Brief": [write("brief.md", today())],
            "Numbers": [call("call_webhook", connector="hook", payload={"day": today()})],
            "Novel": [write(f"{number}.md").but(usage=DEAR) for number in range(10)],
            "Digest": [write("digest.md", today()).but(usage=DEAR)],
        }[request.mission]
        return [*steps, finish()][request.turn]

    model.on["plan"] = lambda request: COMPLETE if "Goals so far" in request.text else goals(request.mission)
    model.on |= {"work": work, "narrative": say({"sentences": []})}


@pytest.fixture(autouse=True)
def _from_thursday_evening(time_machine):
    time_machine.move_to(local("03-25T18:00").timestamp())


def mornings(api):
    days = sorted(each["day"] for each in api.all("/night-shift/mornings"))
    return {day[5:]: api.get(f"/night-shift/mornings/{day}") for day in days}


def test_each_morning_tells_what_happened_and_the_ledgers_equal_the_bills(api, model, webhook, settings, time_machine):
    def live_until(moment):
        """Each half hour, what a server's sweep would do."""
        while timezone.now() < local(moment):
            time_machine.move_to((timezone.now().timestamp() // 1800 + 1) * 1800 + 15)
            expire_overdue()
            run_due()
            take_slots()
            run_due()
            for chore in (write_due_mornings, sending.send_due, remove_old_output):
                for thread in chore():
                    thread.join()

    def hear(handler, body):
        heard.append(timezone.now().astimezone(BERLIN))
        handler.answer(200)

    settings.KEEP_OUTPUT_DAYS, heard = 4, []
    with ScriptedModel() as their_model, Sink() as phone:
        settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, their_model.host]
        other, phone.handle = LocalApi.of_new_tenant("other"), hear
        other.use(their_model)
        script(model)
        script(their_model)
        api.patch("/tenant", budget_usd="$0,50", budget_period="daily", timezone="Berlin")
        other.patch("/tenant", budget_usd="0.20", timezone="New York")
        add_channel(api, phone)
        api.put("/notifications/quiet-hours", start="10 pm", end="7.30")
        brief = schedule(api, "Brief", repeat="daily", at="2:30 a.m.")
        numbers = schedule(api, "Numbers", repeat="weekdays", at="23h", approval_hours="6 hours")
        schedule(other, "Digest", repeat="daily", at="1am")

        live_until("03-26T21:00")  # Thursday's card expires unanswered
        novel = api.launch("Novel")
        live_until("03-26T23:30")
        assert outcome(api.mission(novel)) == ("paused", "budget")
        live_until("03-27T08:00")
        saturdays = api.get(brief)["last_mission_id"]
        assert (api.post(f"/missions/{saturdays}/undo")["changed"], api.file(saturdays, "brief.md")) == (
            ["brief.md"],
            b"Fri",
        )
        live_until("03-29T23:00")
        api.decide(api.card(), "reject")
        live_until("03-30T23:00")
        api.decide(api.card(), "always", scope="schedule")
        live_until("04-01T14:00")

    assert outcome(api.mission(novel)) == ("finished", "completed")
    assert (fates(api, brief), fates(api, numbers)) == (["ran"] * 7, ["ran", "no_budget", "ran", "ran", "ran"])
    assert [each.payload["day"] for each in webhook.received] == ["Tue", "Wed"]
    assert api.refusal("POST", f"/missions/{saturdays}/redo")[0] == 409
    assert len(heard) >= 7 and all("07:30" <= f"{at:%H:%M}" < "22:00" for at in heard)

    ours, theirs = mornings(api), mornings(other)
    assert {day: report["title"].partition(";")[0] for day, report in ours.items()} == {
        "03-26": "1 goal done, 1 done with a caveat",
        "03-27": "2 goals done",
        "03-28": "1 goal done",
        "03-29": "1 goal done",
        "03-30": "1 goal done, 1 done with a caveat",
        "03-31": "2 goals done",
        "04-01": "2 goals done",
    }
    attention = {day: [fact["kind"] for fact in report["needs_attention"]] for day, report in ours.items()}
    assert {day: kinds for day, kinds in attention.items() if kinds} == {
        "03-26": ["card.expired", "goal.done:caveat"],
        "03-27": ["schedule.no_budget"],
        "03-30": ["goal.done:caveat"],
    }
    assert ours["03-26"]["needs_attention"][0]["text"] == "Expired: Send to the webhook hook (mission “Numbers”)."
    assert "changes.undone" in [fact["kind"] for fact in ours["03-28"]["facts"]]
    assert "card:budget" in [fact["kind"] for fact in theirs["03-31"]["needs_attention"]]
    assert theirs["04-01"]["totals"]["goals_done"] > 0  # on April's budget

    for each, server, reports in ((api, model, [*ours.values()]), (other, their_model, [*theirs.values()])):
        assert [report["since"] for report in reports[1:]] == [report["until"] for report in reports[:-1]]
        week = each.get("/night-shift/summary?hours=8 days")["totals"]
        assert sum(Decimal(report["totals"]["spent_usd"]) for report in reports) == Decimal(week["spent_usd"])
        assert Decimal(week["spent_usd"]) + Decimal(week["narration_usd"]) == server.bill


def test_the_report_tells_of_a_restore_and_not_of_a_crash(offline_api, time_machine):
    with Heart().beating(*Job, with_the_sweep=True):
        pass
    time_machine.move_to(timezone.now() + timedelta(days=3))
    pause_everything()
    with Heart().beating(*Job, with_the_sweep=True):
        for seconds in (2, 60):  # the report that is overdue waits until it can include the restore
            time_machine.shift(seconds)
            for thread in write_due_mornings():
                thread.join()
    (report,) = mornings(offline_api).values()
    assert [fact["kind"] for fact in report["needs_attention"]] == ["backup.restored"]
