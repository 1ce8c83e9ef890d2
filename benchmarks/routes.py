"""Every GET route of the access table, as an owner who is the administrator too."""

import gc
import time
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks import history
from benchmarks.measuring import milliseconds
from journal.models import Event
from missions.models import Action, Goal, Mission
from tenants.accounts import find_tenant
from tenants.models import Member, Role
from tenants.scoping import in_tenant
from tests.pages import scenes
from tests.pages.access_table import PARAMETERS, ROUTES

MISSIONS_A_DAY = 100
TRIES = 20
ENOUGH_SEC = 1.5
# Exports of everything take as long as there is to export, so they are timed by the event.
EXPORTS = ("/journal/export/", "/v1/journal/export", "/settings/data/export/")
ASKS_THE_MODEL = "/v1/brain/propose-actions"


def _signed_in(**options):
    user, client = User.objects.create(username="visitor", is_superuser=True), Client(**options)
    Member.objects.create(user=user, role=Role.OWNER)
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def new_session():
    with in_tenant(find_tenant()):
        return _signed_in().cookies["sessionid"].value


class Visitor:
    def __init__(self, api, model):
        """The tenant must have no mission yet."""
        self.api = api
        api.post("/connectors", name="hook", kind="webhook", url=f"{model.url}/hook")
        self.waiting = scenes.asking_to_write(api, model)["id"]
        with api.scope():
            self.client = _signed_in(headers={"Authorization": f"Bearer {api.token}"})
            self.values = {name: find() for name, find in PARAMETERS.items()}

    def look_at(self, mission_id):
        scenes.with_deliverable(self.api, mission_id, self.values["path"], b"picture")
        with self.api.scope():
            goal, action = (table.objects.filter(mission=mission_id).first().pk for table in (Goal, Action))
        self.values |= {"mission_id": mission_id, "goal_id": goal, "action_id": action}

    def get(self, route):
        response = self.client.get(route.format(**self.values))
        response.getvalue()
        assert response.status_code in (200, 302, 405) or "{code}" in route, (route, response.status_code)
        return response

    def routes(self):
        return [
            route for route in ROUTES if route not in (*EXPORTS, ASKS_THE_MODEL) and self.get(route).status_code != 405
        ]

    def queries(self, route):
        with CaptureQueriesContext(connection) as made:
            self.get(route)
        return [query["sql"] for query in made]

    def time(self, routes):
        """In rounds, so that a slow moment of the machine falls on all alike. A slow route gets fewer tries."""
        found = {route: {"queries": len(self.queries(route)), "times": []} for route in routes}
        for number in range(TRIES):
            cache.clear()  # or these tries would add up to the limit on downloads
            for route in routes:
                if number < 3 or sum(found[route]["times"]) < ENOUGH_SEC * 1000:
                    found[route]["times"].append(milliseconds(self.get, route))
        return found

    def export_rate(self, kind):
        started, lines = time.perf_counter(), 0
        for chunk in self.client.get(f"/v1/journal/export?format={kind}").streaming_content:
            if (lines := lines + chunk.count(b"\n")) >= 50_000:
                break
        return lines / (time.perf_counter() - started)


def seed(api, model, missions):
    """The last days are the same whatever the size: a larger history only reaches further back."""
    visitor = Visitor(api, model)
    finished = [history.writing(api, model, goals, files) for goals, files in ((7, 5), (5, 5), (3, 5))]
    finished += [scenes.every_ending(api, model)["id"], history.approved(api, model)]
    visitor.look_at(finished[0])
    history.copy(finished, missions // len(finished), timedelta(days=len(finished) / MISSIONS_A_DAY))
    history.copy([visitor.waiting], 19, timedelta(minutes=30))
    return visitor


def _questions(days):
    half_way = timezone.localdate() - timedelta(days=days // 2)
    searches = {
        "a word in most events": "q=chapter",
        "a rare word": "q=batch4320",
        "a word in none": "q=absent",
        "a prefix": "q=chap*",
        "a phrase": 'q="water cycle"',
        "a kind": "kind=goal.failed",
        "a common word in one mission": "q=chapter&mission_id={mission_id}",
        "a common word in a kind that lacks it": "q=chapter&kind=goal.failed",
        "a common word, until a day half way back": f"q=chapter&until={half_way}",
        "a common word, on that day alone": f"q=chapter&since={half_way}&until={half_way}",
        "a title with a result": "q=handbook+written",
        "a title that most missions have": "mission=handbook",
        "a title that none has": "mission=absent",
        "a common word and a common title": "q=chapter&mission=handbook",
        "Japanese that no event holds": "q=報告",
    }
    return {f"Search for {name}": f"/v1/journal?{query}" for name, query in searches.items()} | {
        "Search of missions for a word in none": "/missions/?q=absent",
        "The summary and facts of 7 days": "/v1/night-shift/summary?hours=168",
        "The summary and facts of the whole journal": f"/v1/night-shift/summary?hours={days * 24 + 1}",
    }


def measure(missions, waiting):
    gc.freeze()  # as `autonomy up` does
    with history.default_tenant() as (api, model):
        visitor = seed(api, model, missions)
        model.requests.clear()  # a server does not hold these, and each full collection would walk through them
        with api.scope():
            found = {"size": (Event.objects.count(), Mission.objects.count())}
        routes = visitor.routes()
        found["routes"] = visitor.time(routes)
        questions = _questions(missions // MISSIONS_A_DAY)
        found["questions"] = dict(zip(questions, visitor.time(questions.values()).values(), strict=True))
        found["exports"] = {kind: visitor.export_rate(kind) for kind in ("jsonl", "csv")}
        if waiting:
            history.add_waiting(api, model, waiting)
            found["waiting"] = visitor.time(routes)
        api.put("/autonomy/config", brain_provider=None)  # its server ends here
        return found
