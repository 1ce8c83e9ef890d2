"""The template's sentences and the lists around them say nothing false, and hide nothing."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from missions.models import Mission
from nightshift.report import archive
from tenants.models import Role
from tests.nightshift.night import NARRATIVE, SUMMARY, add_events, kinds
from tests.support.missions import LocalApi
from tests.support.model import Error, call, finish, in_order, say, write

HAS_A = {"kind": "file", "path": "a.md", "when": "goal"}


def story(api):
    return [each["text"] for each in LocalApi(api.tenant, Role.VIEWER).get(NARRATIVE)["sentences"]]


@pytest.mark.parametrize(
    ("kind", "reason", "why"),
    [("mission.finished", "stopped", "Replaced by the schedule's next run"), ("mission.paused", "person", "Restored")],
)
def test_what_no_person_did_is_not_put_down_to_one(offline_api, kind, reason, why):
    mission_id = offline_api.launch("Tidy up", start=False)
    add_events(offline_api, (kind, why), mission_id=mission_id, data={"reason": reason})
    (told,) = story(offline_api)
    assert why in told and "person" not in told
    add_events(offline_api, *[(kind, why)] * 9, mission_id=mission_id, data={"reason": reason})
    (told,) = story(offline_api)
    assert told.startswith("10 ") and "person" not in told


def test_a_count_includes_those_that_another_sentence_has_told(api, model):
    model.work(*(write(f"{name}.md") for name in "abcde"), finish())
    mission = api.run(level="suggest")
    for _ in range(5):
        api.decide(api.card(), "reject")
        api.go_on(mission)
    assert story(api)[-1] == "5 actions were rejected or expired."


def test_a_model_that_never_answered_is_not_said_to_have(api, model):
    model.on["plan"] = in_order(Error(503))
    mission = api.run()
    for verb in ("pause", "resume", "stop"):
        api.post(f"/missions/{mission['id']}/{verb}")
    assert [told for told in story(api) if "model" in told] == [
        "The model failed for a while during “Write the report”."
    ]


def test_a_check_that_never_passed_did_not_fail_only_at_first(api, model):
    model.on["plan"] = in_order(
        say({"complete": False, "goals": [{"title": title, "after": []} for title in ("First", "Second")]}),
        say({"complete": True, "goals": []}),
    )
    model.on["work"] = in_order(finish(), finish("No way.", status="failed"), write("a.md"), finish())
    assert api.run(verification_hooks=[HAS_A])["reason"] == "completed"
    assert "check.failed:overcome" not in kinds(api.get(SUMMARY)["facts"])


def test_a_reply_that_passed_its_checks_is_not_told_as_having_nothing_to_show(api, model):
    model.plan("Draft it")
    model.work(write("a.md"), say("Here it is."))
    api.run(verification_hooks=[HAS_A])
    assert story(api) == ["“Draft it” got a reply and passed its checks. See a.md."]
    fact = api.get(SUMMARY)["facts"][0]
    assert (fact["status"], fact["outcome"], "unchecked" in fact["text"]) == ("Answered, verified", "neutral", False)


def test_the_caveat_of_a_reply_is_told_and_needs_attention(api, model, webhook):
    model.work(call("call_webhook", connector="hook", payload={}), say("Sent the invoice."))
    mission = api.run()
    api.decide(api.card(), "reject")
    api.go_on(mission)
    (told,) = api.get(SUMMARY)["needs_attention"]
    assert (told["kind"], "Not approved, so not run" in told["text"]) == ("goal.answered:caveat", True)


@pytest.mark.parametrize("title", ["Tidy up", "Redo it (mission “Old”) now"])
def test_the_list_sets_a_mission_apart_whatever_its_title_holds(offline_api, signed_in, title):
    mission_id = offline_api.launch(title, start=False)
    Mission._base_manager.update(offline=False)
    add_events(offline_api, *[("action.failed", "Send it")] * 2, mission_id=mission_id)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=1)), offline_api.scope():
        archive.write_morning(day := datetime.now(UTC).date())
    for path in ("/night-shift/", f"/night-shift/mornings/{day}/"):
        page = signed_in().get(path).text
        assert ">Action failed: Send it, twice</a>" in page and f"<bdi>{title}</bdi>" in page


def test_today_shows_a_missions_second_trouble_or_says_that_there_is_more(offline_api, signed_in):
    ids = {"mission_id": offline_api.launch("Tidy up", start=False)}
    add_events(offline_api, ("payment.failed", "Pay the printer"), ("delivery.failed", "To the team"), **ids)
    page = signed_in().get("/night-shift/today/").text
    assert ["Pay the printer</a>" in page, "To the team</a>" in page, "See all that" in page] == [True, True, False]
    add_events(offline_api, *(("action.failed", f"Send {name}") for name in "abc"), **ids)
    add_events(offline_api, ("schedule.missed", "The digest"))
    page = signed_in().get("/night-shift/today/").text
    assert "The digest</a>" in page and "See all that" in page
