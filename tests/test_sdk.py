import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from autonomy_site.sdk import (
    AutonomyConfig,
    GoalProposer,
    Journal,
    LLMGoalProposer,
    Refused,
    TemplateGoalProposer,
    run_autonomous,
    run_autonomous_mission,
)
from tests.support.missions import outcome
from tests.support.model import finish, write

ROOT = Path(__file__).parents[1]


def test_the_docs_examples_run_as_a_plain_script(site, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    (tmp_path / "script.py").write_text("\n".join(examples))
    environment = site.environment | {"PYTHONPATH": str(ROOT)}
    ran = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr, ran.stdout.count("a worksheet from a template")) == (0, "", 3)
    assert json.loads((tmp_path / "journal.json").read_text())[0] == {
        "goal": "Outline: tidy the backlog",
        "result": "Handled Outline: tidy the backlog",
    }


def test_a_mission_from_python_shows_in_the_api_and_can_be_undone_and_redone(api, model):
    model.work(write("a.md", "hello\n"), finish("Wrote it"))
    report = run_autonomous_mission(
        "Write", tenant="acme", config=AutonomyConfig(max_steps=9, budget_usd=1), max_steps=2
    )
    shown = api.mission(report.id)
    assert (shown["max_steps"], shown["budget_usd"], report.spent_usd) == (2, "1.00", model.bill)
    assert ([(e.goal, e.result, e.status) for e in report.entries]) == [("Do the work", "Wrote it", "done")]
    assert "+hello" in report.diff()
    assert (report.undo().changed, report.redo().changed) == (["a.md"], ["a.md"])


def test_a_folder_of_ones_own_is_changed_unasked_only_at_a_level_that_was_given(api, model, tmp_path):
    model.work(write("a.md", "hello\n"), finish("Wrote it"))
    for options in ({}, {"config": AutonomyConfig(max_steps=2)}):
        assert run_autonomous_mission("Write", tenant="acme", folder=tmp_path, **options).status == "waiting"
    assert not (tmp_path / "a.md").exists()
    assert run_autonomous_mission("Write", tenant="acme", folder=tmp_path, level="auto_edit").reason == "completed"
    assert (tmp_path / "a.md").read_text() == "hello\n"


def test_an_executor_is_answered_capped_and_needs_no_model(offline_api, tmp_path):
    journal = Journal(tmp_path / "journal.json")
    for _ in range(2):
        report = run_autonomous(
            "Tidy", str.upper, TemplateGoalProposer(), Journal(journal.path), max_steps=2, tenant="acme"
        )
    assert (report.reason, [entry.status for entry in report.entries]) == ("max_steps", ["answered"] * 2)
    assert [entry.result for entry in Journal(journal.path).entries] == ["OUTLINE: TIDY", "CARRY OUT: TIDY"] * 2
    assert not offline_api.mission(report.id)["offline"]


def test_a_file_that_is_no_journal_is_not_overwritten(tmp_path):
    (tmp_path / "data.json").write_text('{"precious": 1}')
    with pytest.raises(Refused, match="not a journal"):
        Journal(tmp_path / "data.json")


def test_errors_in_callables_become_failures_that_name_them(offline_api):
    class Broken:
        def propose(self, mission, history):
            return "not a list"

    raised = run_autonomous("Go", lambda goal: 1 / 0, TemplateGoalProposer(["{mission}"]), tenant="acme")
    assert (raised.reason, "ZeroDivisionError" in raised.entries[0].result) == ("failed", True)
    assert "must return a list" in run_autonomous("Go", str, Broken(), tenant="acme").detail
    with pytest.raises(Refused, match="max_stesp"):
        run_autonomous("Go", max_stesp=1)
    with pytest.raises(Refused, match="user who does not exist"):
        run_autonomous("Go", folder="~no-such-user/notes", tenant="acme")


def test_a_callable_hook_sends_its_output_to_a_repair_goal(offline_api):
    asked = []

    def enough(workspace):
        return workspace.is_dir() and len(asked) > 1, "One more is needed"

    report = run_autonomous("Go", asked.append, enabled=False, verification_hooks=[enough], tenant="acme")
    assert (report.reason, "One more is needed" in asked[1], report.entries[1].verified) == ("completed", True, True)


def test_a_proposer_that_builds_on_the_model_is_paid_for_by_the_mission(api, model):
    class Shouting:
        def propose(self, mission, history):
            return [title.upper() for title in LLMGoalProposer().propose(mission, history)]

    assert all(isinstance(each, GoalProposer) for each in (Shouting(), LLMGoalProposer(), TemplateGoalProposer()))
    report = run_autonomous("Go", str, Shouting(), tenant="acme")
    assert (report.entries[0].goal, report.spent_usd) == ("DO THE WORK", model.bill)
    assert run_autonomous("Go", str, Shouting(), tenant="acme", budget_usd=0).reason == "budget"


def test_another_worker_pauses_a_mission_whose_callables_it_lacks(api, model):
    model.work(write("a.md"), finish())
    report = run_autonomous("Go", proposer=TemplateGoalProposer(["One"]), level="suggest", tenant="acme")
    assert report.status == "waiting"
    api.decide(api.card(), "approve")
    assert outcome(api.go_on(report.id)) == ("paused", "brain_error")
    assert report.resume().reason == "completed"


@pytest.mark.parametrize("verb", ["stop", "pause"])
@pytest.mark.parametrize("during", ["executor", "last proposal", "first hook"])
def test_no_callable_is_called_after_a_stop_or_a_pause(offline_api, verb, during):
    called = []

    def note(name):
        called.append(name)
        if name == during:
            offline_api.post(f"/missions/{offline_api.get('/missions')['items'][0]['id']}/{verb}")
        return True

    class Proposer:
        def propose(self, mission, history):
            note("last proposal" if history else "first proposal")
            return [] if history else ["One"]

    hooks = [lambda: note("first hook"), lambda: note("second hook")]
    report = run_autonomous("Go", lambda goal: note("executor"), Proposer(), verification_hooks=hooks, tenant="acme")
    assert (called[-1], report.reason) == (during, {"stop": "stopped", "pause": "person"}[verb])
