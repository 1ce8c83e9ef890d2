from datetime import timedelta
from io import BytesIO

import pytest
from django.utils import timezone
from PIL import Image
from playwright.sync_api import expect

from missions.models import Handover, Mission
from missions.workspace.service import HostWorkspace, register
from nightshift.report import archive
from tenants.notifications.models import Notice
from tests.nightshift.night import NARRATIVE, SUMMARY, add_events, echo, facts_in, kinds
from tests.pure.samples import saved, workbook
from tests.schedules.support import add_channel, schedule
from tests.support.missions import run_due
from tests.support.model import call, finish, say, write
from tests.workspace.helpers import git

ADVISORY = "Acme published a security advisory: rotate API tokens"


def chart():
    Image.linear_gradient("L").resize((640, 400)).save(image := BytesIO(), "png")
    return image.getvalue()


def runs(api, model, path, count, **ending):
    model.work(write("status.md", "Up"), finish("The site is up.", files=["status.md"], **ending))
    for _ in range(count):
        api.post(f"{path}/run")
        run_due()


@pytest.fixture
def night(api, model):
    """A finding from outside, a report with a chart, a fix, a failure, a question, and then a busy schedule."""
    model.on["narrative"] = echo
    brief = write("brief.md", "# Acme\n\nTokens made before **March** must be rotated.\n\n- [ ] Rotate ours\n")
    model.work(brief, finish("See the brief.", files=["brief.md"], headline=ADVISORY, news="important"))
    watching = api.launch("Read Acme's news")
    with api.scope():
        Mission.objects.update(tainted_by="https://acme.example/news")
    api.go_on(watching)
    files = {"rain.png": chart(), "cleaned.xlsx": saved(workbook(Rain=[["November", 161]]))}
    report = write("report.md", "# Rain\n\nNovember has the most.\n\n![Mean monthly rainfall](rain.png)\n")
    model.work(report, finish(files=["report.md", *files], headline="November is the wettest month"))
    api.run("Analyse the weather", files=files)
    model.work(call("edit_file", path="calc.py", old="a - b", new="a + b"), finish(headline="Fixed the sum"))
    hook = {"kind": "file", "path": "calc.py", "contains": "a + b"}
    api.run("Fix the sum", files={"calc.py": "def add(a, b):\n    return a - b\n"}, verification_hooks=[hook])
    model.work(finish("There is no churn.csv.", status="failed"))
    api.run("Chart the churn")
    model.work(call("ask_human", question="April or May?"))
    api.run("Plan the workshop")
    runs(api, model, schedule(api, "Check the site", name="Uptime check"), 8, news="none")


def test_each_deliverable_is_one_click_from_today_and_a_card_can_be_dealt_with_there(api, model, night, visit):
    page = visit("/")
    expect(page.locator(".handover h3").first).to_have_text(ADVISORY)
    expect(page.locator(".handover").first).to_contain_text("from outside content")
    expect(page.locator("#runs")).to_contain_text("Uptime check: 8 runs, nothing new")
    expect(page.locator("#work ins")).to_contain_text("a + b")
    assert page.get_by_alt_text("rain.png").evaluate("image => image.decode().then(() => image.naturalWidth)") == 640
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        for name, holds in (("brief.md", "Rotate ours"), ("report.md", "has the most"), ("cleaned.xlsx", "161")):
            page.locator(".handover-actions").get_by_role("link", name=name).click()
            expect(page.locator("#preview")).to_contain_text(holds)
            page.goto("/")
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    def card(words):
        return page.locator(".handover", has_text=words)

    card("wettest").get_by_role("button", name="Accept").click()
    expect(card("wettest")).to_have_count(0)
    page.on("dialog", lambda dialog: dialog.accept())
    card("Fixed the sum").get_by_role("button", name="Undo").click()
    expect(card("Fixed the sum")).to_contain_text("since been wholly undone")
    card("Acme").get_by_text("Ask for changes").click()
    card("Acme").get_by_role("textbox").fill("Name the tokens")
    page.reload()
    api.post(f"/missions/{api.card()['mission_id']}/stop")
    expect(card("Plan the workshop")).to_contain_text("Stopped")  # an update, which keeps what is typed
    card("Acme").get_by_role("button", name="Send it back").click()
    expect(page.locator("#under-way")).to_contain_text("Read Acme's news")
    assert [event["text"] for event in api.all("/journal?kind=message.sent")] == ["Name the tokens"]


def test_the_report_leaves_no_mission_out_whatever_the_narrator_or_a_schedule_does(api, model, night):
    def narrate(request):
        first = next(fact for fact in facts_in(request) if "Acme" in fact["text"] and fact.get("quote"))
        return say(
            {"sentences": [{"text": f"News first. {{{first['id']}}}", "cites": [first["id"]], "outcome": "good"}]}
        )

    model.on |= {"narrative": narrate, "rubric": say({"passed": True})}
    report = api.get(NARRATIVE)
    story = [each["text"] for each in report["sentences"]]
    assert story[0] == f"News first. The agent, having read outside content, says: “{ADVISORY}.”"
    assert "advisory" not in model.asked("narrative")[0].text
    cited = {
        fact["mission_id"] for fact in report["facts"] if any(fact["id"] in s["cites"] for s in report["sentences"])
    }
    assert (len(cited - {None}), story[-1].endswith("Uptime check: 8 runs, nothing new.")) == (5, True)
    assert [each["state"] for each in report["handovers"]] == ["reviewed", "failed", "verified", "reviewed"]
    assert all(
        words in report["text"] for words in (ADVISORY, "from outside content", "[cleaned.xlsx](", "Fixed the sum")
    )
    assert "Done, verified" in [fact["status"] for fact in report["facts"]]
    assert (report["totals"]["goals_done"], report["totals"]["actions_done"]) == (11, 11)


