from hypothesis import given
from hypothesis import strategies as st

from missions.loop.agent.doom import Exchange, fingerprint

PROSE = st.integers(0, 60).map(lambda words: "plain " * words)
SAME_BUT_FOR_NOISE = [
    ("took 12 ms", "took 950 ms"),
    ("2027-01-02T03:04:05Z", "2027-01-02T03:09:59Z"),
    ("request id: abcdefghijklmnopqr1", "request id: zyxwvutsrqponmlkji2"),
    ("/tmp/abcdefgh/out", "/tmp/ijklmnop/out"),
    ("req_abcdefgh", "req_ijklmnop"),
]


def gist(text):
    return fingerprint(Exchange("run_command", {}, text))["gist"]


@given(st.lists(st.tuples(PROSE, st.sampled_from(SAME_BUT_FOR_NOISE)), min_size=1, max_size=4), PROSE)
def test_noise_is_ignored_and_progress_is_not_wherever_they_stand_in_prose(stretches, ending):
    one, other = ("".join(f"{prose}{pair[side]} " for prose, pair in stretches) + ending for side in (0, 1))
    assert gist(one) == gist(other)
    assert gist(f"{one} 5 s left") != gist(f"{other} 4 s left")
    assert gist(f"so {one}") != gist(f"no {other}")
