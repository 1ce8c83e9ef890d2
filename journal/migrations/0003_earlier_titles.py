"""Gives the missions that are there their titles, and their results entries."""

from itertools import islice

from django.db import migrations

from journal.folding import folded_words


def fill(apps, editor):
    Event, Title = apps.get_model("journal", "Event"), apps.get_model("journal", "Title")
    launches = Event._base_manager.filter(seq=1).values("tenant_id", "mission_id", "at", "text").iterator()
    while batch := list(islice(launches, 1000)):
        Title._base_manager.bulk_create(Title(**each, heading=" ".join(folded_words(each["text"]))) for each in batch)
    result = "json_extract(e.data, '$.result')" if editor.connection.vendor == "sqlite" else "e.data ->> 'result'"
    with editor.connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO journal_entry (tenant_id, event_id, mission_id, is_due, path, heading, text)"
            f" SELECT e.tenant_id, e.id, e.mission_id, false, '', t.heading, e.text || ' ' || coalesce({result}, '')"
            " FROM journal_event e JOIN journal_title t ON t.mission_id = e.mission_id"
            " WHERE e.kind IN ('goal.done', 'goal.answered', 'goal.failed')"
        )


class Migration(migrations.Migration):
    dependencies = [("journal", "0002_titles_and_entries")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
