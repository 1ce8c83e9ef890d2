"""New schedules use economy by default. Those of 0.1.0 keep the tier that they had."""

from django.db import migrations


def keep_standard_tier(apps, schema_editor):
    for schedule in apps.get_model("nightshift", "Schedule").objects.all():
        schedule.mission.setdefault("economy", False)
        schedule.save(update_fields=["mission"])


class Migration(migrations.Migration):
    dependencies = [("nightshift", "0001_initial")]
    operations = [migrations.RunPython(keep_standard_tier)]
