from django.db import migrations, models

import workflows.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0012_calls_in_doubt"),
    ]

    operations = [
        migrations.AddField(
            model_name="idempotencykey",
            name="reply",
            field=workflows.models.base.DataField(null=True),
        ),
        migrations.AlterField(
            model_name="idempotencykey",
            name="subject",
            field=models.UUIDField(null=True),
        ),
    ]
