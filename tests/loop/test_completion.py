import pytest

from missions.loop.agent.completion import promised
from tests.support.missions import outcome, statuses
from tests.support.model import COMPLETE, call, finish, goals, in_order, say, write

HAS_REPORT = {"kind": "file", "path": "report.md", "contains": "Total"}
NOT_DONE = ["I cannot get this done", "The tests have not completed successfully", "Step 1 is done, 4 remain"]


@pytest.mark.parametrize("words", NOT_DONE)
def test_words_alone_never_make_a_goal_done(api, model, words):
    model.on["work"] = say(words)
    caller = api.run(mode="caller")
    assert [(g["status"], g["verified"], g["result"]) for g in caller["goals"]] == [("answered", False, words)]
    assert statuses(api.run(level="full_auto", max_iterations=2)) == ["failed"]


@pytest.mark.parametrize(
    ("reply", "completes"),
    [
        ("All tests pass.\n<promise>SHIPPED</promise>", True),
        ("Finished. <promise> SHIPPED </promise>", True),
        ("<promise>SHIPPED</promise>", True),
        ("<promise>SHIPPED</promise> is what I will say later.", False),
        ("When the tests pass I will write <promise>SHIPPED</promise>", False),
        ("I can't yet say <promise>SHIPPED</promise>", False),
        ("The tag is `<promise>SHIPPED</promise>`", False),
        ("You asked for:\n> <promise>SHIPPED</promise>", False),
        ("```\n<promise>SHIPPED</promise>", False),
        ("<promise>NOT SHIPPED</promise>", False),
    ],
)
def test_only_a_promise_that_is_made_counts(reply, completes):
    assert (promised(reply, "SHIPPED") is not None) == completes


def test_iterative_passes_go_on_until_the_promise(api, model):
    model.work(say("Half way."), write("a.md"), say("Ready. <promise>SHIPPED</promise>"))
    mission = api.run(mode="iterative", completion_promise="SHIPPED")
    assert [(goal["status"], goal["result"]) for goal in mission["goals"]] == [("done", "Ready.")]


def test_clear_context_starts_each_pass_from_the_goal_the_workspace_and_the_last_failed_check(api, model):
    model.on["work"] = in_order(write("draft.md"), say("Pass one."), finish(), write("report.md", "Total"), finish())
    mission = api.run(mode="iterative", clear_context=True, verification_hooks=[HAS_REPORT | {"when": "goal"}])
    _, _, second_pass, third_pass, _ = model.asked("work")
    assert [len(request.messages) for request in (second_pass, third_pass)] == [2, 2]
    assert ("draft.md" in second_pass.text, "Pass one" in second_pass.text) == (True, False)
    assert "report.md does not exist" in third_pass.text
    assert mission["goals"][0]["verified"]


@pytest.mark.parametrize(
    "lie",
    [
        [write("/etc/report.md"), finish("The report is written.")],
        [finish("Done.", files=["report.md"])],
        [write("a.md"), finish(files=["old.pdf"])],
        [call("edit_file", path="old.md", old="absent", new="x"), write("other.md"), finish(files=["old.md"])],
    ],
)
def test_a_claim_that_the_record_contradicts_is_sent_back_once_and_then_fails(api, model, lie):
    model.work(*lie)
    mission = api.run(files={"old.md": "text", "old.pdf": "# Only Markdown"})
    assert (statuses(mission), outcome(mission)) == (["failed"], ("finished", "failed"))
    assert len(model.asked("work")) == len(lie) + 1
    assert "The goal is not done" in model.asked("work")[-1].last


@pytest.mark.parametrize(
    "truth",
    [
        [write("/tmp/report.md"), write("report.md"), finish("Wrote report.md", files=["report.md"])],
        [finish(files=["report.md"]), write("report.md"), finish(files=["report.md"])],
        [write("docs/report.md"), finish("I created report.md in the docs folder.")],
        [finish("I have not written report.md, as nothing needed saying. See https://example.com/a.html.")],
        [write("gen.py"), finish("I created a script that generates output.csv when run", files=["gen.py"])],
        [write("a.md"), call("edit_file", path="a.md", old="absent", new="x"), finish(files=["a.md"])],
        [call("delete_file", path="old.md"), finish("Removed old.md.")],
        [call("read_file", path="absent.md"), finish("There is no such file.")],
    ],
)
def test_a_claim_that_the_record_bears_out_is_done(api, model, truth):
    model.work(*truth)
    assert statuses(api.run(files={"old.md": "text"})) == ["done"]


def test_a_call_printed_as_text_is_not_work_and_is_asked_for_again(api, model):
    printed = say('{"name": "write_file", "arguments": {"path": "a.md", "content": "x"}}')
    model.work(printed, write("b.md"), finish())
    mission = api.run(mode="caller")
    assert (statuses(mission), api.file(mission["id"], "a.md")) == (["done"], None)


