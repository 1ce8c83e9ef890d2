"""Nights to report on, and narrators to tell them."""

import json

from foundation.db import write as transaction
from journal import record as journal
from journal.models import Event
from tests.support.model import call, finish, say, write

NARRATIVE, SUMMARY = "/night-shift/narrative", "/night-shift/summary"


def facts_in(request):
    return [json.loads(line) for line in request.last.splitlines() if line.startswith("{")]


def echo(request):
    """A narrator that repeats each fact."""
    told = [{"text": f["text"], "cites": [f["id"]], "outcome": f["outcome"]} for f in facts_in(request)]
    return say({"sentences": told})


def good_mission(api, model, text="Write the report"):
    model.plan("Draft the report")
    model.work(write("report.md"), finish("Wrote report.md, 40 pages.", files=["report.md"]))
    model.on.setdefault("narrative", echo)
    return api.run(text)


def mixed_night(api, model):
    """One goal done, one failed, one only answered, and one waiting for approval."""
    good_mission(api, model)
    model.plan("Import the prices")
    model.work(call("read_file", path="prices.csv"), finish("The source is missing.", status="failed"))
    api.run("Update the price list")
    model.plan("Name the capital")
    model.work(say("It is Paris."))
    api.run("Answer a question")
    model.plan("Write the memo")
    model.work(write("memo.md"))
    api.run("Prepare the memo", level="suggest")


def add_events(api, *events, **common):
    """Each is a kind and a text."""
    with api.scope(), transaction():
        journal.append([Event(kind=kind, text=text, **common) for kind, text in events])


def kinds(facts):
    return [fact["kind"] for fact in facts]
