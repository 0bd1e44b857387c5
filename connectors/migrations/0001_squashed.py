import django.db.models.deletion
from django.db import migrations, models

import workflows.models.base


class Migration(migrations.Migration):
    """Creates each table in one step, for a new database. Django is several times slower on the steps it replaces."""

    replaces = [
        ("connectors", "0001_initial"),
        ("connectors", "0002_seal_credentials"),
        ("connectors", "0003_held_and_erased_deliveries"),
        ("connectors", "0004_stored_deliveries"),
    ]

    initial = True

    dependencies = [
        ("workflows", "0010_bulk_actions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=256)),
                ("project", models.CharField(db_default="default", max_length=128)),
                ("connector", models.CharField(max_length=64)),
                ("config", workflows.models.base.DataField(default=dict)),
                ("sealed_secrets", models.TextField()),
                ("secret_names", models.JSONField(default=list)),
                ("sealed_token", models.TextField(null=True)),
                ("token_expires_at", models.DateTimeField(null=True)),
                ("rate_limit", models.JSONField(null=True)),
                ("allowance", models.FloatField(null=True)),
                ("allowance_at", models.DateTimeField(null=True)),
                ("next_turn_at", models.DateTimeField(null=True)),
                ("paused", models.BooleanField(db_default=False)),
                ("last_test", models.JSONField(null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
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
                "constraints": [models.UniqueConstraint(fields=("tenant", "name"), name="connection_name")],
            },
        ),
        migrations.CreateModel(
            name="ConnectorDescriptor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("connector", models.CharField(max_length=64)),
                ("version", models.PositiveIntegerField()),
                ("provider", models.TextField()),
                ("capabilities", models.JSONField()),
                ("adapter", models.TextField()),
                ("release", models.TextField()),
                ("retry_profile", models.JSONField()),
                ("rate_limit_profile", models.JSONField()),
                ("webhook_scheme", models.TextField(null=True)),
                ("configuration_form", workflows.models.base.DataField()),
                ("certification", workflows.models.base.DataField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("active", "Active"),
                            ("deprecated", "Deprecated"),
                            ("retired", "Retired"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
            ],
            options={
                "verbose_name": "connector",
                "constraints": [
                    models.UniqueConstraint(fields=("connector", "version"), name="descriptor_version"),
                    models.CheckConstraint(
                        condition=models.Q(("status__in", ["draft", "active", "deprecated", "retired"])),
                        name="descriptor_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "direction",
                    models.CharField(choices=[("inbound", "Inbound"), ("outbound", "Outbound")], max_length=8),
                ),
                ("project", models.CharField(max_length=128)),
                ("connector", models.CharField(max_length=64)),
                ("connection", models.CharField(max_length=256)),
                ("events", models.JSONField()),
                ("workflow", models.CharField(max_length=128, null=True)),
                ("trigger", models.CharField(max_length=128, null=True)),
                ("action", models.CharField(max_length=16, null=True)),
                ("ref", models.CharField(max_length=64, null=True, unique=True)),
                ("active", models.BooleanField(default=True)),
                ("error", models.TextField(null=True)),
                ("failing_since", models.DateTimeField(null=True)),
                ("operators_told", models.BooleanField(default=False)),
                ("last_delivery_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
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
                (
                    "uses",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="connectors.connection",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("deleted_at", None), ("direction", "outbound")),
                        fields=["tenant"],
                        name="subscription_outbound",
                    )
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("action__in", ["start", "signal", "signal_or_start"])),
                        name="subscription_action",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("action__isnull", False),
                                ("direction", "inbound"),
                                ("ref__isnull", False),
                                ("trigger__isnull", False),
                                ("workflow__isnull", False),
                            ),
                            models.Q(
                                ("action", None),
                                ("direction", "outbound"),
                                ("ref", None),
                                ("trigger", None),
                                ("workflow", None),
                            ),
                            _connector="OR",
                        ),
                        name="subscription_inbound_has_trigger",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("active", True), ("deleted_at", None), ("uses__isnull", False)),
                            models.Q(("active", False), ("uses", None)),
                            _connector="OR",
                        ),
                        name="subscription_active_uses_connection",
                    ),
                    models.UniqueConstraint(fields=("tenant", "workflow", "trigger"), name="subscription_of_trigger"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "direction",
                    models.CharField(choices=[("inbound", "Inbound"), ("outbound", "Outbound")], max_length=8),
                ),
                ("connector", models.CharField(max_length=64)),
                ("connection", models.CharField(max_length=256)),
                ("event_type", models.TextField(null=True)),
                ("external_id", models.TextField(null=True)),
                ("dedup_key", models.TextField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("held", "Held"),
                            ("processed", "Processed"),
                            ("filtered", "Filtered"),
                            ("rejected", "Rejected"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("payload", models.BinaryField()),
                ("payload_hash", models.CharField(max_length=64)),
                ("headers", workflows.models.base.DataField(null=True)),
                ("attempts", models.PositiveIntegerField(db_default=0)),
                ("attempt_log", workflows.models.base.DataField(null=True)),
                ("receipt", workflows.models.base.DataField(null=True)),
                ("error", workflows.models.base.DataField(null=True)),
                ("run_id", models.UUIDField(null=True)),
                ("received_at", models.DateTimeField()),
                ("settled_at", models.DateTimeField(null=True)),
                ("wakeup", models.UUIDField(null=True)),
                ("failures", models.PositiveIntegerField(db_default=0)),
                ("next_attempt_at", models.DateTimeField(null=True)),
                ("sending_until", models.DateTimeField(null=True)),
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
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="connectors.subscription",
                    ),
                ),
                ("erased_at", models.DateTimeField(null=True)),
                ("signal_id", models.UUIDField(null=True)),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="delivery_by_tenant"),
                    models.Index(fields=["tenant", "status", "id"], name="delivery_by_status"),
                    models.Index(fields=["subscription", "status", "id"], name="delivery_by_subscription"),
                    models.Index(
                        condition=models.Q(("run_id__isnull", False)), fields=["run_id"], name="delivery_by_run"
                    ),
                    models.Index(
                        condition=models.Q(("sending_until__isnull", False)),
                        fields=["tenant", "connection"],
                        name="delivery_in_a_lane",
                    ),
                    models.Index(
                        condition=models.Q(("direction", "outbound"), ("status", "pending"), ("wakeup", None)),
                        fields=["tenant", "connection", "id"],
                        name="delivery_awaiting_a_lane",
                    ),
                    models.Index(
                        condition=models.Q(("signal_id__isnull", False)),
                        fields=["signal_id"],
                        name="delivery_by_signal",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "connector", "dedup_key"), name="delivery_happens_once"),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("status", "rejected"), _negated=True), ("dedup_key", None), _connector="OR"
                        ),
                        name="delivery_rejected_takes_no_key",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("status__in", ["processed", "filtered", "rejected", "delivered", "failed"]),
                                ("settled_at__isnull", False),
                            ),
                            models.Q(
                                models.Q(
                                    ("status__in", ["processed", "filtered", "rejected", "delivered", "failed"]),
                                    _negated=True,
                                ),
                                ("settled_at__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="delivery_settled",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("direction", "inbound"),
                                ("status__in", ["pending", "processed", "filtered", "rejected", "failed"]),
                                ("subscription__isnull", False),
                            ),
                            models.Q(
                                ("direction", "outbound"), ("status__in", ["pending", "held", "delivered", "failed"])
                            ),
                            _connector="OR",
                        ),
                        name="delivery_status",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Ticket",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("wakeup", models.UUIDField(unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("called", "Called"), ("running", "Running")], max_length=8
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tickets",
                        to="connectors.connection",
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
                "indexes": [models.Index(fields=["connection", "state", "id"], name="ticket_queue")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("state__in", ["waiting", "called", "running"])), name="ticket_state"
                    )
                ],
            },
        ),
    ]
