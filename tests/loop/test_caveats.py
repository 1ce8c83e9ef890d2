"""A goal may end well after a rejection, and nothing then shows it as plainly done."""

import pytest

from tests.support.missions import outcome, statuses
from tests.support.model import call, finish, write

SEND, SEND_ANOTHER = (call("call_webhook", connector="hook", payload={"invoice": number}) for number in (1, 2))
NOT_SENT = "Not approved, so not run: Send to the webhook hook."


def run(api, *decisions, **settings):
    mission = api.run(**settings)
    for decision in decisions:
        api.decide(api.card(), decision)
        mission = api.go_on(mission)
    return mission


def test_the_page_the_report_and_the_next_plan_tell_of_the_rejection(api, model, webhook, signed_in):
    model.work(SEND, finish("Sent the invoice."))
    mission = run(api, "reject")
    assert (outcome(mission), statuses(mission), webhook.received) == (("finished", "completed"), ["done"], [])
    assert (mission["goals"][0]["caveats"], mission["detail"]) == ([NOT_SENT], f"Completed, with a caveat. {NOT_SENT}")
    assert NOT_SENT in model.asked("plan")[-1].text
    page = signed_in().get(f"/missions/{mission['id']}/").text
    assert ("Done, with a caveat" in page, NOT_SENT in page, ">Done<" in page) == (True, True, False)
    assert "1 done with a caveat" in page and "Done, with a caveat" in signed_in().get("/journal/").text
    (line,) = api.get("/night-shift/summary")["missions"]
    assert [mark["kind"] for mark in line["marks"] if mark["has_caveat"]] == ["goal.done"]
    for path in ("/missions/", "/night-shift/"):
        assert "Completed, with a caveat" in signed_in().get(path).text
    report = api.get("/night-shift/summary")
    assert report["title"] == "1 goal done with a caveat; 1 thing needs attention"
    assert NOT_SENT in report["needs_attention"][0]["text"]


@pytest.mark.parametrize(
    ("steps", "decisions", "caveats"),
    [
        ([SEND, SEND], ["reject", "approve"], []),
        ([SEND, SEND_ANOTHER], ["reject", "approve"], [NOT_SENT]),
        ([write("a.md", "long"), write("a.md", "short")], ["reject", "approve"], []),
        ([write("a.md"), write("b.md")], ["reject", "approve"], ["Not approved, so not run: Write a.md."]),
    ],
)
def test_only_doing_the_same_thing_later_lifts_a_caveat(api, model, webhook, steps, decisions, caveats):
    model.work(*steps, finish())
    assert run(api, *decisions, level="suggest")["goals"][0]["caveats"] == caveats


def test_a_failure_outside_and_a_skipped_unknown_outcome_are_caveats_too(api, model, webhook):
    model.work(SEND, write("a.md"), finish())
    webhook.status = 400
    assert run(api, "approve")["goals"][0]["caveats"] == ["Failed: Send to the webhook hook."]
    webhook.hangs_up = True
    assert run(api, "approve", "skip")["goals"][0]["caveats"] == [
        "Not known to have happened: Send to the webhook hook."
    ]


def test_a_change_that_came_after_finish_goal_is_a_caveat_and_a_read_is_not(api, model, webhook):
    model.work(finish("Sent the invoice.") + SEND + call("list_files") + call("no_such_tool"))
    assert (api.run()["goals"][0]["caveats"], webhook.received) == (["Not run: Send to the webhook hook."], [])
