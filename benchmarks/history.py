"""A long history, made quickly: the real loop runs a few missions, and SQL copies their rows back in time."""

from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import connection, models
from django.utils import timezone

from foundation.db import write
from journal.models import Entry, Event, Title
from missions.models import Action, Approval, Goal, Handover, Mission, Workspace
from tenants.accounts import find_tenant
from tenants.models import Charge
from tests.pages import scenes
from tests.support import model as script
from tests.support.missions import LocalApi

# Each table that is copied, and its column that names the mission. Only the loop reads conversations.
COPIED = {Mission: "id", Goal: "mission_id", Action: "mission_id", Approval: "mission_id"}
COPIED |= dict.fromkeys((Charge, Event, Handover, Title, Entry), "mission_id")
TIME_DIGITS = 13  # of an id


@contextmanager
def default_tenant():
    """Its owner's API, and the scripted model that is its brain."""
    with script.ScriptedModel() as model:
        settings.PRIVATE_HOSTS.append(model.host)
        api = LocalApi(find_tenant())
        api.use(model)
        yield api, model


def writing(api, model, goals, files):
    """A finished mission, each of whose goals writes some files and reads them back."""
    model.plan(*[f"Write chapter {number}" for number in range(goals)])

    def work(request):
        paths = [f"chapter-{request.goal.split()[-1]}/part-{number}.md" for number in range(files)]
        steps = [(script.write(path, f"{path}\n{scenes.BRIEF}"), script.call("read_file", path=path)) for path in paths]
        return script.by_turn(*(step for pair in steps for step in pair), script.finish("Written.", files=paths))

    model.on["work"] = work
    return api.run("Write the handbook of the water cycle", max_steps=goals + 1)["id"]


def approved(api, model):
    mission = scenes.asking_to_write(api, model)
    api.decide(next(card for card in api.cards() if card["mission_id"] == mission["id"]), "approve")
    return api.go_on(mission)["id"]


def copy(mission_ids, times, apart):
    """Copy these missions, with all that pages show of them, to each of `times` earlier moments."""
    now, marks = timezone.now(), ", ".join(["%s"] * len(mission_ids))
    ages = [apart * number for number in range(times, 0, -1)]
    copies = [(f"{int((now - age).timestamp() * 1e6):013x}", age.total_seconds()) for age in ages]
    chosen = {table: f"row.{column} IN ({marks})" for table, column in COPIED.items()}
    chosen[Workspace] = f"row.id IN (SELECT workspace_id FROM missions_mission WHERE id IN ({marks}))"
    with write(), connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE copies (stamp text PRIMARY KEY, age real)")
        cursor.executemany("INSERT INTO copies VALUES (%s, %s)", copies)
        for table, condition in chosen.items():
            fields = [field for field in table._meta.concrete_fields if not isinstance(field, models.AutoField)]
            name, columns = table._meta.db_table, ", ".join(f'"{field.column}"' for field in fields)
            cursor.execute(
                f"CREATE TEMPORARY TABLE originals AS SELECT * FROM {name} row WHERE {condition} ORDER BY id",
                mission_ids,
            )
            values = ", ".join(map(_copied_value, fields))
            cursor.execute(f"INSERT INTO {name} ({columns}) SELECT {values} FROM copies CROSS JOIN originals row")
            cursor.execute("DROP TABLE originals")
        cursor.execute("DROP TABLE copies")


def _copied_value(field):
    value = f'row."{field.column}"'
    if field.column in ("id", "workspace_id", "mission_id", "goal_id", "action_id"):
        return f"CASE WHEN {value} <> '' THEN stamp || substr({value}, {TIME_DIGITS + 1}) ELSE {value} END"
    if field.column == "event_id":  # the copy of that event
        same = f"e.mission_id = stamp || substr(o.mission_id, {TIME_DIGITS + 1}) AND e.seq = o.seq"
        return f"(SELECT e.id FROM journal_event o JOIN journal_event e ON {same} WHERE o.id = {value})"
    if isinstance(field, models.DateTimeField) and field.name not in ("due_at", "expires_at"):
        if connection.vendor == "sqlite":
            return f"strftime('%Y-%m-%d %H:%M:%f', {value}, -age || ' seconds')"
        return f"{value} - age * interval '1 second'"
    if (field.model, field.name) == (Event, "text"):  # so that the index of words has rare ones too
        return f"{value} || ' batch' || CAST(age AS integer)"
    return value


def add_waiting(api, model, count):
    """That many missions, each held by a card."""
    copy([scenes.asking_to_write(api, model)["id"]], count - 1, timedelta(seconds=4))


def add_waiting_to_default_tenant(count):
    with default_tenant() as (api, model):
        add_waiting(api, model, count)
