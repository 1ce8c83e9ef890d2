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
            name="Uptime",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seen_at", models.DateTimeField()),
            ],
        ),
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
            name="Heartbeat",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("process", models.CharField(max_length=23)),
                (
                    "job",
                    models.CharField(
                        choices=[("web", "Web"), ("worker", "Worker"), ("scheduler", "Scheduler")], max_length=10
                    ),
                ),
                ("at", models.DateTimeField()),
                ("awake", models.CharField(default="", max_length=10)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("process", "job"), name="one_heartbeat_per_job")],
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
            name="Probe",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(max_length=23)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reachable", models.BooleanField()),
                ("found", models.JSONField()),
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
            name="Schedule",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.CharField(max_length=100)),
                ("mission", models.JSONField()),
                ("timing", models.JSONField()),
                ("own_workspace", models.CharField(max_length=50)),
                ("if_waiting", models.CharField(default="replace", max_length=10)),
                ("enabled", models.BooleanField(default=True)),
                ("next_at", models.DateTimeField(null=True)),
                ("zone", models.CharField(max_length=64)),
                ("last_mission_id", models.CharField(default="", max_length=23)),
                ("version", models.PositiveIntegerField(default=0)),
                ("request_key", models.CharField(max_length=200, null=True)),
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
            name="Slot",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("number", models.PositiveIntegerField()),
                ("due_at", models.DateTimeField()),
                (
                    "fate",
                    models.CharField(
                        choices=[
                            ("ran", "Ran"),
                            ("replaced", "Replaced"),
                            ("skipped", "Skipped"),
                            ("missed", "Missed"),
                            ("no_budget", "No Budget"),
                            ("failed", "Failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("detail", models.TextField(default="")),
                ("count", models.PositiveIntegerField(default=1)),
                ("mission_id", models.CharField(default="", max_length=23)),
                (
                    "schedule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="nightshift.schedule",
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
            model_name="probe",
            constraint=models.UniqueConstraint(fields=("tenant", "subject"), name="one_probe_per_subject"),
        ),
        migrations.AddConstraint(
            model_name="reporthour",
            constraint=models.UniqueConstraint(fields=("tenant",), name="one_report_hour"),
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(fields=["next_at"], name="schedule_due"),
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(fields=["tenant", "id"], name="schedule_by_time"),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.UniqueConstraint(fields=("tenant", "request_key"), name="one_schedule_per_key"),
        ),
        migrations.AddConstraint(
            model_name="slot",
            constraint=models.UniqueConstraint(fields=("schedule", "number"), name="one_slot_per_number"),
        ),
    ]
