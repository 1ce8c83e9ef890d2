import tempfile
from contextlib import nullcontext
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.workspace.helpers import Workspace, put, state

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
SLOTS = {"agent": (0, 2), "person": (1, 3)}


def render(values):
    return "".join(f"slot {slot}: {value}\n{slot}a\n{slot}b\n{slot}c\n" for slot, value in enumerate(values))


@seeded
@given(
    st.lists(
        st.tuples(st.sampled_from(["agent", "person"]), st.sampled_from(["a", "d/b"]), st.integers(0, 1)), max_size=8
    )
)
def test_edits_to_separate_lines_undo_to_exactly_the_persons_work(edits):
    with tempfile.TemporaryDirectory() as base:
        space = Workspace(Path(base))
        everyone, person_alone = ({name: ["start"] * 4 for name in ("a", "d/b")} for _ in range(2))
        put(space.root, {name: render(values) for name, values in everyone.items()})
        ids = [str(step) for step in range(len(edits))]
        for step, (who, name, choice) in zip(ids, edits, strict=True):
            everyone[name][SLOTS[who][choice]] = step
            if who == "person":
                person_alone[name][SLOTS[who][choice]] = step
            with space.action(step, [name] if choice else None) if who == "agent" else nullcontext():
                put(space.root, {name: render(everyone[name])})

        for move, expected in [(space.history.undo, person_alone), (space.history.redo, everyone)]:
            assert move(ids).conflicts == []
            assert {name: (space.root / name).read_text() for name in expected} == {
                name: render(values) for name, values in expected.items()
            }


texts = st.lists(st.sampled_from([b"x\n", b"y\n", b"\xe9\r\n", b"z"]), max_size=7).map(b"".join)


@seeded
@given(st.lists(st.tuples(st.booleans(), st.sampled_from(["a", "d/b"]), st.none() | texts), max_size=7))
@example([(False, "a", b"x\n"), (True, "a", b"x\ny\n"), (False, "a", b"y\n")])
def test_any_edits_come_back_exactly_and_conflicts_are_untouched(edits):
    with tempfile.TemporaryDirectory() as base:
        space = Workspace(Path(base))
        ids = [str(step) for step in range(len(edits))]
        for step, (by_agent, name, content) in zip(ids, edits, strict=True):
            with space.action(step) if by_agent else nullcontext():
                if content is None:
                    (space.root / name).unlink(missing_ok=True)
                else:
                    put(space.root, {name: content})
        before = state(space.root)

        outcome = space.history.undo(ids)
        after = state(space.root)
        assert {name for name in before.keys() | after if before.get(name) != after.get(name)} == set(outcome.changed)
        assert not set(outcome.changed) & set(outcome.conflicts)
        assert set(outcome.changed) <= {name for by_agent, name, _ in edits if by_agent}
        assert space.history.undo(ids).changed == []

        assert space.history.redo(ids).conflicts == []
        assert state(space.root) == before
