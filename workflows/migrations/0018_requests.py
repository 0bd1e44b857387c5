import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0017_snapshot_pieces"),
    ]

    operations = [
        migrations.CreateModel(
            name="RunRequest",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="workflows.run",
                    ),
                ),
                ("username", models.CharField(max_length=150)),
                ("withdrawn_at", models.DateTimeField(null=True)),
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
                "indexes": [models.Index(fields=["tenant", "username", "run"], name="request_by_member")],
            },
        ),
    ]
