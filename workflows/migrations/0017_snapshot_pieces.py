import django.db.models.deletion
from django.db import migrations, models

import workflows.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0016_wakeup_flows"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="idempotencykey",
            index=models.Index(fields=["subject"], name="idempotency_key_by_subject"),
        ),
        migrations.CreateModel(
            name="SnapshotPiece",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.TextField()),
                ("value", workflows.models.base.DataField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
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
                "constraints": [models.UniqueConstraint(fields=("run", "digest"), name="snapshot_piece_digest")],
            },
        ),
    ]
