import lxml.html
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from missions.lifecycle import state
from missions.models import Goal
from tests.pages import scenes
from tests.support.model import call, finish, goals, say, write

HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)> ![i](http://a.test/i.png) [l](javascript:alert(1))'


def tree(response):
    return lxml.html.fromstring(response.text)


def test_each_ending_looks_different_and_only_trouble_is_unfolded(api, model, signed_in):
    client, home = signed_in("viewer"), f"/missions/{scenes.every_ending(api, model)['id']}/"
    page = tree(client.get(home))
    rows = [goal.find("summary") for goal in page.find_class("goal")]
    assert [row[-1].text for row in rows] == ["Done", "Answered, unchecked", "Failed", "Skipped"]
    assert len({row.find(".//use").get("href") for row in rows}) == 4
    assert ["open" in row.getparent().attrib for row in rows] == [False, False, True, False]
    assert "Allowed by the level Auto-edit" in page.text_content() and "THE END" not in page.text_content()
    (download,) = page.xpath("//a[contains(@href, '/output/')]/@href")
    assert "THE END" in client.get(download).text
    event = page.find_class("event")[0]
    path, anchor = client.get(event.find_class("permalink")[0].get("href")).url.split("#")
    assert anchor == event.get("id") and tree(client.get(path)).get_element_by_id(anchor) is not None


def test_a_rubric_is_shown_as_a_models_judgement(api, model, signed_in):
    model.on["rubric"] = say({"passed": True, "reason": "It reads well."})
    mission = api.run(verification_hooks=[{"kind": "rubric", "criteria": "Clear", "when": "goal"}])
    text = signed_in().get(f"/missions/{mission['id']}/").text
    assert "A model’s judgement, not a test" in text and "It reads well." in text and "Verified" in text


def test_the_controls_reach_the_mission(api, model, signed_in):
    model.on["plan"] = lambda request: goals("Two", "Three") if "Goals so far" in request.text else goals("One")
    client, mission = signed_in("operator"), api.launch(start=False, max_steps=1)
    home = f"/missions/{mission}/"
    for button, status in (("start", "queued"), ("pause", "paused"), ("resume", "queued")):
        client.post(home, {"do": button})
        assert api.mission(mission)["status"] == status
    assert "so it can&#x27;t be started" in client.post(home, {"do": "start"}, follow=True).text
    client.post(home, {"do": "message", "text": "Be brief"})
    two, three = [goal["id"] for goal in api.go_on(mission)["goals"] if goal["status"] == "queued"]
    assert "Be brief" in model.asked("work")[0].text
    client.post(home, {"do": "edit_goal", "goal_id": two, "title": "Second"})
    client.post(home, {"do": "drop_goal", "goal_id": three})
    refused = client.post(home, {"do": "caps", "max_steps": "many"})
    assert 'value="many"' in refused.text and 'id="id-max_steps-error"' in refused.text
    model.plan()
    client.post(home, {"do": "caps", "max_steps": "5"})
    ended = [(goal["title"], goal["status"]) for goal in api.go_on(mission)["goals"]]
    assert ended[-2:] == [("Second", "done"), ("Three", "skipped")]
    assert "Too late" in client.post(home, {"do": "message", "text": "Too late"}).text
    client.post(home, {"do": "follow_up", "text": "More"})
    assert api.mission(mission)["status"] == "queued"
    client.post(home, {"do": "stop"})
    assert api.mission(mission)["reason"] == "stopped"


def test_files_are_previewed_masked_and_never_served_as_active_content(api, signed_in):
    client, home = signed_in(), f"/missions/{api.launch(start=False)}/"
    api.patch("/tenant", mask_cards=True)
    contents = {"a.csv": "name;card\nZoë;4242 4242 4242 4242".encode("utf-16"), "b.svg": b"<svg/>", "c.png": b"<html>"}
    client.post(home + "files/", {"path": [SimpleUploadedFile(*each) for each in contents.items()]})
    name, card = (cell.text for cell in tree(client.get(home + "files/a.csv")).iter("td"))
    assert name == "Zoë" and "4242" not in card
    assert client.get(home + "download/a.csv").getvalue() == contents["a.csv"]
    assert client.get(home + "image/a.csv").status_code == 404
    image = client.get(home + "image/c.png")
    assert (image["Content-Type"], image["X-Content-Type-Options"]) == ("image/png", "nosniff")
    assert "sandbox" in image["Content-Security-Policy"]
    assert client.get(home + "files/..%2F..%2Fsecret_key").status_code == 400


def test_undo_and_redo_name_conflicts_and_what_cant_be_undone(api, model, webhook, signed_in):
    model.work(write("a.md"), write("b.md"), call("call_webhook", connector="hook", payload={}), finish())
    client, mission = signed_in(), api.run(snapshot=True)["id"]
    api.decide(api.card(), "approve")
    api.go_on(mission)
    changes = f"/missions/{mission}/changes/"
    page = tree(client.get(changes))
    assert "can’t be undone: Send to the webhook hook" in page.text_content()
    first_action = changes + page.find_class("nested")[0].get("href")
    client.post(first_action, {"do": "undo"})
    assert (api.file(mission, "a.md"), api.file(mission, "b.md")) == (None, b"text\n")
    client.post(first_action, {"do": "redo"})
    api.upload(mission, "b.md", b"mine\n")
    assert "left as they are: <strong>b.md" in client.post(changes, {"do": "undo"}, follow=True).text
    assert (api.file(mission, "a.md"), api.file(mission, "b.md")) == (None, b"mine\n")
    client.post(changes, {"do": "restore"})
    assert api.file(mission, "b.md") is None
    client.post(changes, {"do": "unrestore"})
    assert api.file(mission, "b.md") == b"mine\n"
    untracked = api.launch(track_changes=False)
    assert "Changes were not recorded" in client.get(f"/missions/{untracked}/changes/").text


def test_hostile_text_stays_text_on_every_page(api, model, signed_in):
    model.plan(HOSTILE)
    model.work(say(HOSTILE) + write("<img src=x>.md", HOSTILE), call("ask_human", question=HOSTILE), finish(HOSTILE))
    client, mission = signed_in(), api.run(HOSTILE, level="suggest")["id"]
    home = f"/missions/{mission}/"
    pages = [client.get(path) for path in ("/", "/inbox/", home)]
    for decision in ("approve", "respond"):
        api.decide(api.card(), decision, note=HOSTILE)
        api.go_on(mission)
    tabs = [home + tab for tab in ("", "timeline/", "files/", "files/<img src=x>.md", "changes/")]
    pages += [client.get(path) for path in (*tabs, "/missions/", "/inbox/history/", f"/launch/?again={mission}")]
    pages.append(client.post("/launch/", {"text": HOSTILE, "max_steps": HOSTILE, "until": HOSTILE}))
    for response in pages:
        main = tree(response).get_element_by_id("content")
        assert "<script>alert(1)" in main.text_content()
        assert not main.xpath(".//script | .//img | .//*[@onerror or @style] | .//a[starts-with(@href, 'javascript')]")


def test_a_pages_queries_and_size_do_not_grow_with_the_mission(api, signed_in):
    client, mission = signed_in(), api.launch()

    def cost_after(first, last):
        with api.scope(), state.changing(mission) as change:
            for number in range(first, last):
                change.stage(goal := Goal(mission=change.mission, number=number, title="Goal", status="done"))
                for _ in range(4):
                    change.record("action.done", "Read", goal, result="x" * 600)
        with CaptureQueriesContext(connection) as queries:
            size = sum(len(client.get(f"/missions/{mission}/{tab}").content) for tab in ("", "timeline/"))
        return len(queries), size

    (queries, size), (later_queries, later_size) = cost_after(1, 60), cost_after(60, 600)
    assert later_queries == queries and later_size < size * 1.02


def test_a_mission_that_stands_still_shows_no_goal_at_work(api, model, signed_in):
    client = signed_in()
    model.work(call("list_files"))
    stuck = api.run(auto_escalate=False)["id"]
    page = tree(client.get(f"/missions/{stuck}/"))
    assert page.find_class("goal")[0].find("summary")[-1].text == "Paused"
    assert not page.find_class("writing") and not page.find_class("icon-running")


def test_what_a_finished_mission_lacks_is_said_before_its_result(api, model, signed_in):
    client = signed_in()
    model.work(write("draft.md"), finish())
    unchecked = api.run(verification_hooks=[{"kind": "file", "path": "out.csv"}], max_steps=2)["id"]
    page = tree(client.get(f"/missions/{unchecked}/"))
    assert "“out.csv exists”, failed" in page.get_element_by_id("shortfall").text_content()
    assert not page.get_element_by_id("result").find_class("tone-good")
    assert page.find_class("goal")[-1].find("summary")[-1].text == "Not started"