@pytest.mark.parametrize("ending", [finish(), say("It is finished.")])
def test_a_goal_hook_holds_whichever_way_the_goal_ends(api, model, ending):
    model.work(write("report.md", "Draft"), ending, write("report.md", "Total: 3"), ending)
    mission = api.run(mode="caller", verification_hooks=[HAS_REPORT | {"when": "goal"}])
    sent_back = model.asked("work")[2].last
    assert "does not hold “Total”" in sent_back and "Do the work" in sent_back
    assert mission["goals"][0]["verified"]
    assert "does not hold" in api.events(mission["id"], "check.failed")[0]["data"]["output"]


def test_a_failed_mission_hook_adds_a_repair_goal_which_costs_a_step(api, model, needs_sandbox):
    model.on["work"] = lambda r: write("ok.txt") if "has to pass" in r.text and not r.turn else finish()
    hook = {"kind": "command", "command": "cat ok.txt"}
    mission = api.run(verification_hooks=[hook])
    assert (outcome(mission), mission["steps"], mission["verified"]) == (("finished", "completed"), 2, True)
    assert [goal["verified"] for goal in mission["goals"]] == [False, True]
    assert "No such file" in model.asked("work")[-1].text

    capped = api.run(verification_hooks=[hook], max_steps=1)
    assert (outcome(capped), capped["verified"], statuses(capped)) == (
        ("finished", "max_steps"),
        False,
        ["done", "queued"],
    )
    api.patch(f"/missions/{capped['id']}", max_steps=2)
    assert api.go_on(capped)["verified"]


def test_a_repair_is_plainly_done_only_if_its_check_then_passes(api, model):
    model.on["work"] = in_order(finish(), finish(), write("report.md", "Total"), finish(), write("b.md"), finish())
    mission = api.run(verification_hooks=[HAS_REPORT, {"kind": "file", "path": "b.md"}], max_steps=2)
    fell_short = ["Did not pass afterwards: report.md holds “Total”."]
    assert [goal["caveats"] for goal in mission["goals"]] == [[], fell_short, []]
    assert api.get("/night-shift/summary")["title"].startswith("1 goal done, 1 done with a caveat;")

    api.patch(f"/missions/{mission['id']}", max_steps=4)
    mission = api.go_on(mission)
    ends = [(goal["caveats"], goal["verified"]) for goal in mission["goals"]]
    assert ends == [([], False), (fell_short, False), ([], False), ([], True)]
    assert (mission["detail"], mission["steps"], mission["verified"]) == ("Completed", 4, True)
    runs = [len(api.events(mission["id"], kind)) for kind in ("check.failed", "check.passed")]
    assert runs == [3, 3], "no check ran twice on the same work"


def test_checks_that_fail_differently_each_time_are_progress(api, model, needs_sandbox):
    model.on["work"] = lambda r: finish() if r.turn else write(f"part{len(model.requests)}.txt")
    hook = {"kind": "command", "command": "n=$(ls | wc -l); echo $((7 - n)) parts missing; [ $n = 7 ]"}
    mission = api.run(verification_hooks=[hook], max_steps=25)
    assert (outcome(mission), mission["steps"]) == (("finished", "completed"), 7)


def test_a_check_that_keeps_failing_alike_ends_with_a_person(api, model):
    model.on["plan"] = lambda r: (
        goals("Another way") if "Plan another way" in r.text or "so far" not in r.text else COMPLETE
    )
    mission = api.run(verification_hooks=[HAS_REPORT], max_steps=25)
    rungs = [event["data"]["rung"] for event in api.events(mission["id"], "mission.escalated")]
    assert (outcome(mission), rungs) == (("paused", "doom_loop"), ["nudge", "new_plan", "person"])
    assert "report.md does not exist" in api.card()["preview"]


def test_a_rubric_is_a_metered_judgement_in_a_fresh_context(api, model):
    model.work(
        say("PRIVATE MUSING") + write("poem.md", "Rain falls"), finish(), write("poem.md", "Rain, plain"), finish()
    )
    model.on["rubric"] = in_order(say("Hmm."), say({"passed": False, "reason": "No rhyme"}), say({"passed": True}))
    mission = api.run(verification_hooks=[{"kind": "Rubric", "criteria": "It rhymes", "when": "goal"}])
    judged = model.asked("rubric")[0]
    assert ("Rain falls" in judged.text, "It rhymes" in judged.text, "MUSING" in judged.text) == (True, True, False)
    assert "No rhyme" in model.asked("work")[2].last
    assert (mission["goals"][0]["verified"], float(mission["spent_usd"])) == (True, float(model.bill))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"verification_hooks": [{"kind": "command", "command": "pytset -q"}]}, "no program named pytset"),
        ({"verification_hooks": [{"kind": "command", "command": "true"}], "sandbox": False}, "switched off"),
        ({"verification_hooks": [{"kind": "file", "path": "../x"}]}, "'..'"),
        ({"verification_hooks": [{"kind": "rubric", "criteria": "Good"}], "offline": True}, "real model"),
    ],
)
def test_a_hook_that_could_never_pass_is_refused_at_launch(api, needs_sandbox, given, cause):
    status, detail = api.refusal("POST", "/missions", text="Go", **given)
    assert (status, cause in detail, api.get("/missions")["items"]) == (422, True, [])
