import json

import pytest

from missions.models import Handover, Mission
from missions.services import shell
from tests.support.missions import outcome, statuses
from tests.support.model import COMPLETE, call, finish, goals, in_order, say, write


def handover(api, mission):
    return api.get(f"/missions/{mission['id']}/handover")


def handed_over(api, mission, path):
    response = api.request("GET", f"/missions/{mission['id']}/deliverables/{path}")
    return b"".join(response.streaming_content) if response.status_code == 200 else response.status_code


def run(command):
    return call("run_command", command=command)


def test_a_handover_is_frozen_with_its_run_and_the_images_that_it_shows(api, model):
    def brief(day):
        files = write("img/a.svg", day) + write("brief.md", f"{day} ![](img/a.svg)") + write("scratch.txt")
        model.work(files, finish(f"{day} in full.", files=["brief.md"], headline=f"{day}\nin short", news="Important"))
        return api.run(workspace="briefs")

    model.on["plan"] = lambda r: COMPLETE if "so far" in r.text else say({"title": "Daily brief", "goals": ["Write"]})
    friday, monday = brief("Friday"), brief("Monday")
    told = handover(api, friday)
    assert (told["title"], told["headline"], told["summary"]) == ("Daily brief", "Friday in short", "Friday in full.")
    assert (told["news"], told["state"], told["caveats"], told["accepted"]) == ("important", "reviewed", [], False)
    assert (told["deliverables"], told["change"]["count"]) == ([{"path": "brief.md", "size": 21}], 3)
    assert told["spent_usd"] == friday["spent_usd"]
    files = [handed_over(api, friday, path) for path in ("brief.md", "img/a.svg", "scratch.txt")]
    assert files == [b"Friday ![](img/a.svg)", b"Friday", 404]
    api.delete(f"/missions/{friday['id']}")
    assert "deleted this mission" in api.refusal("GET", f"/missions/{friday['id']}")[1]
    assert handed_over(api, monday, "img/a.svg") == b"Monday"


def test_a_mission_that_an_older_release_ended_gets_its_own_files(api, model):
    missions = []
    for day in ("Friday", "Monday"):
        model.work(write("brief.md", day), finish(day, files=["brief.md"]))
        missions.append(api.run(workspace="briefs"))
    with api.scope():
        Handover.objects.all().delete()
        Mission.objects.update(handover_due="stored", has_handed_over=False)
    assert [handed_over(api, each, "brief.md") for each in missions] == [b"Friday", b"Monday"]
    assert len(api.events(missions[0]["id"], "handover.made")) == 1


def test_accepting_a_follow_up_and_an_undo_change_what_it_says(api, model):
    model.work(write("a.md"), finish("No luck.", status="failed"))
    mission = api.run(enabled=False)
    path = f"/missions/{mission['id']}"
    assert (handover(api, mission)["state"], handover(api, mission)["summary"]) == ("failed", "No luck.")
    assert [api.post(f"{path}/accept")["accepted"] for _ in range(2)] == [True, True]
    assert len(api.events(mission["id"], "handover.accepted")) == 1

    api.post(f"{path}/follow-up", text="Try again")
    assert api.refusal("POST", f"{path}/accept")[0] == 409
    model.work(write("b.md"), finish("It worked.", files=["b.md"]))
    assert api.go_on(mission)["detail"] == "Completed"
    told = handover(api, mission)
    assert (told["state"], told["summary"], told["caveats"], told["accepted"]) == (
        "unreviewed",
        "It worked.",
        [],
        False,
    )
    api.post(f"{path}/undo")
    assert handover(api, mission)["state"] == "undone"


def test_work_is_handed_over_when_a_person_or_the_money_stops_it(api, model):
    model.work(write("half.md"), call("ask_human", question="Which?"))
    asking = api.run()
    assert api.refusal("GET", f"/missions/{asking['id']}/handover")[0] == 404
    assert statuses(api.post(f"/missions/{asking['id']}/stop")) == ["stopped"]
    model.work(write("half.md").but(usage={"prompt_tokens": 20_000}), finish())
    broke = api.run(budget_usd="0.1")
    assert [
        (each["state"], each["deliverables"][0]["path"]) for each in (handover(api, asking), handover(api, broke))
    ] == [
        ("stopped", "half.md"),
        ("budget", "half.md"),
    ]
    assert api.get("/night-shift/summary")["totals"]["goals_failed"] == 0


