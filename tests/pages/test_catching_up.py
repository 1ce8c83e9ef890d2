"""A page stays true when its scripts are slow, a refresh fails or the network goes quiet."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.loopback import eventually
from tests.support.missions import run_due

TICK = """() => {
    const asked = [], send = fetch;
    window.fetch = (url, options) => (asked.push(url), send(url, options));
    document.querySelectorAll('[data-live]').forEach(region => htmx.trigger(region, 'every', {}, false));
    return new Promise(resolve => setTimeout(() => resolve(asked), 100));
}"""
# Only the socket may bring the news: a region's clock would hide that it never came.
NO_CLOCKS = "window.setInterval = () => 0"


@pytest.mark.parametrize("script", ["hx-ws.min.js", "live.js"])
def test_a_page_catches_up_however_late_one_of_its_scripts_arrives(api, visit, script):
    mission, page, held = api.launch(), visit("/account/"), []
    page.add_init_script(NO_CLOCKS)
    page.route(f"**/{script}", lambda route: held.append(route))
    page.goto(f"/missions/{mission}/", wait_until="commit")
    expect(page.locator("#mission-status")).to_have_text("Queued")
    page.wait_for_function("() => window.htmx")
    page.wait_for_timeout(300)  # time for htmx to start without the script, if it would
    run_due()
    page.wait_for_timeout(300)  # and for the news to pass
    held[0].continue_()
    expect(page.locator("#mission-status")).to_have_text("Completed")


def test_a_refresh_that_fails_is_tried_again_and_no_answer_shows_the_banner(api, visit):
    mission, page = api.launch(), visit("/account/")
    page.add_init_script(NO_CLOCKS)
    with page.expect_response("**/header/"):
        page.goto(f"/missions/{mission}/timeline/")
    page.route("**/timeline/", lambda route: route.fulfill(status=502))
    page.route("**/header/", lambda route: route.abort())
    api.post(f"/missions/{mission}/pause")
    expect(page.locator("#connection-lost")).to_be_visible()
    page.unroute_all()
    expect(page.locator("#mission-status")).to_have_text("Paused")
    expect(page.locator("#timeline")).to_contain_text("Paused")
    expect(page.locator("#connection-lost")).to_be_hidden()
    page.problems[:] = [text for text in page.problems if not re.search("502|ERR_FAILED|Failed to fetch", text)]


def test_a_finished_missions_page_rests_until_it_is_followed_up(api, visit):
    mission = api.run()["id"]
    home = f"/missions/{mission}/"
    page = visit(home)
    eventually(lambda: page.evaluate(TICK) == ["/pulse/"])
    api.post(f"{home}follow-up", text="More")
    expect(page.locator("[data-at-rest]")).to_have_count(0)
    eventually(lambda: {home, f"{home}header/"} <= set(page.evaluate(TICK)))
