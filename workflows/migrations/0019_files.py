"""Files, their bytes and their links."""

import uuid

import django.db.models.deletion
from django.db import migrations, models

import workflows.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0018_requests"),
    ]

    operations = [
        migrations.CreateModel(
            name="File",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=255)),
                ("size", models.PositiveBigIntegerField()),
                ("content_type", models.CharField(max_length=255)),
                ("sha256", models.CharField(max_length=64)),
                ("storage", models.CharField(max_length=16)),
                ("uploader", models.TextField()),
                ("created_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("check_at", models.DateTimeField(null=True)),
                ("kept_for", models.UUIDField(null=True)),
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
        migrations.CreateModel(
            name="FileChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("content", models.BinaryField()),
                (
                    "file",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workflows.file",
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
        migrations.CreateModel(
            name="FileLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task", models.UUIDField(null=True)),
                ("task_only", models.BooleanField(default=False)),
                ("added_by", models.TextField(null=True)),
                ("added_at", models.DateTimeField(db_default=workflows.models.base.Now())),
                ("removed_at", models.DateTimeField(null=True)),
                (
                    "file",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="links",
                        to="workflows.file",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.run"
                    ),
                ),
                (
                    "signal",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.signal"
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
            model_name="file",
            index=models.Index(
                condition=models.Q(("check_at__isnull", False)), fields=["tenant", "check_at"], name="file_to_check"
            ),
        ),
        migrations.AddConstraint(
            model_name="file",
            constraint=models.CheckConstraint(
                condition=models.Q(("storage__in", ["database", "bucket"])), name="file_storage"
            ),
        ),
        migrations.AddConstraint(
            model_name="filechunk",
            constraint=models.UniqueConstraint(fields=("file", "number"), name="file_chunk_number"),
        ),
        migrations.AddIndex(
            model_name="filelink",
            index=models.Index(
                condition=models.Q(("removed_at__isnull", False)), fields=["tenant"], name="file_link_removed"
            ),
        ),
        migrations.AddConstraint(
            model_name="filelink",
            constraint=models.UniqueConstraint(
                fields=("file", "run", "signal", "task"), name="file_link", nulls_distinct=False
            ),
        ),
        migrations.AddConstraint(
            model_name="filelink",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("run__isnull", False), ("signal", None)),
                    models.Q(("run", None), ("signal__isnull", False)),
                    _connector="OR",
                ),
                name="file_link_has_one_owner",
            ),
        ),
    ]
