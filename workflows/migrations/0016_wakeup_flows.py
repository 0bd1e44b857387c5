from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("workflows", "0015_keys_without_tenant_lock")]

    operations = [
        migrations.AddField("wakeup", "flow", models.TextField(db_collation="C", db_default="")),
        migrations.RemoveIndex("wakeup", "wakeup_due"),
        migrations.AddIndex("wakeup", models.Index(fields=["queue", "tenant", "flow", "due_at"], name="wakeup_due")),
    ]
