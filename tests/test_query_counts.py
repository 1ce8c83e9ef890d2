"""No page or API route makes a query for each row, or reads a whole history."""

import re
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks import history
from benchmarks.routes import Visitor
from missions.loop.worker.sweep import due_missions
from tenants.models import Invitation, Member, Role
from tenants.notifications.models import Channel
from tests.pages import scenes
from tests.pages.access_table import PARAMETERS
from tests.support.missions import LocalApi

MOST_QUERIES, MOST_FOR_THE_REPORT = 18, 30
LONG_TABLES = "journal_event|tenants_charge|missions_(mission|goal|action|approval)"
WALK = re.compile(rf"SCAN ({LONG_TABLES})\b|SEARCH ({LONG_TABLES}) .*\(tenant_id=\?\)")


def walks(sql):
    """The steps of SQLite's plan that read all of a tenant's rows, with no limit to stop them."""
    if not sql.startswith("SELECT") or " LIMIT " in sql:
        return []
    with connection.cursor() as cursor:
        return [step for *_, step in cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall() if WALK.match(step)]


def add_one_of_everything(api, model, visitor, name):
    api.post("/connectors", name=name, kind="webhook", url=f"{model.url}/hook")
    api.post("/hives", name=name)
    api.post(f"/hives/{visitor.values['hive_id']}/posts", text=name)
    api.post("/actions", action="call_webhook", arguments={"connector": name, "payload": {}})
    LocalApi(api.tenant)
    LocalApi.of_new_tenant(name)
    with api.scope():
        Member.objects.create(user=User.objects.create(username=name), role=Role.VIEWER)
        Channel.objects.create(name=name, kind="slack")
        Invitation.objects.create(digest=name, role=Role.VIEWER, expires_at=timezone.now() + timedelta(days=1))
        for parameter in ("rule_id", "schedule_id", "payment_id"):
            PARAMETERS[parameter]()


def test_each_route_makes_few_queries_and_no_more_as_the_data_grows(api, model):
    visitor = Visitor(api, model)
    missions = [history.writing(api, model, goals=1, files=1), scenes.every_ending(api, model)["id"]]
    missions += [history.approved(api, model), visitor.waiting]
    add_one_of_everything(api, model, visitor, "first")
    visitor.look_at(missions[0])
    routes = visitor.routes()
    before = {route: len(visitor.queries(route)) for route in routes}

    history.copy(missions, 5, timedelta(minutes=10))
    for name in ("second", "third"):
        add_one_of_everything(api, model, visitor, name)
    visitor.look_at(history.writing(api, model, goals=3, files=2))
    visitor.get("/v1/night-shift/narrative")  # the first request for new facts asks the model, as it did above
    made = {route: visitor.queries(route) for route in routes}
    after = {route: len(queries) for route, queries in made.items()}

    assert len(after) > 80
    assert {route: (before[route], count) for route, count in after.items() if count > before[route]} == {}
    most = {route: MOST_FOR_THE_REPORT if "night-shift" in route else MOST_QUERIES for route in after}
    assert {route: count for route, count in after.items() if count > most[route]} == {}
    if connection.vendor == "sqlite":  # PostgreSQL rightly scans tables this small
        with CaptureQueriesContext(connection) as sweep:
            due_missions(10)
        made["the sweep"] = [query["sql"] for query in sweep]
        assert [(who, step) for who in made for sql in made[who] for step in walks(sql)] == []
