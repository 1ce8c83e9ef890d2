import pytest

from missions.tools import remote
from tests.support.loopback import eventually
from tests.support.model import call, finish
from tests.support.remotes import Agent
from tests.support.web import Web


def connect(api, agent, path=""):
    added = api.post("/connectors", name="tr", kind="agent", url=agent.url + path, secret="agent-secret-1234")
    return f"/connectors/{added['id']}/test"


def ask(api, model, message):
    model.work(call("invoke_agent", connector="tr", message=message), finish())
    mission = api.run(level="full_auto")
    api.decide(api.card(), "approve")
    return api.go_on(mission), model.asked("work")[-1].last


@pytest.mark.parametrize(("binding", "path"), [("JSONRPC", ""), ("HTTP+JSON", "/.well-known/agent-card.json")])
def test_an_agent_answers_with_a_message_a_task_or_an_error(api, model, allowed, binding, path):
    agent = allowed(Agent(binding))
    test = connect(api, agent, path)
    assert api.post(test) == {"ok": True, "detail": "Found the agent “Translator”. Its skills: translate."}
    mission, told = ask(api, model, "Hello")
    assert told == '<outside_content source="the agent tr">\nTranslated: Hello\n</outside_content>'
    assert agent.calls == [(api.events(mission["id"], "action.started")[0]["data"]["action_id"], "Hello")]
    assert agent.headers[-1]["authorization"] == "Bearer agent-secret-1234"
    assert 'Bonjour\n{"language": "fr"}' in ask(api, model, "task")[1]
    assert "ended as: failed. Which language?" in ask(api, model, "fail")[1]
    assert "needs to know more" in ask(api, model, "ask")[1]
    assert "That is not a language." in ask(api, model, "refuse")[1]
    agent.die()
    assert "Nothing was sent to tr." in ask(api, model, "Hello")[1]
    assert (api.cards(), api.post(test)["ok"]) == ([], False)


def test_a_task_that_is_still_working_is_followed_to_its_end(api, model, web):
    states = iter(["SUBMITTED", "WORKING", "COMPLETED"])

    def answer(handler):
        task = {"id": "1", "status": {"state": f"TASK_STATE_{next(states)}", "message": {"parts": [{"text": "Ja"}]}}}
        result = {"task": task} if "SUBMITTED" in task["status"]["state"] else task
        web.serve("/last", {"jsonrpc": "2.0", "id": "1", "result": result}, "application/json")
        web.pages["/last"](handler)

    place = {"url": f"{web.url}/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    web.serve("/.well-known/agent-card.json", {"name": "Slow", "supportedInterfaces": [place]}, "application/json")
    web.pages["/rpc"] = answer
    connect(api, web)
    assert ("\nJa\n" in ask(api, model, "Hello")[1], web.asked.count("/rpc")) == (True, 3)


def test_the_address_in_a_card_passes_the_guard_too(api, model, allowed):
    with Web() as private:
        test = connect(api, allowed(Agent(advertised=private.url)))
        assert "private address" in api.post(test)["detail"]
        told = ask(api, model, "Hello")[1]
    assert ("Nothing was sent" in told, "private address" in told, private.asked) == (True, True, [])


def test_a_dropped_call_has_an_unknown_outcome(api, model, allowed):
    agent = allowed(Agent())
    agent.fault = (b"SendMessage", "drop")
    connect(api, agent)
    assert (ask(api, model, "Hello")[0]["status"], api.card()["kind"]) == ("waiting", "outcome_unknown")


def test_a_card_that_never_comes_is_an_error_since_nothing_was_sent(api, model, web, monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_TIMEOUT_SEC", 0.1)
    web.pages["/.well-known/agent-card.json"] = lambda handler: web.closed.wait()
    connect(api, web)
    assert "Nothing was sent to tr. It took too long." in ask(api, model, "Hello")[1]


def test_stop_interrupts_a_slow_agent(api, model, allowed, pool):
    agent = allowed(Agent())
    connect(api, agent)
    model.work(call("invoke_agent", connector="tr", message="hang"))
    mission = api.launch()
    api.decide(eventually(api.cards)[0], "approve")
    eventually(lambda: agent.calls)
    api.post(f"/missions/{mission}/stop")
    assert (eventually(api.cards)[0]["kind"], len(agent.calls)) == ("outcome_unknown", 1)
