import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenants.db


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("missions", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Considered",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("settings", models.CharField(max_length=64)),
                (
                    "claim",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="missions.action"
                    ),
                ),
                (
                    "mission",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="considered", to="missions.mission"
                    ),
                ),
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
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Hive",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.CharField(max_length=50)),
                ("last_post_at", models.DateTimeField(default=django.utils.timezone.now)),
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
        ),
        migrations.CreateModel(
            name="Morning",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("claimed_until", models.DateTimeField(null=True)),
                ("title", models.TextField(default="")),
                ("report", models.JSONField(null=True)),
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
        ),
        migrations.CreateModel(
            name="Narration",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[("writing", "Writing"), ("answered", "Answered"), ("failed", "Failed")],
                        default="writing",
                        max_length=10,
                    ),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("retry_at", models.DateTimeField(null=True)),
                ("model", models.CharField(default="", max_length=200)),
                ("sentences", models.JSONField(default=list)),
                ("dropped", models.JSONField(default=list)),
                ("problem", models.TextField(default="")),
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
        ),
        migrations.CreateModel(
            name="Payment",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("payee", models.CharField(max_length=50)),
                ("amount", models.BigIntegerField()),
                ("memo", models.TextField()),
                ("mission_id", models.CharField(default="", max_length=23)),
                ("approved_by", models.TextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("unknown", "Unknown"),
                            ("settled", "Settled"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("detail", models.TextField(default="")),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("accepted", models.BooleanField(default=False)),
                ("sent_at", models.DateTimeField()),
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
        ),
        migrations.CreateModel(
            name="Post",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("text", models.TextField()),
                ("author", models.CharField(max_length=200)),
                ("by_agent", models.BooleanField(default=False)),
                ("mission_id", models.CharField(default="", max_length=23)),
                ("tainted_by", models.TextField(default="")),
                ("seen_by_tick", models.BooleanField(default=False)),
                ("wakes_tick", models.BooleanField(default=True)),
                (
                    "hive",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="nightshift.hive",
                    ),
                ),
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
        ),
        migrations.CreateModel(
            name="ReportHour",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.PositiveSmallIntegerField(default=7)),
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
        ),
        migrations.CreateModel(
            name="Autopilot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("enabled", models.BooleanField(default=False)),
                ("interval_sec", models.PositiveIntegerField(default=30)),
                ("level", models.CharField(default="suggest", max_length=10)),
                ("instructions", models.TextField(default="")),
                ("working_hours", models.JSONField(null=True)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_ended_at", models.DateTimeField(null=True)),
                ("last_summary", models.TextField(default="")),
                ("looked_at", models.DateTimeField(null=True)),
                ("seen_settings", models.CharField(default="", max_length=64)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("paused_since", models.DateTimeField(null=True)),
                ("paused_because", models.TextField(default="")),
                ("halted_at", models.DateTimeField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                ("fence", models.PositiveIntegerField(default=0)),
                ("called_off", models.BooleanField(default=False)),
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
                    models.Index(condition=models.Q(("enabled", True)), fields=["due_at"], name="autopilot_due")
                ],
                "constraints": [models.UniqueConstraint(fields=("tenant",), name="one_autopilot")],
            },
        ),
        migrations.AddConstraint(
            model_name="hive",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="one_hive_name"),
        ),
        migrations.AddConstraint(
            model_name="morning",
            constraint=models.UniqueConstraint(fields=("tenant", "day"), name="one_morning_a_day"),
        ),
        migrations.AddIndex(
            model_name="narration",
            index=models.Index(fields=["tenant", "started_at"], name="narration_by_time"),
        ),
        migrations.AddConstraint(
            model_name="narration",
            constraint=models.UniqueConstraint(fields=("tenant", "digest"), name="one_narration_of_facts"),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(fields=["tenant", "id"], name="payment_by_time"),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(fields=["tenant", "status", "sent_at"], name="payment_by_status"),
        ),
        migrations.AddIndex(
            model_name="post",
            index=models.Index(fields=["hive", "id"], name="post_by_hive"),
        ),
        migrations.AddIndex(
            model_name="post",
            index=models.Index(fields=["tenant", "id"], name="post_by_time"),
        ),
        migrations.AddIndex(
            model_name="post",
            index=models.Index(
                condition=models.Q(("seen_by_tick", False)), fields=["tenant", "wakes_tick"], name="post_unseen"
            ),
        ),
        migrations.AddConstraint(
            model_name="reporthour",
            constraint=models.UniqueConstraint(fields=("tenant",), name="one_report_hour"),
        ),
    ]
