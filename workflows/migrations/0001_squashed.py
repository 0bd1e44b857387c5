import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import workflows.models.base


class Migration(migrations.Migration):
    """Creates each table in one step, for a new database. Django is several times slower on the steps it replaces."""

    replaces = [
        ("workflows", "0001_clock"),
        ("workflows", "0002_tables"),
        ("workflows", "0003_storage"),
        ("workflows", "0004_publications_and_jobs"),
        ("workflows", "0005_mishaps"),
        ("workflows", "0006_nodes"),
        ("workflows", "0007_conversations"),
        ("workflows", "0008_restarts"),
        ("workflows", "0009_access"),
        ("workflows", "0010_bulk_actions"),
        ("workflows", "0011_dismissals"),
        ("workflows", "0012_calls_in_doubt"),
        ("workflows", "0013_replies"),
        ("workflows", "0014_drop_announce"),
    ]

    initial = True

    dependencies = [
        ("auth", "__first__"),
    ]

    operations = [
        migrations.RunSQL(
            sql="CREATE FUNCTION stepwell_now() RETURNS timestamptz LANGUAGE sql VOLATILE RETURN clock_timestamp()",
            reverse_sql="DROP FUNCTION stepwell_now",
        ),
        migrations.CreateModel(
            name="BusCounter",
            fields=[
                ("name", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("value", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Tenant",
            fields=[
                ("id", models.CharField(max_length=128, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("key_fingerprint", models.CharField(max_length=64)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", True)), name="installation_is_one_row")
                ],
            },
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.CharField(max_length=128)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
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
                "constraints": [models.UniqueConstraint(fields=("tenant", "slug"), name="project_slug")],
            },
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "access",
                    models.CharField(
                        choices=[
                            ("member", "Member"),
                            ("viewer", "Viewer"),
                            ("operator", "Operator"),
                            ("author", "Author"),
                            ("admin", "Admin"),
                        ],
                        default="member",
                        max_length=16,
                    ),
                ),
                (
                    "roles",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("active", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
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
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "user"), name="member_user"),
                    models.CheckConstraint(
                        condition=models.Q(("access__in", ["member", "viewer", "operator", "author", "admin"])),
                        name="member_access",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("operation", models.CharField(max_length=64)),
                ("key", models.CharField(max_length=256)),
                ("request_digest", models.CharField(max_length=64)),
                ("subject", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now(), db_index=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                ("reply", workflows.models.base.DataField(null=True)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("tenant", "operation", "key"), name="idempotency_key")],
            },
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("queue", models.CharField(max_length=32)),
                ("kind", models.CharField(max_length=32)),
                ("run_id", models.UUIDField(null=True)),
                ("subject", models.UUIDField(null=True)),
                ("number", models.PositiveIntegerField(db_default=0)),
                ("body", workflows.models.base.DataField(null=True)),
                ("deliveries", models.PositiveIntegerField()),
                ("error", models.TextField()),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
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
                "indexes": [models.Index(fields=["tenant", "created_at"], name="dead_letter_by_tenant")],
            },
        ),
        migrations.CreateModel(
            name="BusinessCalendar",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.CharField(max_length=128)),
                ("timezone", models.CharField(default="UTC", max_length=64)),
                ("hours", workflows.models.base.DataField()),
                ("country", models.CharField(blank=True, max_length=8)),
                ("subdivision", models.CharField(blank=True, max_length=64)),
                (
                    "closed",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateField(), blank=True, default=list, size=None
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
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
                "verbose_name": "calendar",
                "constraints": [models.UniqueConstraint(fields=("tenant", "slug"), name="calendar_slug")],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("actor", models.CharField(max_length=150, null=True)),
                ("action", models.CharField(max_length=64)),
                ("target", models.TextField()),
                ("data", workflows.models.base.DataField(default=dict)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                ("address", models.CharField(max_length=45, null=True)),
                ("token", models.UUIDField(null=True)),
            ],
            options={
                "verbose_name_plural": "audit log",
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="audit_by_tenant"),
                    models.Index(fields=["tenant", "actor", "id"], name="audit_by_actor"),
                    models.Index(fields=["tenant", "action", "id"], name="audit_by_action"),
                    django.contrib.postgres.indexes.HashIndex(fields=["target"], name="audit_by_target"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=256)),
                ("digest", models.CharField(max_length=64)),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to="workflows.member"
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
                ("last_used_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("digest",), name="token_digest")],
            },
        ),
        migrations.CreateModel(
            name="Wakeup",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("queue", models.CharField(max_length=32)),
                ("kind", models.CharField(max_length=32)),
                ("run_id", models.UUIDField(null=True)),
                ("subject", models.UUIDField(null=True)),
                ("number", models.PositiveIntegerField(db_default=0)),
                ("body", workflows.models.base.DataField(null=True)),
                ("due_at", models.DateTimeField()),
                ("token", models.UUIDField(null=True)),
                ("deliveries", models.PositiveIntegerField(db_default=0)),
                ("failures", models.PositiveIntegerField(db_default=0)),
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
                "indexes": [models.Index(fields=["queue", "tenant", "due_at"], name="wakeup_due")],
            },
        ),
        migrations.CreateModel(
            name="JobRun",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("job", models.CharField(max_length=32)),
                ("dry_run", models.BooleanField(default=False)),
                ("status", models.CharField(default="running", max_length=16)),
                ("counts", workflows.models.base.DataField(default=dict)),
                ("cursor", models.TextField(null=True)),
                ("error", models.TextField(null=True)),
                ("created_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("ended_at", models.DateTimeField(null=True)),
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
                "indexes": [models.Index(fields=["tenant", "created_at"], name="job_run_by_tenant")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["running", "completed", "failed"])), name="job_run_status"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status__in", ["completed", "failed"]), ("ended_at__isnull", False)),
                            models.Q(
                                models.Q(("status__in", ["completed", "failed"]), _negated=True),
                                ("ended_at__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="job_run_ended",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("status", "running")),
                        fields=("tenant", "job", "dry_run"),
                        name="job_runs_one_at_a_time",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Leadership",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("holder", models.TextField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", True)), name="leadership_is_one_row")],
            },
        ),
        migrations.CreateModel(
            name="RetentionPolicy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("workflow", models.CharField(max_length=128, null=True)),
                ("days", models.PositiveIntegerField(null=True)),
                ("updated_by", models.CharField(max_length=150, null=True)),
                ("updated_at", models.DateTimeField(db_default=workflows.models.base.Now())),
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
                "verbose_name_plural": "retention policies",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant", "workflow"), name="retention_policy_scope", nulls_distinct=False
                    ),
                    models.CheckConstraint(condition=models.Q(("days__gte", 1)), name="retention_keeps_a_day"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("since", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                ("id", models.BooleanField(default=True, primary_key=True, serialize=False)),
                ("reason", models.TextField()),
                ("since", models.DateTimeField(db_default=workflows.models.base.Now())),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", True)), name="pause_is_one_row")],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identities",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("issuer", "subject"), name="identity_subject"),
                    models.UniqueConstraint(fields=("user", "issuer"), name="identity_user"),
                ],
            },
        ),
        migrations.CreateModel(
            name="SignInAttempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account", models.CharField(db_index=True, max_length=64)),
                ("source", models.CharField(db_index=True, max_length=64)),
                ("at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="BulkAction",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("target", models.CharField(max_length=32)),
                ("action", models.CharField(max_length=32)),
                ("filter", workflows.models.base.DataField()),
                ("parameters", workflows.models.base.DataField()),
                ("reason", models.TextField()),
                ("per_second", models.PositiveIntegerField()),
                ("stop_after", models.PositiveIntegerField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[("running", "Running"), ("completed", "Completed"), ("stopped", "Stopped")],
                        max_length=16,
                    ),
                ),
                ("total", models.PositiveIntegerField(default=0)),
                ("requeued", models.PositiveIntegerField(default=0)),
                ("succeeded", models.PositiveIntegerField(default=0)),
                ("failed_again", models.PositiveIntegerField(default=0)),
                ("refused", models.PositiveIntegerField(default=0)),
                ("skipped", models.PositiveIntegerField(default=0)),
                ("created_by", models.CharField(max_length=150)),
                ("stopped_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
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
                "indexes": [models.Index(fields=["tenant", "id"], name="bulk_by_tenant")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["running", "completed", "stopped"])), name="bulk_status"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status__in", ["completed", "stopped"]), ("ended_at__isnull", False)),
                            models.Q(
                                models.Q(("status__in", ["completed", "stopped"]), _negated=True),
                                ("ended_at__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="bulk_ended",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="BulkItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.UUIDField()),
                ("run_id", models.UUIDField(null=True)),
                ("sequence", models.PositiveIntegerField(null=True)),
                ("outcome", models.CharField(db_default="pending", max_length=16)),
                ("code", models.TextField(null=True)),
                ("detail", models.TextField(null=True)),
                (
                    "bulk",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="items",
                        to="workflows.bulkaction",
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
                    models.Index(fields=["bulk", "outcome", "id"], name="bulk_item_by_outcome"),
                    models.Index(fields=["bulk", "id"], name="bulk_item_in_order"),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("outcome__in", ["pending", "requeued", "succeeded", "failed_again", "refused", "skipped"])
                        ),
                        name="bulk_item_outcome",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=256)),
                ("key", models.CharField(max_length=256, null=True)),
                ("payload", workflows.models.base.DataField(null=True)),
                ("sent_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("consumed_at", models.DateTimeField(null=True)),
                ("consumed_by", models.UUIDField(null=True)),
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
                ("dismissed_at", models.DateTimeField(null=True)),
                ("dismissed_by", models.CharField(max_length=150, null=True)),
            ],
            options={
                "indexes": [],
                "constraints": [],
            },
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.CharField(max_length=128, verbose_name="id")),
                ("project", models.CharField(default="default", max_length=128)),
                ("name", models.TextField(blank=True)),
                ("description", models.TextField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[("draft", "Draft"), ("published", "Published"), ("unpublished", "Unpublished")],
                        default="draft",
                        max_length=16,
                    ),
                ),
                ("version", models.PositiveIntegerField(default=0)),
                ("graph_hash", models.CharField(max_length=64)),
                ("definition", workflows.models.base.DataField(default=dict)),
                ("references", models.JSONField(default=dict)),
                ("created_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("updated_by", models.CharField(max_length=150, null=True)),
                ("updated_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("deleted_at", models.DateTimeField(null=True)),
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
                "indexes": [models.Index(fields=["tenant", "deleted_at"], name="workflow_by_deletion")],
                "constraints": [models.UniqueConstraint(fields=("tenant", "slug"), name="workflow_slug")],
            },
        ),
        migrations.CreateModel(
            name="WorkflowVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("event", models.CharField(max_length=16)),
                ("definition", workflows.models.base.DataField()),
                ("graph_hash", models.CharField(max_length=64)),
                ("source", models.TextField()),
                ("created_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="workflows.workflow",
                    ),
                ),
                ("from_class", models.BooleanField(db_default=False)),
            ],
            options={
                "verbose_name": "version",
                "constraints": [models.UniqueConstraint(fields=("workflow", "number"), name="version_number")],
            },
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("graph_hash", models.CharField(max_length=64)),
                ("step_count", models.PositiveIntegerField()),
                ("input_schema", workflows.models.base.DataField(null=True)),
                ("output_schema", workflows.models.base.DataField(null=True)),
                ("loop_limit", models.PositiveIntegerField()),
                ("loaded_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="releases",
                        to="workflows.workflow",
                    ),
                ),
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="release",
                        to="workflows.workflowversion",
                    ),
                ),
                ("triggers", workflows.models.base.DataField(default=list)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("workflow", "number"), name="release_number")],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("project", models.CharField(max_length=128)),
                ("workflow", models.CharField(max_length=128)),
                ("version", models.PositiveIntegerField()),
                ("graph_hash", models.CharField(max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("incident", "Incident"),
                            ("paused", "Paused"),
                            ("compensating", "Compensating"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("terminated", "Terminated"),
                        ],
                        max_length=16,
                    ),
                ),
                ("business_key", models.TextField(null=True)),
                ("business_parts", models.JSONField(null=True)),
                ("waiting_on", workflows.models.base.DataField(default=list)),
                ("error", workflows.models.base.DataField(null=True)),
                ("parent_step_run", models.UUIDField(null=True)),
                ("awaited_as", models.UUIDField(null=True)),
                ("continued_by", models.UUIDField(null=True)),
                ("active_steps", models.PositiveIntegerField()),
                ("last_sequence", models.PositiveIntegerField()),
                ("revision", models.PositiveIntegerField()),
                ("started_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "parent",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="children",
                        to="workflows.run",
                    ),
                ),
                (
                    "release",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.release",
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
                ("restarted_from", models.UUIDField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="run_by_tenant"),
                    models.Index(fields=["tenant", "status", "id"], name="run_by_status"),
                    models.Index(fields=["tenant", "workflow", "id"], name="run_by_workflow"),
                    models.Index(
                        condition=models.Q(("business_key__isnull", False)),
                        fields=["tenant", "business_key"],
                        name="run_by_key",
                    ),
                    models.Index(
                        condition=models.Q(("parent__isnull", False)),
                        fields=["parent", "awaited_as"],
                        name="run_by_parent",
                    ),
                    django.contrib.postgres.indexes.GinIndex(
                        condition=models.Q(("business_parts__isnull", False)),
                        fields=["business_parts"],
                        name="run_by_part",
                        opclasses=["jsonb_path_ops"],
                    ),
                    models.Index(
                        condition=models.Q(("continued_by__isnull", False)),
                        fields=["continued_by"],
                        name="run_by_successor",
                    ),
                    models.Index(
                        condition=models.Q(("restarted_from__isnull", False)),
                        fields=["restarted_from"],
                        name="run_by_original",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            (
                                "status__in",
                                [
                                    "scheduled",
                                    "running",
                                    "waiting",
                                    "incident",
                                    "paused",
                                    "compensating",
                                    "completed",
                                    "failed",
                                    "cancelled",
                                    "terminated",
                                ],
                            )
                        ),
                        name="run_status",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("status__in", ["completed", "failed", "cancelled", "terminated"]),
                                ("ended_at__isnull", False),
                            ),
                            models.Q(
                                models.Q(
                                    ("status__in", ["completed", "failed", "cancelled", "terminated"]), _negated=True
                                ),
                                ("ended_at__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="run_ended",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="StepRun",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("position", models.BigIntegerField()),
                ("step", models.CharField(max_length=128)),
                ("kind", models.CharField(max_length=16)),
                ("iteration", models.PositiveIntegerField()),
                ("index", models.PositiveIntegerField(null=True)),
                ("status", models.CharField(max_length=16)),
                ("input", workflows.models.base.DataField(null=True)),
                ("output", workflows.models.base.DataField(null=True)),
                ("error", workflows.models.base.DataField(null=True)),
                ("edges", models.JSONField(default=list)),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="workflows.run",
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
                ("idempotency_key", models.UUIDField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("idempotency_key__isnull", False)),
                        fields=["idempotency_key"],
                        name="step_run_by_key",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("run", "step", "iteration", "index"), name="step_runs_once", nulls_distinct=False
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            (
                                "status__in",
                                [
                                    "running",
                                    "waiting",
                                    "incident",
                                    "completed",
                                    "failed",
                                    "timed_out",
                                    "skipped",
                                    "withdrawn",
                                ],
                            )
                        ),
                        name="step_run_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="StepItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("index", models.PositiveIntegerField()),
                ("value", workflows.models.base.DataField(null=True)),
                (
                    "step_run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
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
                "constraints": [models.UniqueConstraint(fields=("step_run", "index"), name="step_item_index")],
            },
        ),
        migrations.CreateModel(
            name="StepDefinition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.CharField(max_length=128)),
                ("kind", models.CharField(max_length=16)),
                ("name", models.TextField(null=True)),
                ("tool", models.TextField(null=True)),
                ("action_class", models.CharField(max_length=16, null=True)),
                ("failure_policy", models.CharField(max_length=16, null=True)),
                ("max_attempts", models.PositiveIntegerField(null=True)),
                ("timeout", models.TextField(null=True)),
                ("compensation_step", models.CharField(max_length=128, null=True)),
                ("input", workflows.models.base.DataField(null=True)),
                ("condition", models.TextField(null=True)),
                (
                    "release",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="workflows.release",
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
                ("agent", models.CharField(max_length=128, null=True)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("release", "step"), name="step_definition_id")],
            },
        ),
        migrations.CreateModel(
            name="KeyWait",
            fields=[
                ("step_run", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=256)),
                ("key", models.CharField(max_length=256)),
                ("since", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.run"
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
                "indexes": [models.Index(fields=["tenant", "name", "key", "since"], name="key_wait_by_key")],
            },
        ),
        migrations.CreateModel(
            name="KeyClaim",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("workflow", models.CharField(max_length=128)),
                ("key", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.run"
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
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "workflow", "key"), name="key_claim_is_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("step", models.CharField(max_length=128)),
                (
                    "status",
                    models.CharField(
                        choices=[("open", "Open"), ("retrying", "Retrying"), ("resolved", "Resolved")], max_length=16
                    ),
                ),
                ("code", models.TextField()),
                ("error", workflows.models.base.DataField()),
                ("opened_at", models.DateTimeField()),
                ("resolved_at", models.DateTimeField(null=True)),
                (
                    "step_run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="workflows.steprun",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="incidents", to="workflows.run"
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
                ("halts", models.BooleanField(db_default=True)),
                ("idempotency_key", models.UUIDField(null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["tenant", "status", "id"], name="incident_by_status")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["open", "retrying", "resolved"])), name="incident_status"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status__in", ["resolved"]), ("resolved_at__isnull", False)),
                            models.Q(
                                models.Q(("status__in", ["resolved"]), _negated=True), ("resolved_at__isnull", True)
                            ),
                            _connector="OR",
                        ),
                        name="incident_resolved",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sequence", models.PositiveIntegerField()),
                ("type", models.CharField(max_length=64)),
                ("step", models.CharField(max_length=128, null=True)),
                ("at", models.DateTimeField()),
                ("actor", models.CharField(max_length=150, null=True)),
                ("node", models.TextField()),
                ("cause", models.TextField()),
                ("data", workflows.models.base.DataField()),
                ("given", models.BooleanField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="workflows.run",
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
                "constraints": [models.UniqueConstraint(fields=("run", "sequence"), name="event_sequence")],
            },
        ),
        migrations.CreateModel(
            name="EdgeDefinition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.CharField(max_length=128)),
                ("target", models.CharField(max_length=128)),
                ("field", models.CharField(max_length=16)),
                ("order", models.PositiveIntegerField()),
                ("outcome", models.TextField(null=True)),
                ("guard", models.TextField(null=True)),
                ("loops_back", models.BooleanField()),
                (
                    "release",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="edges",
                        to="workflows.release",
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
                "constraints": [
                    models.UniqueConstraint(
                        fields=("release", "source", "field", "order"), name="edge_definition_place"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("status", models.CharField(max_length=16)),
                ("late", models.BooleanField()),
                ("output", workflows.models.base.DataField(null=True)),
                ("error", workflows.models.base.DataField(null=True)),
                ("node", models.TextField()),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField()),
                (
                    "step_run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="attempts", to="workflows.steprun"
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
                "ordering": ["number"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["succeeded", "failed", "lost"])), name="attempt_status"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Timer",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("purpose", models.CharField(max_length=16)),
                ("status", models.CharField(max_length=16)),
                ("due_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="timers", to="workflows.run"
                    ),
                ),
                (
                    "step_run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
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
                    models.Index(condition=models.Q(("status", "pending")), fields=["due_at"], name="timer_unfired")
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["pending", "fired", "cancelled"])), name="timer_status"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status__in", ["fired", "cancelled"]), ("ended_at__isnull", False)),
                            models.Q(
                                models.Q(("status__in", ["fired", "cancelled"]), _negated=True),
                                ("ended_at__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="timer_ended",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="CompensationEntry",
            fields=[
                (
                    "step_run",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="workflows.steprun",
                    ),
                ),
                ("step", models.CharField(max_length=128)),
                ("compensation_step", models.CharField(max_length=128)),
                ("order", models.PositiveIntegerField()),
                ("status", models.CharField(max_length=16)),
                ("result", workflows.models.base.DataField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="compensations",
                        to="workflows.run",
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
                ("inherited", workflows.models.base.DataField(null=True)),
            ],
            options={
                "verbose_name_plural": "compensation entries",
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "pending")), fields=["run", "order"], name="compensation_pending"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("run", "order"), name="compensation_order"),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["pending", "running", "completed", "failed", "skipped"])),
                        name="compensation_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="RunSnapshot",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="snapshot",
                        serialize=False,
                        to="workflows.run",
                    ),
                ),
                ("control", workflows.models.base.DataField()),
                ("input", workflows.models.base.DataField()),
                ("state", workflows.models.base.DataField()),
                ("output", workflows.models.base.DataField(null=True)),
                ("input_digest", models.CharField(max_length=32)),
                ("state_digest", models.CharField(max_length=32)),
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
            name="Firing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("trigger", models.CharField(max_length=128)),
                ("scheduled_at", models.DateTimeField()),
                ("through", models.DateTimeField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("started", "Started"), ("skipped", "Skipped"), ("refused", "Refused")], max_length=16
                    ),
                ),
                ("reason", models.TextField(null=True)),
                ("detail", models.TextField(null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="workflows.run"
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
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="firings",
                        to="workflows.workflow",
                    ),
                ),
                ("cron", models.TextField(null=True)),
                ("dismissed_at", models.DateTimeField(null=True)),
                ("dismissed_by", models.CharField(max_length=150, null=True)),
                ("timezone", models.TextField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="firing_by_tenant"),
                    models.Index(
                        condition=models.Q(("dismissed_at", None), ("outcome__in", ("skipped", "refused"))),
                        fields=["tenant", "id"],
                        name="firing_unresolved",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("workflow", "trigger", "scheduled_at"), name="firing_happens_once"),
                    models.CheckConstraint(
                        condition=models.Q(("outcome__in", ["started", "skipped", "refused"])), name="firing_outcome"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("outcome", "started"), ("reason__isnull", True)),
                            models.Q(
                                models.Q(("outcome", "started"), _negated=True),
                                ("reason__isnull", False),
                                ("run__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="firing_starts_or_says_why",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="LegalHold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("workflow", models.CharField(max_length=128, null=True)),
                ("business_key", models.TextField(null=True)),
                ("reason", models.TextField()),
                ("created_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="workflows.run"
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
                "indexes": [models.Index(fields=["tenant", "id"], name="legal_hold_by_tenant")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("run__isnull", False),
                            ("workflow__isnull", False),
                            ("business_key__isnull", False),
                            _connector="OR",
                        ),
                        name="legal_hold_names_something",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Publication",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("status", models.CharField(default="pending", max_length=16)),
                ("reason", models.CharField(max_length=32)),
                ("triggers", workflows.models.base.DataField(default=list)),
                ("error", models.TextField(null=True)),
                ("token", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("claims", models.PositiveIntegerField(default=0)),
                ("created_by", models.CharField(max_length=150, null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("updated_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "release",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.release",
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
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="publications",
                        to="workflows.workflow",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["workflow", "id"], name="publication_by_workflow")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("status__in", ["pending", "in_progress", "completed", "partial_success", "failed"])
                        ),
                        name="publication_status",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("reason__in", ["publish", "startup", "leadership-takeover", "reconcile"])),
                        name="publication_reason",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("status__in", ["pending", "in_progress"])),
                        fields=("workflow", "status"),
                        name="publication_one_open_of_each_status",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("lease_until__isnull", False), ("status", "in_progress"), ("token__isnull", False)
                            ),
                            models.Q(
                                models.Q(("status", "in_progress"), _negated=True),
                                ("lease_until__isnull", True),
                                ("token__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="publication_in_progress_is_leased",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="TriggerRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.CharField(max_length=128, verbose_name="id")),
                ("path", models.CharField(max_length=32)),
                ("kind", models.CharField(max_length=16)),
                ("definition", workflows.models.base.DataField()),
                ("error", models.TextField(null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="triggers",
                        to="workflows.workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "trigger",
                "constraints": [models.UniqueConstraint(fields=("workflow", "slug"), name="trigger_rule_slug")],
            },
        ),
        migrations.CreateModel(
            name="ScheduledAction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("cron", models.TextField()),
                ("timezone", models.TextField()),
                ("next_at", models.DateTimeField()),
                ("wakeup", models.UUIDField(unique=True)),
                ("last_run", models.UUIDField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workflows.tenant",
                    ),
                ),
                (
                    "rule",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="schedule", to="workflows.triggerrule"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Mishap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("wakeup", models.UUIDField()),
                ("kind", models.CharField(max_length=32)),
                ("step", models.CharField(max_length=128, null=True)),
                (
                    "fate",
                    models.CharField(
                        choices=[
                            ("stale", "Stale"),
                            ("retried", "Retried"),
                            ("dead_lettered", "Dead lettered"),
                            ("replayed", "Replayed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("delivery", models.PositiveIntegerField()),
                ("error", models.TextField(null=True)),
                ("after_sequence", models.PositiveIntegerField()),
                ("node", models.TextField()),
                ("at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mishaps",
                        to="workflows.run",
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
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("fate__in", ["stale", "retried", "dead_lettered", "replayed"])),
                        name="mishap_fate",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("instructions", "instructions"),
                            ("input", "input"),
                            ("turn", "turn"),
                            ("tool", "tool"),
                            ("correction", "correction"),
                        ],
                        max_length=16,
                    ),
                ),
                ("status", models.CharField(max_length=16, null=True)),
                ("content", models.TextField(null=True)),
                ("turn", models.PositiveIntegerField(null=True)),
                ("attempt", models.PositiveIntegerField(null=True)),
                ("name", models.TextField(null=True)),
                ("usage", workflows.models.base.DataField(null=True)),
                ("call_id", models.TextField(null=True)),
                ("arguments", models.TextField(null=True)),
                ("reason", models.TextField(null=True)),
                ("tool", models.TextField(null=True)),
                ("connection", models.TextField(null=True)),
                ("action_class", models.CharField(max_length=16, null=True)),
                ("input", workflows.models.base.DataField(null=True)),
                ("approval", workflows.models.base.DataField(null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                (
                    "step_run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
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
                "ordering": ["number"],
                "constraints": [
                    models.UniqueConstraint(fields=("step_run", "number"), name="message_number"),
                    models.CheckConstraint(
                        condition=models.Q(("kind__in", ["instructions", "input", "turn", "tool", "correction"])),
                        name="message_kind",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            (
                                "status__in",
                                [
                                    "pending",
                                    "waiting",
                                    "running",
                                    "succeeded",
                                    "failed",
                                    "refused",
                                    "rejected",
                                    "withdrawn",
                                ],
                            )
                        ),
                        name="message_status",
                    ),
                ],
            },
        ),
        migrations.AddField(
            model_name="signal",
            name="run",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="signals", to="workflows.run"
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                condition=models.Q(("run__isnull", True)),
                fields=["tenant", "name", "key", "id"],
                name="signal_unmatched",
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                condition=models.Q(("run__isnull", True)), fields=["tenant", "expires_at"], name="signal_by_expiry"
            ),
        ),
        migrations.AddConstraint(
            model_name="signal",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("run__isnull", False),
                    models.Q(("expires_at__isnull", False), ("key__isnull", False)),
                    _connector="OR",
                ),
                name="signal_has_an_address",
            ),
        ),
        migrations.AddField(
            model_name="workflow",
            name="published",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="workflows.release"
            ),
        ),
        migrations.AddField(
            model_name="workflow",
            name="applied",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="workflows.release"
            ),
        ),
        migrations.AddConstraint(
            model_name="workflow",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["draft", "published", "unpublished"])), name="workflow_status"
            ),
        ),
        migrations.AddConstraint(
            model_name="workflow",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("published__isnull", False), ("status", "published")),
                    models.Q(models.Q(("status", "published"), _negated=True), ("published__isnull", True)),
                    _connector="OR",
                ),
                name="workflow_published_has_release",
            ),
        ),
        migrations.RunSQL(
            sql=[
                "\n    CREATE FUNCTION stepwell_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$\n    BEGIN\n        RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'integrity_constraint_violation';\n    END $$\n"
            ],
            reverse_sql="DROP FUNCTION stepwell_refuse_change",
        ),
        migrations.RunSQL(
            sql="CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON workflows_auditentry FOR EACH ROW EXECUTE FUNCTION stepwell_refuse_change()",
            reverse_sql="DROP TRIGGER append_only ON workflows_auditentry",
        ),
        migrations.RunSQL(
            sql="ALTER TABLE workflows_wakeup SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000)",
            reverse_sql="ALTER TABLE workflows_wakeup RESET (autovacuum_vacuum_scale_factor, autovacuum_vacuum_threshold)",
        ),
        migrations.RunSQL(
            sql="CREATE TRIGGER never_emptied BEFORE TRUNCATE ON workflows_auditentry FOR EACH STATEMENT EXECUTE FUNCTION stepwell_refuse_change()",
            reverse_sql="DROP TRIGGER never_emptied ON workflows_auditentry",
        ),
    ]
