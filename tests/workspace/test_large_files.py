import os
import random
import time
from functools import partial

import pygit2
import pytest

from missions.tools import documents
from missions.tools.plain_text import Unreadable
from missions.workspace import apart, diffs, patch
from missions.workspace import service as workspaces
from missions.workspace.models import Workspace as WorkspaceRow
from tests.support.model import call, finish, write
from tests.workspace.helpers import Workspace, git, put

ROWS = [f"{number},{random.Random(number).random()}\n" for number in range(20_000)]
TABLE = "".join(ROWS)


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def no_diff_here(monkeypatch):
    """A helper has a pygit2 of its own."""
    monkeypatch.setattr(pygit2, "Patch", None)


def rewritten(space, before, after):
    put(space.root, {"t.csv": before})
    space.agent_writes("a", {"t.csv": after})
    return space.history.diff(["a"]).files[0]


def test_a_helper_is_ended_at_its_limit_or_on_a_stop_and_another_takes_over(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for helpers")
    helpers = apart.Helpers()
    for seconds, cancelled in ((0, False), (600, True)):
        helper = helpers.run(partial(os.getpid), 60)
        assert helper != os.getpid()
        with pytest.raises(apart.GaveUp):
            helpers.run(partial(time.sleep, 600), seconds, lambda cancelled=cancelled: cancelled)
        with pytest.raises(ProcessLookupError):
            os.kill(helper, 0)
    assert helpers.run(partial(os.getenv, "OPENAI_API_KEY"), 60) is None
    with pytest.raises(ValueError, match="seven"):
        helpers.run(partial(int, "seven"), 60)
    with pytest.raises(apart.GaveUp):
        helpers.run(partial(bytearray, apart.MAX_MEMORY_BYTES), 60)


def test_a_document_is_not_parsed_in_this_process(monkeypatch):
    monkeypatch.setattr("missions.tools.documents.convert._office", lambda *_: pytest.fail("it was parsed here"))
    with pytest.raises(Unreadable, match="damaged"):
        documents.to_text("a.docx", b"PK\x03\x04 and no more")


@pytest.mark.parametrize("exact_up_to", [diffs.MAX_EXACT_BYTES, 0])
def test_scattered_edits_of_a_large_file_are_all_shown_and_counted(space, monkeypatch, no_diff_here, exact_up_to):
    monkeypatch.setattr(diffs, "MAX_EXACT_BYTES", exact_up_to)
    rows = ["first\n", *ROWS[:2500], *ROWS[2510:9000], "changed\n", *ROWS[9001:], "last\n"]
    shown = rewritten(space, TABLE, "".join(rows))
    assert (shown.added, shown.removed, shown.cut, shown.counted) == (3, 11, False, True)
    assert "@@ -8998,7 +8989,7 @@" in shown.patch
    put(space.root, {"t.csv": TABLE})
    git(space.root, "apply", stdin=shown.patch.encode())
    assert (space.root / "t.csv").read_text() == "".join(rows)


def test_of_a_huge_sorted_file_only_the_start_is_compared(space, monkeypatch, no_diff_here):
    monkeypatch.setattr(diffs, "MAX_EXACT_BYTES", 0)
    shown = rewritten(space, TABLE, "".join(sorted(ROWS)))
    assert (len(shown.patch), shown.cut, shown.counted) == (patch.MAX_FILE_DIFF_BYTES, True, False)
    space.agent_writes("b", {"new.csv": f"{TABLE}no line end"})
    (added,) = space.history.diff(["b"]).files
    assert (added.added, added.removed, added.cut, added.counted) == (len(ROWS) + 1, 0, True, True)


def test_a_patch_that_takes_too_long_to_shorten_still_applies(space):
    before, after = b"one\n\ntwo", b"two\none\n"
    put(space.root, {"t": before})
    git(space.root, "apply", stdin=b"--- a/t\n+++ b/t\n" + diffs._replacement(partial(diffs.given, before, after)))
    assert (space.root / "t").read_bytes() == after


def test_a_card_shows_an_edit_of_a_large_file(api, model, no_diff_here):
    model.work(call("edit_file", path="t.csv", old="needle", new="thread"), finish())
    api.run(level="suggest", files={"t.csv": f"{TABLE * 2}needle\n{TABLE}"})
    assert f" {ROWS[-1]}-needle\n+thread\n {ROWS[0]}" in api.card()["preview"]


def test_changes_are_shown_while_a_command_has_the_workspace(api, model):
    model.work(write("a.txt", "written\n"), finish())
    route = f"/missions/{api.run()['id']}"
    with api.scope(), workspaces.locked(WorkspaceRow.objects.get()):
        assert "+written" in api.get(f"{route}/diff")["files"][0]["patch"]
        assert b"+written" in api.request("GET", f"{route}/patch").content


def test_small_edits_of_a_large_file_take_little_history_and_each_can_be_undone(space):
    versions = [random.Random(1).randbytes(2**20)]
    put(space.root, {"log": versions[0]})
    for number in range(12):
        last = versions[-1]
        versions.append([last + b"appended", b"before" + last + b"after", last[:500_000] + last[500_009:]][number % 3])
        space.agent_writes(str(number), {"log": versions[-1]})
    assert sum(path.stat().st_size for path in space.git_dir.rglob("*") if path.is_file()) < 2 * 2**20

    space.history.forget(["0", "1", "2"], [])
    for number in reversed(range(3, 12)):
        assert space.history.undo([str(number)]).changed == ["log"]
        assert (space.root / "log").read_bytes() == versions[number]
