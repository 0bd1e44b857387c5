"""An open task that excludes a name in another case than its member's bars that member."""

from collections import defaultdict
from typing import Any

from django.db import migrations


def _respell(apps: Any, schema_editor: Any) -> None:
    alike = defaultdict(list)
    for tenant, name in apps.get_model("workflows", "Member").objects.values_list("tenant", "user__username"):
        alike[tenant, name.casefold()].append(name)
    tasks = apps.get_model("tasks_inbox", "Task").objects.filter(ended_at=None).exclude(excluded=[])
    for task in tasks.only("tenant", "excluded").iterator():
        spellings = ((name, alike[task.tenant_id, name.casefold()]) for name in task.excluded)
        if meant := [each for name, members in spellings if name not in members for each in members]:
            task.excluded = list(dict.fromkeys(task.excluded + meant))
            task.save(update_fields=["excluded"])


class Migration(migrations.Migration):
    dependencies = [("tasks_inbox", "0002_append_only"), ("workflows", "0009_access")]
    operations = [migrations.RunPython(_respell, migrations.RunPython.noop)]
