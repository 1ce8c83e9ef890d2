import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenants.db


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Goal",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("number", models.PositiveIntegerField()),
                ("plan", models.PositiveIntegerField(default=0)),
                ("title", models.TextField()),
                ("after", models.JSONField(default=list)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                            ("answered", "Answered"),
                            ("failed", "Failed"),
                            ("skipped", "Skipped"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("verified", models.BooleanField(default=False)),
                ("result", models.TextField(default="")),
                ("files", models.JSONField(default=list)),
                ("caveats", models.JSONField(default=list)),
                ("iterations", models.PositiveIntegerField(default=0)),
                ("wake_at", models.DateTimeField(null=True)),
                ("needs_person", models.BooleanField(default=False)),
                ("advice", models.TextField(default="")),
                ("last_message", models.PositiveIntegerField(default=0)),
                ("first_message", models.PositiveIntegerField(default=0)),
                ("brief", models.TextField(default="")),
                ("notes_seen", models.PositiveIntegerField(default=0)),
                ("prefix", models.JSONField(null=True)),
                ("claim", models.JSONField(null=True)),
                ("contradicted", models.BooleanField(default=False)),
                ("stuck_on", models.TextField(default="")),
                ("grace", models.PositiveIntegerField(default=0)),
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
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("number", models.PositiveIntegerField()),
                ("message_number", models.PositiveIntegerField()),
                ("call_id", models.TextField()),
                ("tool", models.CharField(max_length=200)),
                ("arguments", models.JSONField(default=dict)),
                ("title", models.TextField()),
                ("effect", models.CharField(default="", max_length=10)),
                ("target", models.TextField(default="")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("proposed", "Proposed"),
                            ("waiting", "Waiting"),
                            ("approved", "Approved"),
                            ("running", "Running"),
                            ("unknown", "Unknown"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("rejected", "Rejected"),
                            ("skipped", "Skipped"),
                        ],
                        default="proposed",
                        max_length=10,
                    ),
                ),
                ("allowed_by", models.TextField(default="")),
                ("basis", models.CharField(default="", max_length=64)),
                ("edited", models.BooleanField(default=False)),
                ("same_as", models.CharField(default="", max_length=23)),
                ("awaited", models.BooleanField(default=False)),
                ("result", models.TextField(default="")),
                ("outside", models.TextField(default="")),
                ("links", models.TextField(default="")),
                ("changed_paths", models.JSONField(default=list)),
                ("ended_at", models.DateTimeField(null=True)),
                ("fingerprint", models.JSONField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.tenant",
                    ),
                ),
                (
                    "goal",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="missions.goal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Mission",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("text", models.TextField()),
                ("settings", models.JSONField()),
                ("notes", models.JSONField(default=list)),
                ("offline", models.BooleanField(default=False)),
                ("scripted", models.BooleanField(default=False)),
                ("launched_by", models.CharField(max_length=200)),
                ("schedule_id", models.CharField(default="", max_length=23)),
                ("last_run", models.TextField(default="")),
                ("idempotency_key", models.CharField(max_length=200, null=True)),
                ("request_digest", models.CharField(default="", max_length=64)),
                ("errand", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("backlog", "Backlog"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("paused", "Paused"),
                            ("finished", "Finished"),
                        ],
                        default="backlog",
                        max_length=10,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("budget", "Budget"),
                            ("doom_loop", "Doom Loop"),
                            ("brain_error", "Brain Error"),
                            ("person", "Person"),
                            ("completed", "Completed"),
                            ("max_steps", "Max Steps"),
                            ("deadline", "Deadline"),
                            ("failed", "Failed"),
                            ("guardrail", "Guardrail"),
                            ("stopped", "Stopped"),
                        ],
                        default="",
                        max_length=12,
                    ),
                ),
                ("detail", models.TextField(default="")),
                ("held_by", models.CharField(default="", max_length=10)),
                ("verified", models.BooleanField(default=False)),
                ("steps", models.PositiveIntegerField(default=0)),
                ("spent", models.BigIntegerField(default=0)),
                ("active_sec", models.FloatField(default=0)),
                ("active_since", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("output_removed_at", models.DateTimeField(null=True)),
                ("last_seq", models.PositiveIntegerField(default=0)),
                ("last_action", models.PositiveIntegerField(default=0)),
                ("tainted_by", models.TextField(default="")),
                ("prepared", models.BooleanField(default=False)),
                ("has_read", models.BooleanField(default=False)),
                ("plan_errors", models.JSONField(default=list)),
                ("plan_advice", models.TextField(default="")),
                ("notes_planned", models.PositiveIntegerField(default=0)),
                ("checks_passed", models.PositiveIntegerField(null=True)),
                ("trouble", models.JSONField(default=dict)),
                ("brain_failures", models.PositiveIntegerField(default=0)),
                ("context_tokens", models.PositiveIntegerField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("not_before", models.DateTimeField(null=True)),
                ("in_line", models.BooleanField(default=False)),
                ("leased", models.BooleanField(default=False)),
                ("fence", models.PositiveIntegerField(default=0)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("crashes", models.PositiveIntegerField(default=0)),
                ("needs_recovery", models.BooleanField(default=False)),
                ("pinned_until", models.DateTimeField(null=True)),
                (
                    "errand_for",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="missions.mission"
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
        migrations.AddField(
            model_name="goal",
            name="mission",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="goals", to="missions.mission"
            ),
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("action", "Action"),
                            ("question", "Question"),
                            ("outcome_unknown", "Outcome Unknown"),
                            ("doom_loop", "Doom Loop"),
                            ("budget", "Budget"),
                            ("brain_error", "Brain Error"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("decided", "Decided"),
                            ("withdrawn", "Withdrawn"),
                            ("expired", "Expired"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                ("title", models.TextField()),
                ("tool", models.CharField(default="", max_length=200)),
                ("arguments", models.JSONField(default=dict)),
                ("agent_says", models.TextField(default="")),
                ("why_it_asks", models.TextField(default="")),
                ("preview", models.JSONField(default=dict)),
                ("expires_at", models.DateTimeField(null=True)),
                ("decision", models.CharField(default="", max_length=10)),
                ("note", models.TextField(default="")),
                ("decided_by", models.CharField(default="", max_length=200)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "action",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="missions.action"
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
                (
                    "mission",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="missions.mission"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="action",
            name="mission",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="missions.mission"
            ),
        ),
        migrations.CreateModel(
            name="OwnBrain",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.JSONField()),
                ("allowed_host", models.CharField(default="", max_length=300)),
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
            name="Rule",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("allows", models.BooleanField(default=True)),
                ("tool", models.CharField(max_length=200)),
                ("target", models.TextField(default="")),
                ("schedule_id", models.CharField(default="", max_length=23)),
                ("after_outside_content", models.BooleanField(default=False)),
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("created_by", models.CharField(max_length=200)),
                ("uses", models.PositiveIntegerField(default=0)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "mission",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="missions.mission"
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
            name="Workspace",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.CharField(default="", max_length=50)),
                ("host_folder", models.TextField(default="")),
                ("repository", models.TextField(default="")),
                ("setup_command", models.TextField(default="")),
                ("set_up", models.BooleanField(default=False)),
                ("tainted_by", models.TextField(default="")),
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
        migrations.AddField(
            model_name="mission",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="missions.workspace"
            ),
        ),
        migrations.CreateModel(
            name="KnownModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("api_url", models.TextField()),
                ("model", models.TextField()),
                ("traits", models.JSONField()),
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
                "constraints": [models.UniqueConstraint(fields=("tenant", "api_url", "model"), name="one_known_model")],
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.CharField(default=tenants.db.new_id, max_length=23, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("number", models.PositiveIntegerField()),
                ("body", models.JSONField()),
                ("fingerprint", models.JSONField(null=True)),
                (
                    "goal",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="missions.goal",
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
                "constraints": [models.UniqueConstraint(fields=("goal", "number"), name="one_message_per_number")],
            },
        ),
        migrations.AddConstraint(
            model_name="goal",
            constraint=models.UniqueConstraint(fields=("mission", "number"), name="one_goal_per_number"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["tenant", "id"], name="approval_by_time"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["tenant", "status", "id"], name="approval_by_status"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["tenant", "status", "mission", "id"], name="approval_by_mission"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["goal", "message_number"], name="action_by_message"),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.UniqueConstraint(fields=("mission", "number"), name="one_action_per_number"),
        ),
        migrations.AddConstraint(
            model_name="ownbrain",
            constraint=models.UniqueConstraint(fields=("tenant",), name="one_brain"),
        ),
        migrations.AddIndex(
            model_name="rule",
            index=models.Index(fields=["tenant", "mission"], name="rule_by_scope"),
        ),
        migrations.AddConstraint(
            model_name="workspace",
            constraint=models.UniqueConstraint(
                condition=models.Q(("name", ""), _negated=True), fields=("tenant", "name"), name="one_workspace_name"
            ),
        ),
        migrations.AddIndex(
            model_name="mission",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="mission_due"),
        ),
        migrations.AddIndex(
            model_name="mission",
            index=models.Index(fields=["finished_at"], name="mission_by_end"),
        ),
        migrations.AddIndex(
            model_name="mission",
            index=models.Index(fields=["tenant", "id"], name="mission_by_time"),
        ),
        migrations.AddIndex(
            model_name="mission",
            index=models.Index(fields=["tenant", "status", "id"], name="mission_by_status"),
        ),
        migrations.AddIndex(
            model_name="mission",
            index=models.Index(condition=models.Q(("errand", True)), fields=["tenant", "id"], name="errand_by_time"),
        ),
        migrations.AddConstraint(
            model_name="mission",
            constraint=models.UniqueConstraint(fields=("tenant", "idempotency_key"), name="one_launch_per_key"),
        ),
    ]
