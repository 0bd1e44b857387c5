import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
from django.db import migrations, models

import workflows.models.base


class Migration(migrations.Migration):
    """Creates each table in one step, for a new database. Django is several times slower on the steps it replaces."""

    replaces = [
        ("tasks_inbox", "0001_initial"),
        ("tasks_inbox", "0002_append_only"),
        ("tasks_inbox", "0003_exclude_in_any_case"),
    ]

    initial = True

    dependencies = [
        ("workflows", "0009_access"),
    ]

    operations = [
        migrations.CreateModel(
            name="Preferences",
            fields=[
                (
                    "member",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="workflows.member",
                    ),
                ),
                ("timezone", models.CharField(blank=True, max_length=64)),
                ("decimal_mark", models.CharField(blank=True, max_length=1)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workflow", models.CharField(max_length=128)),
                ("step", models.CharField(max_length=128)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("assigned", "Assigned"),
                            ("completed", "Completed"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        max_length=16,
                    ),
                ),
                ("title", models.TextField()),
                ("task_type", models.CharField(max_length=256)),
                ("route", models.TextField(null=True)),
                ("priority", models.PositiveSmallIntegerField()),
                ("payload", workflows.models.base.DataField(null=True)),
                ("approves", workflows.models.base.DataField(null=True)),
                ("outcomes", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("form", workflows.models.base.DataField(null=True)),
                ("outcome_forms", workflows.models.base.DataField(default=dict)),
                ("defaults", workflows.models.base.DataField(default=dict)),
                ("workflow_roles", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("task_roles", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("runtime_roles", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "effective_roles",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None),
                ),
                ("distinct_from", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("excluded", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("assignee", models.CharField(max_length=150, null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("outcome", models.TextField(null=True)),
                ("data", workflows.models.base.DataField(null=True)),
                ("completed_by", models.CharField(max_length=150, null=True)),
                ("on_behalf_of", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tasks", to="workflows.run"
                    ),
                ),
                (
                    "step_run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workflows.steprun",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="task_by_tenant"),
                    models.Index(fields=["tenant", "status", "id"], name="task_by_status"),
                    models.Index(
                        condition=models.Q(("ended_at", None)),
                        fields=["tenant", "-priority", "due_at", "id"],
                        name="task_by_priority",
                    ),
                    models.Index(
                        condition=models.Q(("ended_at", None)),
                        fields=["tenant", "due_at", "-priority", "id"],
                        name="task_by_due",
                    ),
                    models.Index(
                        condition=models.Q(("ended_at", None)), fields=["tenant", "assignee"], name="task_by_assignee"
                    ),
                    django.contrib.postgres.indexes.GinIndex(
                        condition=models.Q(("ended_at", None)), fields=["effective_roles"], name="task_by_role"
                    ),
                    models.Index(
                        condition=models.Q(("completed_by__isnull", False)),
                        fields=["tenant", "completed_by", "ended_at"],
                        name="task_completed_by",
                    ),
                    models.Index(
                        condition=models.Q(("on_behalf_of__isnull", False)),
                        fields=["tenant", "on_behalf_of", "ended_at"],
                        name="task_on_behalf_of",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["open", "assigned", "completed", "withdrawn"])),
                        name="task_status",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status__in", ["completed", "withdrawn"]), ("ended_at__isnull", False)),
                            models.Q(
                                models.Q(("status__in", ["completed", "withdrawn"]), _negated=True),
                                ("ended_at__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="task_ended",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("assignee", None), ("status", "open")),
                            models.Q(("assignee__isnull", False), ("status", "assigned")),
                            ("status__in", ("completed", "withdrawn")),
                            _connector="OR",
                        ),
                        name="task_assignee",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("completed_by__isnull", False), ("outcome__isnull", False), ("status", "completed")
                            ),
                            models.Q(
                                models.Q(("status", "completed"), _negated=True),
                                ("completed_by", None),
                                ("outcome", None),
                            ),
                            _connector="OR",
                        ),
                        name="task_completion",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("typed", workflows.models.base.DataField()),
                ("saved_at", models.DateTimeField()),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.member"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="drafts",
                        to="tasks_inbox.task",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("task", "member"), name="draft_per_person")],
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=255)),
                ("size", models.PositiveIntegerField()),
                ("content", models.BinaryField()),
                ("added_by", models.CharField(max_length=150)),
                ("added_at", models.DateTimeField()),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="attachments", to="tasks_inbox.task"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="TaskEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("type", models.CharField(max_length=32)),
                ("actor", models.CharField(max_length=150, null=True)),
                ("at", models.DateTimeField()),
                ("data", workflows.models.base.DataField()),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="tasks_inbox.task"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Absence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("recorded_by", models.CharField(max_length=150)),
                ("by_operator", models.BooleanField()),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.member"
                    ),
                ),
                (
                    "substitute",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.member"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["tenant", "id"], name="absence_by_tenant")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("end__gt", models.F("start"))), name="absence_has_length"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("member", models.F("substitute")), _negated=True), name="absence_of_another"
                    ),
                ],
            },
        ),
        migrations.RunSQL(
            sql=[
                "\n    CREATE FUNCTION stepwell_keep_task_history() RETURNS trigger LANGUAGE plpgsql AS $$\n    BEGIN\n        IF EXISTS (SELECT FROM tasks_inbox_task WHERE id = OLD.task_id) THEN\n            RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n        RETURN NULL;\n    END $$\n"
            ],
            reverse_sql="DROP FUNCTION stepwell_keep_task_history",
        ),
        migrations.RunSQL(
            sql="CREATE TRIGGER append_only BEFORE UPDATE ON tasks_inbox_taskevent FOR EACH ROW EXECUTE FUNCTION stepwell_refuse_change()",
            reverse_sql="DROP TRIGGER append_only ON tasks_inbox_taskevent",
        ),
        migrations.RunSQL(
            sql="CREATE CONSTRAINT TRIGGER goes_with_its_task AFTER DELETE ON tasks_inbox_taskevent DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stepwell_keep_task_history()",
            reverse_sql="DROP TRIGGER goes_with_its_task ON tasks_inbox_taskevent",
        ),
    ]
