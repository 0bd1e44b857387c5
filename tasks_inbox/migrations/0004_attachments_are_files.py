"""Each attachment becomes a file with the same id, which only those who may see its task can read, as before."""

from typing import Any

from django.db import migrations

from workflows.language.files import media_type

_MOVE = (
    "SET CONSTRAINTS ALL IMMEDIATE",
    """
    INSERT INTO workflows_file (id, tenant_id, name, size, content_type, sha256, storage, uploader, created_at)
    SELECT id, tenant_id, name, length(content), '', encode(sha256(content), 'hex'), 'database', added_by, added_at
    FROM tasks_inbox_attachment
    """,
    """
    INSERT INTO workflows_filechunk (tenant_id, file_id, number, content)
    SELECT tenant_id, id, number, substring(content FROM number * 262144 + 1 FOR 262144)
    FROM tasks_inbox_attachment, generate_series(0, (length(content) - 1) / 262144) AS number
    """,
    """
    INSERT INTO workflows_filelink (tenant_id, file_id, run_id, task, task_only, added_by, added_at)
    SELECT old.tenant_id, old.id, task.run_id, task.id, true, added_by, added_at
    FROM tasks_inbox_attachment AS old JOIN tasks_inbox_task AS task ON task.id = old.task_id
    """,
)


def _name_types(apps: Any, schema_editor: Any) -> None:
    files = apps.get_model("workflows", "File").objects
    for file_id, name in files.filter(content_type="").values_list("id", "name").iterator():
        files.filter(id=file_id).update(content_type=media_type(None, name))


class Migration(migrations.Migration):
    dependencies = [("tasks_inbox", "0003_exclude_in_any_case"), ("workflows", "0019_files")]
    operations = [migrations.RunSQL(_MOVE), migrations.RunPython(_name_types), migrations.DeleteModel("Attachment")]
