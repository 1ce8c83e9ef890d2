"""What only a browser can show."""

import re
import threading
from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from journal import live
from missions.models import Action, Mission
from tests.pages import scenes
from tests.pages.inbox import opened, press
from tests.support.browser import PHONE
from tests.support.loopback import eventually
from tests.support.missions import run_due
from tests.support.model import finish, say

HIDE_TAB = """hidden => {
    Object.defineProperty(document, 'hidden', {value: hidden, configurable: true});
    document.dispatchEvent(new Event('visibilitychange'));
}"""
CUT_OFF = """() => {
    window.RealSocket = WebSocket;
    WebSocket = function () { return new RealSocket(`ws://${location.host}/nowhere/`) };
}"""


def test_twenty_cards_of_three_missions_take_one_key_each_on_a_phone(api, model, visit):
    for name, count in (("a", 7), ("b", 7), ("c", 6)):
        scenes.asking_to_write(api, model, f"Mission {name}", [f"{name}{n}.md" for n in range(count)])
    cards = sorted(api.cards(), key=lambda card: (card["mission_id"], card["id"]))
    page = visit("/inbox/", "operator", viewport=PHONE)
    expect(page).to_have_title("(20) Inbox · Autonomy")
    page.evaluate("window.neverReloaded = true")
    for place, card in enumerate(cards):
        if place:
            opened(page, card)
        expect(page.locator("#card-title")).to_be_in_viewport()
        press(page, "r" if place % 4 == 3 else "a")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    expect(page).to_have_title("Inbox · Autonomy")
    assert page.evaluate("window.neverReloaded")
    with api.scope():
        statuses = [Action.objects.get(pk=card["action_id"]).status for card in cards]
    assert statuses == ["approved", "approved", "approved", "rejected"] * 5


def test_the_inbox_moves_edits_selects_and_explains_by_keyboard(api, model, visit):
    page = visit("/inbox/")
    mission = scenes.asking_to_write(api, model, paths=["a.md", "b.md", "c.md", "d.md"])
    a, b, c, d = sorted(api.cards(), key=lambda card: card["id"])
    opened(page, a)  # the empty inbox opens what arrives
    expect(page.locator(".entry")).to_have_count(4)
    expect(page.locator("#will-run")).not_to_contain_text("The owner asked")
    expect(page.locator("#agent-says")).to_contain_text("The owner asked")

    for key, card in (("j", b), ("k", a)):
        press(page, key)
        opened(page, card)
    press(page, "e")
    page.keyboard.press("Control+a")
    page.keyboard.type("jar.md")  # each of these letters is a shortcut
    page.keyboard.press("Enter")
    opened(page, b)

    api.decide(b, "reject")
    expect(page.locator("#card-gone")).to_be_visible()
    press(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done: this was already rejected")

    for card in (c, d):
        press(page, "j")
        opened(page, card)
        press(page, "x")
    page.locator(".entry :checked").first.press("Enter")  # decides nothing
    press(page, "a")
    expect(page.get_by_text("Approved 2 of 2.")).to_be_visible()
    run_due()
    assert [file["path"] for file in api.all(f"/missions/{mission['id']}/files")] == ["c.md", "d.md", "jar.md"]


def test_launching_and_deciding_need_no_javascript(api, model, visit):
    scenes.asking_to_write(api, model)
    page = visit("/inbox/", java_script_enabled=False)
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    page.goto("/launch/")
    page.get_by_label("What should get done?").fill("Plain")
    page.get_by_text("More checks").click()
    for kind in ("A rubric", "A file"):
        page.get_by_role("button", name=kind, exact=True).click()
    page.get_by_label("A model judges").fill("Unwanted")
    page.get_by_label("This file must exist").fill("out.md")
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_text("Allow or deny ahead of time").click()
    page.get_by_role("button", name="A rule").click()
    expect(page.get_by_label("Tool", exact=True)).to_be_in_viewport()
    page.get_by_label("Tool", exact=True).select_option("write_file")
    page.get_by_label("Only for").press("Enter")
    expect(page.get_by_role("heading", name="Plain")).to_be_visible()
    settings = api.all("/missions")[0]["settings"]
    assert [hook["path"] for hook in settings["verification_hooks"]] == ["out.md"]
    assert [rule["tool"] for rule in settings["rules"]] == ["write_file"]
    assert api.cards() == []


def test_a_refused_launch_keeps_its_text_and_files_and_points_at_the_field(api, visit):
    page = visit("/launch/")
    page.get_by_label("What should get done?").fill("Count the rows")
    page.get_by_label("Attach files").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"1"})
    page.get_by_text("More checks").click()
    page.get_by_role("button", name="A command").click()
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="A file", exact=True).click()
    page.get_by_label("This file must exist").fill("count.txt")
    page.get_by_text("More settings").click()
    hours = page.get_by_label("Hours", exact=True)
    hours.fill("all night")
    page.get_by_text("More settings").click()
    page.get_by_role("button", name="Launch").click()
    expect(hours).to_be_focused()
    expect(hours).to_have_accessible_description(re.compile("valid number"))
    hours.fill("8")
    hours.press("Enter")
    expect(page.get_by_role("heading", name="Count the rows")).to_be_visible()
    (mission,) = api.all("/missions")
    assert api.file(mission["id"], "a.csv") == b"1"
    assert mission["settings"]["verification_hooks"][0]["path"] == "count.txt"


