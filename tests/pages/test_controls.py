"""What is typed is neither lost nor ignored, and what a page says is so."""

import pytest
from playwright.sync_api import expect

from missions.models import Mission
from tests.brain.test_settings_page import post as post_model_settings
from tests.support.missions import outcome, statuses
from tests.support.model import Error, call, finish, in_order, say, write
from tests.ticks.support import post, proposes

# Whether each of two sendings of a form would go out.
TWO_TAPS = """() => [1, 2].map(() =>
    document.getElementById("steer").dispatchEvent(new SubmitEvent("submit", {bubbles: true, cancelable: true})))"""


def test_typed_text_outlasts_a_shortcut_a_preset_and_another_forms_button(api, model, visit):
    mission = api.launch()
    page = visit(f"/missions/{mission}/")
    page.get_by_label("Steer it").fill("Keep it short")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_label("Steer it").press("Control+Enter")
    expect(page.get_by_text("Sent. The agent reads it")).to_be_visible()
    expect(page.get_by_label("Steer it")).to_have_value("")
    assert [event["text"] for event in api.events(mission, "message.sent")] == ["Keep it short"]

    assert page.evaluate(TWO_TAPS) == [True, False]

    model.on["actions"] = proposes(post("Hello"))
    page.goto("/settings/autonomy/")
    page.get_by_label("Standing instructions").fill("Be brief")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("What a tick would do")).to_be_visible()
    expect(page.get_by_label("Standing instructions")).to_have_value("Be brief")
    page.reload()
    assert len(model.asked("actions")) == 1

    page.goto("/launch/")
    command = page.get_by_label("Keep going until")
    page.get_by_role("button", name="Until the tests pass").click()
    expect(command).to_have_value("pytest")
    command.fill("npm test")
    for preset in ("Overnight", "Until the tests pass"):
        page.get_by_role("button", name=preset).click()
        expect(command).to_have_value("npm test")


def test_a_preset_keeps_a_typed_command_without_javascript(api, signed_in):
    assert 'value="npm test"' in signed_in().post("/launch/", {"more": "preset tests", "until": "npm test"}).text


def test_advice_on_a_loop_comes_with_the_calls_to_follow_it(api, model):
    model.work(call("list_files"))
    mission = api.run(max_iterations=4, auto_escalate=False)
    model.on["work"] = in_order(write("a.md"), write("b.md"), finish())
    api.decide(api.card(), "retry", note="Write the files")
    assert statuses(api.go_on(mission)) == ["done"]


def test_a_follow_up_lowers_no_cap_and_keeps_the_time_worked(api, model):
    mission = api.run(max_steps=30, max_hours=1)
    with api.scope():
        Mission.objects.update(active_sec=3600)
    model.plan("Do the work", "Do more")
    api.post(f"/missions/{mission['id']}/follow-up", text="More")
    mission = api.go_on(mission)
    assert (outcome(mission), mission["max_steps"]) == (("finished", "completed"), 30)
    with api.scope():
        assert Mission.objects.get().active_sec > 3600


def test_a_model_takes_over_the_follow_up_of_an_offline_mission(offline_api, model):
    api = offline_api
    path = f"/missions/{(mission := api.run())['id']}/follow-up"
    assert "Connect a model" in api.refusal("POST", path, text="Write it properly")[1]
    api.use(model)
    api.post(path, text="Write it properly")
    assert api.go_on(mission)["offline"] is False
    assert "Write it properly" in model.asked("plan")[0].text


def test_health_goes_by_the_saved_settings_and_tells_of_a_spent_budget(api, model, signed_in):
    def health():
        return {name: found["state"] for name, found in api.get("/autonomy/status")["components"].items()}

    client = signed_in(administrator=True)
    plans, model.on["plan"] = model.on["plan"], Error(401, "The key is wrong.")
    api.run()
    post_model_settings(client, model, "test", api_key="another-key-1234")
    assert len(model.requests) > 1
    assert (health()["brain"], "budget" in health()) == ("failed", False)

    model.on["plan"] = plans
    api.run()
    model.on["work"] = Error(401, "The key is wrong.")
    post_model_settings(client, model, "test", api_key="a-third-key-1234")
    api.patch("/tenant", budget_usd="0")
    assert (health()["brain"], health()["budget"]) == ("ok", "warning")


def test_a_spent_ceiling_is_named_before_a_launch_and_on_the_mission_and_estimates_are_marked(api, model, signed_in):
    model.work(say("Done.").but(usage=False))
    api.run(mode="caller")
    client = signed_in()
    budget = client.get("/settings/budget/").text
    assert "of what is spent is an estimate" in budget and budget.count("A mission’s") == len(model.requests)
    api.patch("/tenant", budget_usd="0.01")
    assert "A mission would pause at once" in client.get("/launch/").text
    assert "raising its own does nothing" in client.get(f"/missions/{api.run()['id']}/").text


@pytest.mark.parametrize(("text", "query"), [("Über uns", "über"), ("über (alles)", "ÜBER ("), ("Отчёт", "отчёт")])
def test_a_search_of_missions_ignores_the_case_of_any_letter(api, signed_in, text, query):
    found, other = api.launch(text, start=False), api.launch("Uber uns", start=False)
    listed = signed_in().get("/missions/", {"q": query}).text
    assert (found in listed, other in listed) == (True, False)


def test_names_are_taken_in_any_script_or_refused_in_plain_words(api, signed_in):
    client = signed_in(administrator=True)
    client.post("/hives/", {"hive": "Büro", "text": "Hallo"})
    assert [each["text"] for each in api.all("/hives/BÜRO/posts")] == ["Hallo"]
    for path, typed, words in [
        ("/settings/connectors/", {"name": "Büro", "kind": "webhook", "url": "https://a.example"}, "Use the letters"),
        ("/settings/connectors/", {"name": "a", "kind": "webhook"}, "<span>Give an address"),
        ("/settings/notifications/", {"name": "a", "kind": "apprise", "apprise_url": "no://x"}, "<span>Apprise can"),
    ]:
        assert words in client.post(path, typed).text