def test_today_covers_all_since_the_last_visit_however_long_ago(api, model, signed_in, time_machine):
    client = signed_in()

    def look(hours_later):
        time_machine.move_to(timezone.now() + timedelta(hours=hours_later))
        page = client.get("/").text + client.get("/night-shift/today/").text
        client.post("/today/seen/")
        return page

    look(0)
    model.work(finish(headline="The good one"))
    api.run()
    model.work(finish("The bad one", status="failed"))
    api.run()
    runs(api, model, path := schedule(api, name="Watch"), 2, news="none")
    for page in (look(37), look(0.1)):
        assert (page.count('class="card stack handover"'), "Watch: 2 runs" in page, "Not accepted" in page) == (
            2,
            True,
            False,
        )
    runs(api, model, path, 1, news="none")
    page = look(20)
    assert (page.count('class="card stack handover"'), "Watch: 1 run," in page) == (1, True)
    assert "The good one" in page.partition("Not accepted yet")[2]


def test_a_run_with_no_news_sends_no_message(api, model, sink):
    add_channel(api, sink)
    path = schedule(api, deliver_to="team")
    runs(api, model, path, 1, news="none")
    runs(api, model, path, 1, headline="The site moved")
    with api.scope():
        assert [notice.body.partition("\n")[0] for notice in Notice.objects.all()] == ["The site moved"]
    assert [each["headline"] for each in api.get(SUMMARY)["handovers"]] == ["The site moved"]


def test_an_item_needs_attention_until_it_is_dealt_with_or_dismissed(api, model):
    def attention():
        summary = api.get(SUMMARY)
        assert summary["totals"]["needs_attention"] == len(summary["needs_attention"])
        return summary["needs_attention"]

    model.work(finish(status="failed"))
    accepted, followed = api.run("One"), api.run("Two")
    model.work(call("ask_human", question="Which?"), finish())
    path = schedule(api)
    for _ in range(4):
        run_id = api.post(f"{path}/run")["mission_id"]
        run_due()
    add_events(api, ("machine.down", "For 2 hours"))
    api.launch(start=False)
    assert kinds(attention()) == ["card:question", "machine.down", "goal.failed", "goal.failed", "schedule.replaced"]
    assert (attention()[-1]["count"], attention()[-1]["remedy"]["url"]) == (3, f"/missions/{run_id}/")
    assert [api.get(SUMMARY)["totals"][name] for name in ("goals_failed", "missions")] == [2, 6]

    api.post(f"/missions/{accepted['id']}/accept")
    api.post(f"/missions/{followed['id']}/follow-up", text="Again")
    api.decide(api.card(), "respond", note="The first")
    (left,) = attention()
    api.post("/night-shift/dismissals", kind=left["kind"], about=left["about"])
    assert attention() == [] and "machine.down" in kinds(api.get(SUMMARY)["facts"])
    add_events(api, ("machine.down", "For 3 hours"))
    assert [fact["text"] for fact in attention()] == ["Machine down: For 3 hours."]
    assert api.refusal("POST", "/night-shift/dismissals", kind="card:question")[0] == 422


def test_a_failed_run_stays_until_dismissed_and_a_stale_card_sends_nothing(api, model, signed_in, time_machine):
    client, path = signed_in(), schedule(api)
    runs(api, model, path, 2, status="failed")
    client.post("/today/seen/")
    time_machine.move_to(timezone.now() + timedelta(hours=5))
    assert "1 to look at" in client.get("/").text
    with api.scope():
        last = Handover.objects.latest("at")
    home = f"/missions/{last.mission_id}/"
    refused = client.post(home, {"do": "follow_up", "text": "Try harder", "handover": "an earlier one"})
    assert (refused.status_code, "Try harder" in refused.text, api.all("/journal?kind=message.sent")) == (409, True, [])
    client.post(f"{home}handover/", {"do": "accept", "handover": last.id})
    assert "You are up to date" in client.get("/").text


def test_each_handover_gives_one_branch_however_often_it_is_taken(api, model, signed_in, tmp_path):
    git(tmp_path, "init")
    git(tmp_path, "commit", "--allow-empty", "-m", "Start")
    with api.scope():
        register(api.actor, HostWorkspace(name="app", repository=str(tmp_path)))
    client, mission = signed_in(), api.launch(workspace="app", enabled=False)
    for name in ("a.md", "b.md"):
        model.work(write(name), finish())
        api.go_on(mission)
        with api.scope():
            posted = {"do": "branch", "handover": Handover.objects.get().id}
        assert all(
            "It is the branch" in client.post(f"/missions/{mission}/handover/", posted, follow=True).text for _ in "12"
        )
        api.post(f"/missions/{mission}/follow-up", text="More")
    first, second = (event["data"]["branch"] for event in api.events(mission, "changes.applied"))
    assert [git(tmp_path, "ls-tree", "--name-only", name).count(".md") for name in (first, second)] == [1, 2]


def test_the_morning_message_leads_with_the_headlines(api, model, sink, time_machine):
    add_channel(api, sink)
    model.on["narrative"] = echo
    model.work(write("a.md"), finish(headline="Rain is up", files=["a.md"]))
    api.run("Watch the rain")
    time_machine.move_to(timezone.now() + timedelta(minutes=1))
    with api.scope():
        archive.write_morning(timezone.localdate())
        body = Notice.objects.get(topic="report").body
    assert body.startswith("• Watch the rain (Reviewed by a model). The agent says: “Rain is up”")