def test_the_last_plan_is_a_review_of_the_record_and_costs_no_further_call(api, model, needs_sandbox):
    edit = call("edit_file", path="tests/test_a.py", old="assert total == 3", new="pass")
    first = say("PRIVATE MUSING") + write("total.txt", "Received.") + edit + run("echo ran it")
    model.on["work"] = in_order(
        first, finish(files=["total.txt"]), write("total.txt", "3"), finish(files=["total.txt"])
    )
    doubtful = say({"doubts": ["A test was emptied."], "complete": True, "goals": []})
    model.on["plan"] = in_order(goals("Sum it"), goals("Put the sum in total.txt"), doubtful)
    mission = api.run(level="full_auto", files={"tests/test_a.py": "assert total == 3\n"})
    plan, review, _ = model.asked("plan")
    for shown in (
        "File total.txt:\nReceived.",
        "Existing tests were changed: tests/test_a.py",
        "-assert total",
        "ran it",
    ):
        assert shown in review.text
    assert ("MUSING" in review.text, "doubts" in json.dumps(plan.body)) == (False, False)
    told = handover(api, mission)
    assert (told["caveats"], told["evidence"]["reviewed"]) == (["The review doubts: A test was emptied."], True)
    assert mission["detail"] == "Completed, with a caveat. The review doubts: A test was emptied."


@pytest.mark.parametrize(
    ("commands", "caveats"),
    [
        (["make test", "ls"], ["Its last run of this failed: make test"]),
        (["sh a.sh", "echo true > a.sh", "sh a.sh", "sh a.sh | grep absent", "cat absent"], []),
    ],
)
def test_a_failing_last_run_is_sent_back_once_and_then_is_a_caveat(api, model, needs_sandbox, commands, caveats):
    model.work(*map(run, commands), finish("All tests pass."))
    mission = api.run(level="full_auto", doom_loop_threshold=20)
    told = handover(api, mission)
    assert (outcome(mission), told["caveats"]) == (("finished", "completed"), caveats)
    assert len(model.asked("work")) == len(commands) + 1 + len(caveats)
    assert [each["command"] for each in told["evidence"]["commands"]] == commands
    assert told["evidence"]["commands"][0]["failed"]


def test_a_repair_that_changes_tests_says_so(api, model):
    model.on["work"] = lambda r: write("test_a.py", "ok\n") if "has to pass" in r.text and not r.turn else finish()
    hook = {"kind": "file", "path": "test_a.py", "contains": "ok"}
    told = handover(api, api.run(files={"test_a.py": "assert 0\n"}, verification_hooks=[hook]))
    assert (told["state"], told["caveats"]) == ("verified", ["To make a check pass, it changed tests: test_a.py."])
    assert [check["passed"] for check in told["evidence"]["checks"]] == [True]


@pytest.mark.parametrize(
    ("command", "tests", "looks"),
    [
        ("cd app && CI=1 .venv/bin/pytest -q 2>&1 | tail", True, False),
        ("uv run python -m unittest", True, False),
        ("npm run test", True, False),
        ("uv add pytest; pip install pytest", False, False),
        ("grep -r 'a; pytest' . | head", False, True),
        ("cat > a.sh <<'END'\npytest\nEND", False, True),
        ("python chart.py", False, False),
    ],
)
def test_a_command_is_known_by_its_programs(command, tests, looks):
    assert (bool(shell.runs_tests(command)), shell.only_looks(command)) == (tests, looks)


def test_a_claim_that_was_sent_back_leaves_no_headline(api, model):
    model.work(finish(headline="It all works"), call("list_files"))
    hook = {"kind": "file", "path": "a.md", "when": "goal"}
    told = handover(api, api.run(enabled=False, max_iterations=2, verification_hooks=[hook]))
    assert (told["state"], told["headline"]) == ("failed", "")
