"""`fetch_url` with `save_to` is a fetch and a write."""

import pytest

from missions.tools.web import FetchUrl
from tests.pure.samples import picture
from tests.recovery.test_takeover import crash_in
from tests.support.crashes import take_over
from tests.support.model import call, finish
from tests.ticks.support import act

CSV = "Käse;4,50\r\n".encode("cp1252")


@pytest.fixture
def prices(web):
    return web.serve("/prices", CSV, "text/csv")


def download(url, path):
    return call("fetch_url", url=url, save_to=path)


def test_a_download_keeps_its_bytes_respects_the_rules_for_writing_and_can_be_undone(api, model, web, prices):
    logo = web.serve("/logo", picture(), "image/png")
    notice = web.serve("/get", '<meta http-equiv="refresh" content="5; url=/logo">Your download starts soon.')
    sign_in = web.serve("/lease", "<h1>Sign in</h1>")
    api.post("/rules", tool="write_file", kind="deny", target="private/")
    expected = [
        (download(prices, "./data/prices.csv"), f"Saved {prices} as data/prices.csv (11 bytes, text/csv)."),
        (download(notice, "logo.png"), f"Saved {logo} as logo.png"),
        (download(sign_in, "lease.docx"), "would have to be a Word document, but the address gave a web page"),
        (download(prices, "./Private/a.csv"), "A rule forbids write_file on private/"),
        (download(prices, "../a.csv"), "inside the workspace"),
        (download(prices, ".git/config"), "read-only"),
        (download(prices, "data"), "is a folder"),
    ]
    model.work(*(step for step, _ in expected), finish(status="failed"))
    mission = api.run(f"Get {prices} {notice} {sign_in}", {"lease.docx": b"mine"}, level="full_auto")
    for result, (_, part) in zip(model.asked("work")[-1].results, expected, strict=True):
        assert part in result
    assert web.asked == ["/prices", "/get", "/logo", "/lease"]
    files = [api.file(mission["id"], path) for path in ("data/prices.csv", "logo.png", "lease.docx")]
    assert files == [CSV, picture(), b"mine"]
    assert sorted(api.post(f"/missions/{mission['id']}/undo")["changed"]) == ["data/prices.csv", "logo.png"]


def test_a_rule_for_the_fetch_does_not_allow_the_write_and_the_card_shows_both(api, model, web, prices):
    api.post("/rules", tool="fetch_url", target=web.host)
    model.work(*(download(prices, path) for path in ("data/a.csv", "data/b.csv", "other/c.csv")), finish())
    mission = api.run(f"Get {prices}", {"data/a.csv": "old"}, level="suggest")
    card = api.card()
    assert (card["why_it_asks"], web.asked) == ("At the level Suggest, every change asks first.", [])
    assert card["preview"] == f"Fetches {prices}\nWrites data/a.csv, replacing its 3 bytes"
    api.upload(mission["id"], "data/a.csv", b"newer")
    api.decide(card, "approve")
    api.go_on(mission)
    assert (api.card()["preview"][-7:], web.asked) == ("5 bytes", [])
    api.decide(api.card(), "always")
    api.go_on(mission)
    assert (api.card()["title"], len(web.asked)) == (f"Download other/c.csv from {prices}", 2)
    api.post("/rules", tool="write_file", target="other/")
    assert (api.go_on(mission)["reason"], api.file(mission["id"], "other/c.csv")) == ("completed", CSV)
    uses = {rule["target"]: rule["uses"] for rule in api.all("/rules") if not rule["mission_id"]}
    assert (uses["other/"], uses[web.host]) == (1, 2)


@pytest.mark.parametrize("after", [False, True])
def test_a_download_that_a_crash_cut_is_made_once_and_taints_the_workspace(api, model, web, prices, monkeypatch, after):
    model.work(download(prices, "a.csv"), finish())
    mission_id = api.launch(f"Get {prices}", level="full_auto", enabled=False, workspace="shared")
    crash_in(monkeypatch, FetchUrl, after=after)
    assert [workspace["tainted_by"] for workspace in api.all("/workspaces")] == [prices]
    take_over()
    (result,) = model.requests[-1].results
    assert ("confirmed after a restart" in result, web.asked) == (after, ["/prices"])
    assert (api.file(mission_id, "a.csv"), api.mission(mission_id)["tainted_by"]) == (CSV, prices)
    assert api.post(f"/missions/{mission_id}/undo")["changed"] == ["a.csv"]


def test_a_download_through_the_api_taints_the_mission_that_gets_the_file(api, model, prices):
    model.work(call("ask_human", question="Which file?"))
    mission = api.run(level="full_auto")
    api.post("/rules", tool="fetch_url", target=prices)
    act(api, "fetch_url", on=mission["id"], url=prices, save_to="a.csv")
    assert (api.go_on(mission)["tainted_by"], api.file(mission["id"], "a.csv")) == (prices, CSV)
