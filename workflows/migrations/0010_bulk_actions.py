import django.db.models.deletion
from django.db import migrations, models

import workflows.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0009_access"),
    ]

    operations = [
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
        ),
        migrations.AddIndex(
            model_name="bulkaction",
            index=models.Index(fields=["tenant", "id"], name="bulk_by_tenant"),
        ),
        migrations.AddConstraint(
            model_name="bulkaction",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["running", "completed", "stopped"])), name="bulk_status"
            ),
        ),
        migrations.AddConstraint(
            model_name="bulkaction",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status__in", ["completed", "stopped"]), ("ended_at__isnull", False)),
                    models.Q(
                        models.Q(("status__in", ["completed", "stopped"]), _negated=True), ("ended_at__isnull", True)
                    ),
                    _connector="OR",
                ),
                name="bulk_ended",
            ),
        ),
        migrations.AddIndex(
            model_name="bulkitem",
            index=models.Index(fields=["bulk", "outcome", "id"], name="bulk_item_by_outcome"),
        ),
        migrations.AddIndex(
            model_name="bulkitem",
            index=models.Index(fields=["bulk", "id"], name="bulk_item_in_order"),
        ),
        migrations.AddConstraint(
            model_name="bulkitem",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("outcome__in", ["pending", "requeued", "succeeded", "failed_again", "refused", "skipped"])
                ),
                name="bulk_item_outcome",
            ),
        ),
    ]
