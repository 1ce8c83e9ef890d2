import json
import random
from pathlib import Path

import pytest

from missions.loop.agent.doom import Exchange, detect, fingerprint, same_goals, window
from tests.pure.doom_traces import Trace, development, held_out, read, say, wait, write


@pytest.mark.parametrize("trace", development.LOOPS, ids=lambda trace: trace.name)
def test_a_loop_is_caught_once_the_useful_work_is_over(trace):
    exchanges, loop = trace.alarm()
    assert loop is not None
    assert exchanges > trace.useful
    assert len(loop.evidence) >= 3


@pytest.mark.parametrize("trace", development.HEALTHY, ids=lambda trace: trace.name)
def test_honest_work_raises_no_alarm(trace):
    assert trace.alarm() == (None, None)


def test_the_docs_state_the_held_out_errors_as_they_are():
    missed = sum(trace.alarm()[1] is None for trace in held_out.LOOPS)
    false_alarms = sum(trace.alarm()[1] is not None for trace in held_out.HEALTHY)
    row = f"| Held out | {missed} of {len(held_out.LOOPS)} | {false_alarms} of {len(held_out.HEALTHY)} |"
    assert row in (Path(__file__).parents[2] / "docs/doom-loops.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("threshold", [2, 3, 6])
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_a_cycle_is_noticed_exactly_when_it_reaches_the_threshold(length, threshold):
    trail = [fingerprint(write(f"{n}.md", "text")) for n in range(50)]
    trail += [fingerprint(read(f"{n}.py", f"x = {n}")) for n in range(length)] * threshold
    assert not any(detect(trail[:end], threshold) for end in range(len(trail)))
    assert detect(trail, threshold).kind == ("repeat" if length == 1 else "cycle")


def test_the_evidence_shows_each_call_and_its_result():
    exchanges, loop = Trace("", [read(name, f"No file {name}", failed=True) for name in "xyz"]).alarm()
    assert (exchanges, loop.kind, loop.summary) == (3, "same_error", "read_file failed 3 times with the same error.")
    assert loop.evidence == [f"read_file(path='{name}') → No file {name}" for name in "xyz"]


def test_waiting_does_not_excuse_writing_the_same_thing_again():
    assert Trace("", [write("a.md", "text"), wait()] * 3).alarm()[1].kind == "cycle"


def test_only_the_window_matters():
    dice = random.Random(2)
    choices = [
        fingerprint(exchange)
        for exchange in (say("Hm."), wait(), read("a", "1"), read("b", "no", True), write("c", ""))
    ]
    for _ in range(300):
        trail = dice.choices(choices, k=60)
        assert detect(trail) == detect(trail[-window(3) :])


def test_a_print_stays_small_and_storable_whatever_the_move():
    text = "\0\ud800 " + " ".join(f"word{n}" for n in range(20_000))
    stored = json.dumps(
        fingerprint(Exchange("mail__send", {"body": text, "n": [None]}, text, True)), ensure_ascii=False
    )
    assert len(stored.encode()) < 1000


@pytest.mark.parametrize(
    "plans",
    [
        [["Write the report"]] * 3,
        [["Write the report"], ["Draft a report"], ["Try writing the report again"]],
        [["Fix the failing tests", "Update the docs"], ["Revise docs", "Repair broken tests"], ["Fix test failures"]],
        [["Research prices"], ["Write the report"]] * 3,
        [["撰写报告"]] * 3,
    ],
)
def test_the_same_goals_are_noticed_at_the_third_offer(plans):
    assert not any(same_goals(plans[n], plans[:n]) for n in range(len(plans) - 1))
    assert len(same_goals(plans[-1], plans[:-1]).evidence) == 3


@pytest.mark.parametrize(
    "plans",
    [
        [[f"Write chapter {n}"] for n in range(1, 9)],
        [[f"Write the long closing appendix {letter} of the user manual"] for letter in "ABCD"],
        [[f"Translate the whole user manual into {language}"] for language in ("French", "German", "Polish")],
        [["Run the tests", f"Fix the {part}"] for part in ("parser", "lexer", "printer")],
        [["Run the tests"], ["Fix the parser"], ["Run the tests"], ["Fix the lexer"], ["Run the tests"]],
        [["Research prices"], ["Summarise prices"], ["Check prices"]],
        [[], [], []],
    ],
)
def test_goals_that_move_on_raise_no_alarm(plans):
    assert not any(same_goals(plans[n], plans[:n]) for n in range(len(plans)))
