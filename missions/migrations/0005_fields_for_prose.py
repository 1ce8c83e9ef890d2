"""Fills the fields for what earlier code read out of sentences. The wordings here are those of 0.1.0."""

import re

from django.db import migrations
from django.db.models import Q


def each(rows, *fields):
    """Read first, as SQLite can't update a table safely while it is being read."""
    return list(rows.values_list("pk", *fields))


def fill_missions(apps, schema_editor):
    missions = apps.get_model("missions", "Mission").objects
    missions.filter(prepared=True).update(phase="working")
    missions.filter(prepared=True, checks_passed__isnull=False).update(phase="checking")
    missions.filter(checks_passed=None).update(checks_passed=0)
    for pk, detail in each(missions.filter(reason="completed", detail__startswith="Completed,"), "detail"):
        missions.filter(pk=pk).update(caveat=re.sub(r"^Completed, (with a caveat\. |but )?", "", detail))


def fill_actions(apps, schema_editor):
    actions = apps.get_model("missions", "Action").objects
    actions.filter(status="skipped", result__startswith="Not run:").update(held_back="never_reached")
    turned_back = "Not fetched: use an address exactly as the owner, a search result or a fetched page's link gave it."
    actions.filter(status="failed", tool="fetch_url", result__contains=turned_back).update(held_back="made_up_address")


def described(hook):
    if hook["kind"] == "command":
        return f"The command {hook['command']} succeeds"
    if hook["kind"] == "file":
        return f"{hook['path']} holds “{hook['contains']}”" if hook.get("contains") else f"{hook['path']} exists"
    return f"In a model's judgement: {hook['criteria'][:500]}"


def fill_goals(apps, schema_editor):
    goals = apps.get_model("missions", "Goal").objects
    for pk, title, caveats, settings in each(goals.filter(plan=0), "title", "caveats", "mission__settings"):
        hooks = [hook for hook in settings.get("verification_hooks", []) if hook["when"] == "mission"]
        titles = [f"Make this check pass: {described(hook)}"[:2000].strip() for hook in hooks]
        failed = bool(caveats) and caveats[-1].startswith("Did not pass afterwards: ")
        if title in titles or failed:
            repairs = titles.index(title) if title in titles else None
            goals.filter(pk=pk).update(repairs_check=repairs, repair_failed=failed)


def fill_events(apps, schema_editor):
    events = apps.get_model("journal", "Event").objects
    for pk, data in each(events.filter(kind="mission.finished", text__startswith="No goal succeeded."), "data"):
        events.filter(pk=pk).update(data=data | {"through_goals": True})
    advices = ("Use list_files to see what is there.", "Use write_file to create it.")
    has_advice = Q(data__result__endswith=advices[0]) | Q(data__result__endswith=advices[1])
    for pk, data in each(events.filter(has_advice, kind="action.failed"), "data"):
        events.filter(pk=pk).update(data=data | {"advice": next(a for a in advices if data["result"].endswith(a))})


class Migration(migrations.Migration):
    dependencies = [("missions", "0004_named_fields"), ("journal", "0001_initial")]
    operations = [migrations.RunPython(fill) for fill in (fill_missions, fill_actions, fill_goals, fill_events)]
