from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from missions.models import Mission
from tests.schedules.support import add_channel, come_to, fates, schedule
from tests.support.browser import PHONE
from tests.support.model import call, finish, write
from tests.support.web import Web


def test_a_daily_brief_takes_one_form_and_then_no_clicks(api, model, sink, allowed, visit, clock):
    sites = [allowed(Web()), allowed(Web())]
    addresses = [site.serve("/news", "Nothing yet.", "text/plain") for site in sites]
    add_channel(api, sink)
    api.patch("/tenant", timezone="Europe/Berlin")

    def work(request):
        steps = [*(call("fetch_url", url=address) for address in addresses), write("brief.md")]
        return steps[request.turn] if request.turn < 3 else finish(" ".join(request.results[:2]), files=["brief.md"])

    model.on["work"] = work
    page = visit("/launch/", viewport=PHONE)
    page.get_by_label("What should get done?").fill(f"A brief on {addresses[0]} and {addresses[1]}")
    page.get_by_role("button", name="Tonight, or regularly").click()
    expect(page.get_by_label("At", exact=True)).to_have_value("23:00")
    page.locator("#id-repeat").select_option("Every day")
    page.get_by_label("At", exact=True).fill("7am")
    page.get_by_label("Send each result to").select_option("team")
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.get_by_text("Every day at 07:00 (Europe/Berlin)")).to_be_visible()
    expect(page.get_by_text("Tomorrow at 07:00")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.close()
    assert api.all("/missions") == []

    for day in (2, 3, 4):
        for number, site in enumerate(sites):
            site.serve("/news", f"News {number} of day {day}.", "text/plain")
        come_to(clock, f"2027-03-0{day}T05:59")
        assert len(sink.received) == day - 2
        come_to(clock, f"2027-03-0{day}T06:00")
        message = sink.received[day - 2].payload
        assert message["title"].startswith("Completed: A brief on")
        assert f"News 0 of day {day}." in message["message"] and f"News 1 of day {day}." in message["message"]
    assert api.cards() == []


def test_the_form_keeps_what_was_typed_saves_once_and_edits_in_place(api, signed_in):
    client = signed_in("operator")
    typed = {"text": "<b>Brief</b>", "key": "k", "repeat": "daily", "at": "soon", "day": "mon", "max_steps": "4"}
    refused = client.post("/schedules/new/", typed)
    assert (refused.status_code, 'id="id-at-error"' in refused.text, "&lt;b&gt;Brief" in refused.text) == (
        422,
        True,
        True,
    )
    for _ in range(2):
        files = {"files": SimpleUploadedFile("sites.txt", b"one")}
        page = client.post("/schedules/new/", typed | files | {"at": "07.00"}).url
    assert [each["when"] for each in api.all("/schedules")] == ["Every day at 07:00"]
    client.post(page, {"do": "pause"})
    assert 'value="07:00"' in client.get(f"{page}edit/").text
    client.post(f"{page}edit/", typed | {"repeat": "weekly", "at": "8"})
    shown = client.post(page, {"do": "run"}, follow=True).text
    assert all(
        words in shown for words in ("Every Monday at 08:00", "is paused", "Started by operator", "at most 4 steps")
    )
    assert api.file(api.all("/missions")[0]["id"], "sites.txt") == b"one"
    assert "still working" in client.post(page, {"do": "run"}, follow=True).text
    assert "No schedules yet" in client.post(page, {"do": "delete"}, follow=True).text


def test_the_pages_show_each_fate(offline_api, signed_in, clock):
    path = schedule(offline_api)
    come_to(clock, "2027-03-01T14:20")
    client = signed_in("viewer")
    shown = client.get(f"{path}/").text
    assert fates(offline_api, path) == ["missed", "ran"]
    assert ("Missed" in shown, "20 min late" in shown, "Run now" in shown) == (True, True, False)
    assert "Next: Today at 15:00 · Today at 16:00 · Today at 17:00" in client.get("/schedules/").text


def test_the_edit_form_and_run_again_keep_each_rule_with_its_expiry_and_each_line_of_a_check(offline_api, visit):
    api = offline_api
    settings = {
        "rules": [
            {"kind": "allow", "tool": "write_file", "target": "docs", "expires_in_hours": 1.5},
            {"kind": "deny", "tool": "fetch_url", "expires_in_hours": 2},
        ],
        "verification_hooks": [{"kind": "file", "path": "brief.md", "contains": "One\nTwo"}],
    }
    path = schedule(api, **settings)
    before = api.get(path)
    page = visit(f"{path}/edit/", viewport=PHONE)
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.get_by_text("Saved the schedule.")).to_be_visible()
    assert api.get(path) == before

    first = api.launch(**settings)
    page = visit(f"/launch/?again={first}")
    with page.expect_navigation():
        page.get_by_role("button", name="Launch").first.click()
    with api.scope():
        earlier, again = (mission.config for mission in Mission.objects.order_by("pk"))
    assert (again.rules, again.verification_hooks) == (earlier.rules, earlier.verification_hooks)
