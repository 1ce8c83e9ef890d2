"""No page or API route makes a query for each row, or reads a whole history."""

import re
from datetime import timedelta
from itertools import chain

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

MOST_QUERIES, MOST_FOR_THE_REPORT = 21, 34
LONG_TABLES = "journal_event|tenants_charge|missions_(mission|goal|action|approval)"
WALK = re.compile(rf"SCAN ({LONG_TABLES})\b|SEARCH ({LONG_TABLES}) .*\(tenant_id=\?\)")
# These show that the check can fail.
LIMITED_BUT_WHOLE = {
    "SELECT id FROM missions_mission WHERE text = 'absent' LIMIT 1",
    "SELECT id FROM journal_event ORDER BY text LIMIT 20",
}


def walks(sql):
    """The steps of SQLite's plan that go through all of a tenant's rows, unless a limit stops them."""
    if not sql.startswith("SELECT"):
        return []
    with connection.cursor() as cursor:
        return [step for *_, step in cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall() if WALK.match(step)]


def work_of(sql):
    """The instructions that SQLite runs for it."""
    run = []
    connection.connection.set_progress_handler(lambda: run.append(None), 1)
    connection.connection.execute(sql).fetchall()
    connection.connection.set_progress_handler(None, 0)
    return len(run)


def reading_it_all(queries, missions):
    """The walks whose work grows with the history, once there is more of it than a page shows."""
    history.copy(missions, 60, timedelta(days=1))
    before = {sql: work_of(sql) for sql in set(queries) if walks(sql)}
    history.copy(missions, 60, timedelta(days=70))
    return {sql for sql, work in before.items() if work_of(sql) > work * 1.2}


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
        queries = [*chain(*made.values()), *(query["sql"] for query in sweep)]
        assert reading_it_all([*queries, *LIMITED_BUT_WHOLE], missions) == LIMITED_BUT_WHOLE