def test_updates_keep_the_readers_place_and_catch_up_after_a_break(api, model, visit):
    mission = scenes.asking_to_write(api, model, paths=["a.md", "b.md"])["id"]
    page = visit(f"/missions/{mission}/", viewport=PHONE)
    first, second = page.locator(".goal").all()
    first.locator("summary").first.click()
    page.get_by_text("Change its caps").click()
    page.get_by_label("Steer it").fill("half a thought")
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0

    def arrives(text):
        api.post(f"/missions/{mission}/messages", text=text)
        return expect(page.get_by_text(text))

    arrives("while connected").to_have_count(1)
    assert page.evaluate("scrollY") == scrolled
    expect(page.get_by_label("Steer it")).to_have_value("half a thought")
    expect(page.get_by_label("Steer it")).to_be_focused()
    assert [fold.evaluate("fold => fold.open") for fold in (first, second, page.locator("#caps"))] == [
        False,
        True,
        True,
    ]

    page.evaluate(HIDE_TAB, True)
    eventually(lambda: page.wait_for_timeout(10) or live.server_loop is None)
    arrives("while hidden").to_have_count(0)
    page.evaluate(HIDE_TAB, False)
    expect(page.get_by_text("while hidden")).to_have_count(1)

    page.evaluate(CUT_OFF)
    live.send(api.tenant.pk, {"reconnect": True})
    expect(page.locator("#connection-lost")).to_be_visible()
    arrives("while cut off").to_have_count(0)
    page.evaluate("void (WebSocket = RealSocket)")
    expect(page.get_by_text("while cut off")).to_have_count(1)
    expect(page.locator("#connection-lost")).to_be_hidden()
    expect(page.get_by_text("while connected")).to_have_count(1)


def test_a_stalled_worker_shows_until_one_works_and_then_the_models_text_does(api, model, visit, request):
    may_answer = threading.Event()
    model.work((say("<b>So</b> " + " ".join(map(str, range(700)))) + finish()).but(drips_until=may_answer))
    mission = api.launch()
    with api.scope():
        Mission.objects.update(due_at=timezone.now() - timedelta(minutes=5))
    page = visit("/account/")
    with page.expect_response("**/header/"):  # the socket is open, and the page has caught up
        page.goto(f"/missions/{mission}/")
    expect(page.get_by_text("No worker is taking missions")).to_be_visible()
    request.getfixturevalue("pool")
    writing = page.locator(".writing")
    expect(writing).to_contain_text("<b>So</b> 0 1")
    expect(writing).to_contain_text(f" {int(writing.inner_text().split()[-1]) + 3}")
    may_answer.set()
    expect(page.locator("#mission-status")).to_have_text("Completed")
    expect(page.get_by_text("No worker is taking missions")).to_be_hidden()


def test_the_api_docs_work_under_the_policy_and_load_nothing_from_elsewhere(served, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{served}/v1/docs")
    expect(page.get_by_text("/v1/approvals", exact=True)).to_be_visible()
    assert [url for url in asked if not url.startswith((served, "data:"))] == []
