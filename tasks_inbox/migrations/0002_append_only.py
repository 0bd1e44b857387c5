from django.db import migrations

# Django deletes a task's events before the task, so this looks at the commit, when both must be gone.
KEEP = """
    CREATE FUNCTION stepwell_keep_task_history() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF EXISTS (SELECT FROM tasks_inbox_task WHERE id = OLD.task_id) THEN
            RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'integrity_constraint_violation';
        END IF;
        RETURN NULL;
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [("tasks_inbox", "0001_initial"), ("workflows", "0003_storage")]

    operations = [
        migrations.RunSQL([KEEP], "DROP FUNCTION stepwell_keep_task_history"),
        migrations.RunSQL(
            "CREATE TRIGGER append_only BEFORE UPDATE ON tasks_inbox_taskevent"
            " FOR EACH ROW EXECUTE FUNCTION stepwell_refuse_change()",
            "DROP TRIGGER append_only ON tasks_inbox_taskevent",
        ),
        migrations.RunSQL(
            "CREATE CONSTRAINT TRIGGER goes_with_its_task AFTER DELETE ON tasks_inbox_taskevent"
            " DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stepwell_keep_task_history()",
            "DROP TRIGGER goes_with_its_task ON tasks_inbox_taskevent",
        ),
    ]
