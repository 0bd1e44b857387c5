from django.db import migrations, models

import workflows.models.base

_ANNOUNCE = """
    CREATE FUNCTION stepwell_announce(channel text, due text) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_notify(channel, due);
        RAISE INFO USING ERRCODE = 'SW001', MESSAGE = channel, DETAIL = due;
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0005_mishaps"),
    ]

    operations = [
        migrations.RunSQL([_ANNOUNCE], "DROP FUNCTION stepwell_announce"),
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
    ]
