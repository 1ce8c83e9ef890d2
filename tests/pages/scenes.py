"""Missions in the states that pages have to show, made by the real loop."""

from django.utils import timezone

from missions.models import Handover, Mission
from missions.models.handovers import Deliverable, kept_name
from missions.workspace import service as workspaces
from tests.support.model import Error, by_turn, call, finish, say, write

BRIEF = "# Water\n\nIt **evaporates**, then it rains.\n\n| Stage | Share |\n|---|---|\n| Sea | 86% |\n"


def by_goal(model, **scripts):
    """Each goal whose title starts with a keyword gets that keyword's answers, turn by turn."""
    model.on["work"] = lambda request: by_turn(*scripts[request.goal.split()[0]])


def asking_to_write(api, model, text="Write the notes", paths=("notes.md",), **settings):
    """A mission with a card for each path."""
    model.plan(*[(f"Draft {path}", []) for path in paths])
    model.on["work"] = lambda request: by_turn(
        say("The owner asked for this file.") + write(request.goal.split()[1], BRIEF), finish("Wrote it.")
    )
    return api.run(text, level="suggest", max_steps=len(paths), **settings)


def asking_to_send(api, model, texts):
    """A mission with a card of the webhook `hook` for each text."""
    model.plan(*[(f"Send {text}", []) for text in texts])
    model.on["work"] = lambda request: by_turn(
        call("call_webhook", connector="hook", payload={"text": request.goal.removeprefix("Send ")}), finish()
    )
    return api.run("Announce the sale", max_steps=len(texts))


def every_ending(api, model):
    """A finished mission whose goals are done, answered, failed and skipped."""
    model.plan(("Write the brief", []), ("Explain the cycle", []), ("Find the rainfall", []), ("Chart it", [2]))
    by_goal(
        model,
        Write=[
            say("I’ll read the notes first.") + call("read_file", path="long.txt"),
            write("brief.md", BRIEF),
            finish("The brief is in **brief.md**.", files=["brief.md"]),
        ],
        Explain=[say("Water rises, cools and falls.")],
        Find=[call("read_file", path="rain.csv"), finish("There is no rainfall data.", "failed")],
    )
    return api.run("Research the water cycle", {"long.txt": "drop\n" * 400 + "THE END"}, max_steps=5)


def every_card(api, model, webhook):
    """One pending card of each kind, by kind."""
    asking_to_write(api, model)
    model.plan("Do the work")
    model.work(call("ask_human", question="Which quarter should the report cover?"), finish())
    api.run("Prepare the quarterly report")
    model.work(call("list_files"))
    api.run("Tidy the archive", auto_escalate=False)
    api.run("Summarise the support tickets", budget_usd="0.01")
    model.work(call("call_webhook", connector="hook", payload={"text": "Shipped", "count": 2}), finish())
    webhook.hangs_up = True
    sender = api.run("Announce the release")
    api.decide(next(card for card in api.cards() if card["mission_id"] == sender["id"]), "approve")
    api.go_on(sender)
    model.on["plan"] = Error(401, "The key is wrong.")
    api.run("Translate the manual")
    return {card["kind"]: card for card in api.cards()}


def with_deliverable(api, mission_id, path, content):
    """The file is in its workspace, and is handed over, also by a mission that has gone on since."""
    api.upload(mission_id, path, content)
    with api.scope():
        workspaces.history(Mission.objects.get(pk=mission_id).workspace).keep(kept_name(mission_id), [path])
        values = {"at": timezone.now(), "outcome": "reviewed", "deliverables": [Deliverable(path, len(content))]}
        Handover.objects.update_or_create(mission_id=mission_id, defaults=values)
        Mission.objects.filter(pk=mission_id).update(has_handed_over=True)
