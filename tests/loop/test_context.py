import itertools

from tests.support.missions import LocalApi, outcome
from tests.support.model import call, finish


def read_many(model, count):
    numbers = itertools.count()
    model.on["work"] = lambda r: call("read_file", path=f"{n}.txt") if (n := next(numbers)) < count else finish()
    return {f"{n}.txt": f"marker-{n}-end " + f"word{n} " * 300 for n in range(count)}


def test_a_long_goal_keeps_a_bounded_prompt_that_is_rarely_rewritten(api, model):
    mission = api.run(files=read_many(model, 120), max_iterations=200, budget_usd=50)
    work = model.asked("work")
    rewrites = [b for a, b in itertools.pairwise(work) if b.messages[: len(a.messages)] != a.messages]
    assert outcome(mission) == ("finished", "completed")
    assert max(request.size for request in work) < 32_000 * 3.2
    assert 1 <= len(rewrites) <= 4
    for request in work:
        calls = [each["id"] for message in request.messages for each in message.get("tool_calls", [])]
        assert calls == [message["tool_call_id"] for message in request.messages if message["role"] == "tool"]


def test_output_that_was_set_aside_can_be_recalled(api, model):
    api.use(model, context_tokens=4096)
    files = read_many(model, 12)
    read_on, recalls = model.on["work"], iter([call("recall", action=1) + call("recall", query="MARKER-2-")])

    def work(request):
        answer = read_on(request)
        return next(recalls, answer) if answer == finish() else answer

    model.on["work"] = work
    api.run(files=files)
    before, after = model.asked("work")[-2:]
    assert ("marker-0-end" in before.text, "set aside" in before.text) == (False, True)
    assert ("marker-0-end" in after.results[-2], after.results[-1].startswith("action 3 (Read 2.txt)")) == (True, True)


def test_recall_finds_other_missions_results_in_the_journal_and_takes_on_their_taint(api, model, webhook):
    webhook.body = b"Words from outside"
    model.work(call("call_webhook", connector="hook", payload={}), finish("The glacier is retreating."))
    earlier = api.run()
    api.decide(api.card(), "approve")
    api.go_on(earlier)
    model.work(call("recall", query="???") + call("recall", query="glacier"), finish())

    assert "journal" in api.run()["tainted_by"]
    assert ["The glacier is retreating." in result for result in model.asked("work")[-1].results] == [False, True]

    other = LocalApi.of_new_tenant("other")
    other.use(model)
    assert (other.run()["tainted_by"], model.asked("work")[-1].results) == (None, ["Nothing matches."] * 2)
