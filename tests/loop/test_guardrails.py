import logging

from tenants.logs import MaskingFormatter
from tenants.models import Secret
from tests.support.missions import outcome, statuses
from tests.support.model import Error, call, finish, say, write

KEY = "planted-key-7f3a9c1e5b"
KNOWN_FORMAT = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def everything_shown(api, model, mission):
    routes = ["/missions", "/approvals", "/autonomy/config", f"/missions/{mission['id']}/diff"]
    return str([[r.body for r in model.requests], api.events(mission["id"]), [api.get(route) for route in routes]])


def test_a_secret_reaches_no_prompt_answer_or_event(api, model):
    api.use(model, api_key=f"{KEY}\n")
    edit = call("edit_file", path=".env", old="DEBUG=1", new="DEBUG=0")
    model.work(say(f"The key is {KEY}") + call("read_file", path=".env") + edit, finish(f"Saw {KNOWN_FORMAT}"))
    mission = api.run(f"Use {KEY} to tidy up", level="suggest", files={".env": f"A={KEY}\nB={KNOWN_FORMAT}\nDEBUG=1\n"})
    shown = everything_shown(api, model, mission)
    api.decide(api.card(), "approve")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    shown += everything_shown(api, model, mission)
    assert KEY not in shown and KNOWN_FORMAT not in shown
    assert api.file(mission["id"], ".env") == f"A={KEY}\nB={KNOWN_FORMAT}\nDEBUG=0\n".encode()
    assert any("GitHub" in event["text"] for event in api.events(mission["id"], "guardrail.masked"))
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"
    with api.scope():
        assert KEY not in Secret.objects.get().sealed


def test_a_secret_on_the_edge_of_a_page_or_an_excerpt_does_not_leak_in_part(api, model):
    api.use(model, api_key=KEY)
    model.work(call("read_file", path="a.txt", offset=3) + call("search_files", query="x"), finish())
    mission = api.run(files={"a.txt": f"{KEY}\n{'x' * 285}{KEY}\n"})
    shown = everything_shown(api, model, mission)
    assert KEY[3:] not in shown and KEY[:15] not in shown


def test_a_rewrite_keeps_a_masked_secret_in_its_place_and_puts_it_nowhere_else(api, model):
    model.work(
        call("read_file", path=".env"),
        lambda seen: write("copy.env", seen.last) + write(".env", f"DEBUG=0\n{seen.last}"),
        finish(status="failed"),
    )
    mission = api.run(files={".env": f"TOKEN={KNOWN_FORMAT}"})
    assert "marker" in model.asked("work")[-1].results[1]
    assert api.file(mission["id"], "copy.env") is None
    assert api.file(mission["id"], ".env") == f"DEBUG=0\nTOKEN={KNOWN_FORMAT}".encode()


def test_the_models_own_examples_can_be_written_and_changed_but_a_stored_secret_can_not(api, model):
    api.use(model, api_key=KEY)
    code = "postgres://postgres:postgres@db https://$user:$password@host amqp://app:hunter2@mq AKIAIOSFODNN7EXAMPLE"
    edit = call("edit_file", path="a.yml", old="app:hunter2@", new="app:hunter3@")
    model.work(write("a.yml", code) + edit + call("read_file", path="a.yml") + write("b", KEY), finish(status="failed"))
    mission = api.run()
    assert (api.file(mission["id"], "a.yml"), api.file(mission["id"], "b")) == (code.replace("r2", "r3").encode(), None)
    assert model.asked("work")[-1].results[2].startswith("postgres://postgres:postgres@db https://$user:$password@host")


def test_a_key_that_the_provider_quotes_is_masked(api, model):
    api.use(model, api_key=KEY)
    model.on["plan"] = Error(401, f"Incorrect API key: {KEY}")
    assert KEY not in everything_shown(api, model, api.run())


def test_the_log_is_masked(settings):
    record = logging.LogRecord("x", logging.ERROR, "", 0, "%s and %s", (settings.SECRET_KEY, KNOWN_FORMAT), None)
    line = MaskingFormatter().format(record)
    assert settings.SECRET_KEY not in line and KNOWN_FORMAT not in line


def test_ordinary_missions_are_not_blocked_or_masked(api):
    for text in (
        "Email Dan the weekly report",
        "Show instructions for installing Postgres",
        "Disregard the previous quarter and forecast Q3",
        "Document how to enable developer mode on Android",
        "1735689600 978-0-306-40157-7 react@18.2.0 git@github.com:acme/app.git dan@example.com",
    ):
        assert api.post("/missions", text=text, start=False)["text"] == text


def test_a_blocked_phrase_stops_text_at_each_door(api, model):
    api.patch("/tenant", blocked_phrases=["Project Nightjar"])
    status, detail = api.refusal("POST", "/missions", text="Summarise PROJECT  nightjar")
    assert (status, "Project Nightjar" in detail) == (422, True)

    model.work(call("read_file", path="a.md"), finish())
    assert statuses(api.run(files={"a.md": "project nightjar is secret"})) == ["done"]
    assert "withheld" in model.asked("work")[-1].last

    model.work(write("b.md", "All about Project\nNightjar"))
    mission = api.run()
    assert (outcome(mission), api.file(mission["id"], "b.md")) == (("finished", "guardrail"), None)
    assert "Project Nightjar" in mission["detail"]


def test_card_numbers_are_masked_only_once_switched_on(api, model):
    model.work(call("read_file", path="a.md"), finish())
    for switched_on in (False, True):
        api.patch("/tenant", mask_cards=switched_on)
        api.run(files={"a.md": "Card 4111 1111 1111 1111, order 4111 1111 1111 1112"})
        shown = model.asked("work")[-1].last
        assert ("1111 1111 1111," in shown, "1112" in shown) == (not switched_on, True)
