from playwright.sync_api import expect

from foundation.db import write
from tenants import halting
from tenants.models import Role
from tests.schedules.support import schedule
from tests.support.missions import LocalApi, outcome
from tests.ticks.support import configure

HALT = "/tenant/halt"


def test_nothing_starts_until_an_owner_lifts_the_stop(api, model, webhook):
    finished, backlog, path = api.run()["id"], api.launch(start=False), schedule(api)
    api.post(HALT)
    asked = len(model.requests)
    starts = [
        ("/missions", {"text": "More"}),
        (f"/missions/{backlog}/start", None),
        (f"/missions/{finished}/follow-up", {"text": "More"}),
        (f"{path}/run", None),
        ("/autonomy/tick", None),
        ("/actions", {"action": "call_webhook", "arguments": {"connector": "hook", "payload": {}}}),
    ]
    for route, body in starts:
        refused = api.request("POST", route, body)
        assert (refused.status_code, "stopped everything" in refused.text) == (409, True), route
    assert (api.get(HALT)["halted"], len(model.requests), api.cards()) == (True, asked, [])
    assert LocalApi.of_new_tenant("other").launch()

    assert LocalApi(api.tenant, Role.OPERATOR).refusal("DELETE", HALT)[0] == 403
    api.delete(HALT)
    assert api.get(HALT) == {"halted": False, "halted_at": None, "halted_by": None}
    assert outcome(api.run()) == ("finished", "completed")


def test_lifting_brings_back_just_what_was_switched_off(api):
    running, paused_before, paused_since = schedule(api), schedule(api, paused=True), schedule(api)
    configure(api, autonomy_enabled=True)
    api.post(HALT)
    api.post(HALT)
    made_since = schedule(api)
    api.patch(paused_since, paused=True)
    api.patch(running, max_steps=5)
    configure(api, autonomy_enabled=True)  # as `up --config` does at each start
    assert api.refusal("PATCH", paused_before, paused=False)[0] == 409

    def switched_on():
        paths = (running, made_since, paused_before, paused_since)
        return [api.get("/autonomy/config")["autonomy_enabled"], *(not api.get(each)["paused"] for each in paths)]

    assert switched_on() == [False] * 5
    api.delete(HALT)
    assert switched_on() == [True, True, True, False, False]
    configure(api, autonomy_enabled=False)
    api.post(HALT)
    api.delete(HALT)
    assert switched_on() == [False, True, True, False, False]


def test_a_mission_that_the_halt_missed_is_stopped_by_its_worker(api, model):
    mission = api.launch()
    with api.scope(), write():
        halting.begin("the test")
    assert (outcome(api.go_on(mission)), model.requests) == (("finished", "stopped"), [])


def test_every_open_page_shows_the_stop_until_it_is_lifted(api, visit):
    page = visit(f"/missions/{api.run()['id']}/")
    api.post(HALT)
    page.get_by_role("link", name="Lift the stop").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Lift the stop").click()
    expect(page.get_by_text("Lifted the stop")).to_be_visible()
    expect(page.get_by_text("Everything is stopped")).to_have_count(0)
    assert not api.get(HALT)["halted"]
