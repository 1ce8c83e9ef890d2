import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("mission_id", models.CharField(default="", max_length=23)),
                ("seq", models.PositiveIntegerField(null=True)),
                ("goal_id", models.CharField(default="", max_length=23)),
                ("kind", models.CharField(max_length=40)),
                ("text", models.TextField()),
                ("data", models.JSONField(default=dict)),
                ("tainted", models.BooleanField(default=False)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.tenant",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant", "at", "mission_id"], name="event_by_time"),
                    models.Index(fields=["tenant", "kind", "at"], name="event_by_kind"),
                ],
                "constraints": [models.UniqueConstraint(fields=("mission_id", "seq"), name="one_event_per_number")],
            },
        ),
    ]
