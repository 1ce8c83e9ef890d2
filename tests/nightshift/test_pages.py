import threading

from playwright.sync_api import expect

from tests.nightshift.night import NARRATIVE, add_events, echo, good_mission, mixed_night
from tests.support.browser import PHONE


def test_the_page_shows_the_template_at_once_and_then_the_models_story(api, model, visit):
    mixed_night(api, model)
    release = threading.Event()
    model.on["narrative"] = lambda request: echo(request).but(until=release)
    page = visit("/night-shift/", viewport=PHONE)
    byline = page.locator("[data-written-by]")
    expect(byline).to_contain_text("the model is still writing")
    expect(page.locator(".attention")).to_contain_text("failed at “Import the prices”")
    expect(page.locator(".attention li").first.locator("p")).to_have_text("Prepare the memo")
    release.set()
    expect(byline).to_contain_text("Written by the model scripted")
    assert len(model.asked("narrative")) == 1
    assert page.locator("a.lane").count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator(".cite", has_text="Done").first.click()
    expect(page.locator("main")).to_contain_text("Wrote report.md, 40 pages.")


def test_opening_a_page_calls_no_model_and_a_viewer_cannot_start_one(api, model, signed_in):
    good_mission(api, model)
    for path in ("/night-shift/", "/night-shift/today/"):
        assert "submit, load" in signed_in("operator").get(path).text
        seen = signed_in("viewer").get(path).text
        assert "“Draft the report” is done. See report.md." in seen and "Have the model write it" not in seen
        assert signed_in("viewer").post(path).status_code == 403
    assert not model.asked("narrative")


def test_an_open_page_does_not_buy_a_story_for_each_event_of_a_busy_night(api, model, signed_in):
    good_mission(api, model)
    api.get(NARRATIVE)
    api.launch("Keep working")
    seen = signed_in().get("/night-shift/today/").text
    assert "Have the model write it" in seen and "submit, load" not in seen


def test_markup_in_an_event_stays_text(offline_api, signed_in):
    add_events(offline_api, ("payment.failed", "<img src=x> [pay](https://evil.example)"))
    for path in ("/night-shift/", "/night-shift/today/"):
        seen = signed_in().get(path).text
        assert "&lt;img src=x&gt;" in seen and "<img src=x" not in seen
    assert r"\<img src=x\> \[pay\](https" in offline_api.get(NARRATIVE)["text"]


def test_a_bad_window_is_named_on_the_page(signed_in):
    for query, words in {"hours=soon": "Hours:", "since=yesterday": "Give a date", "since=2999-01-01": "past"}.items():
        response = signed_in().get(f"/night-shift/?{query}")
        assert response.status_code == 422 and words in response.text
    assert signed_in().get("/night-shift/mornings/someday/").status_code == 404
