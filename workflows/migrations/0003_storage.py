from django.db import migrations

REFUSE = """
    CREATE FUNCTION stepwell_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE EXCEPTION '% is append-only', TG_TABLE_NAME USING ERRCODE = 'integrity_constraint_violation';
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [("workflows", "0002_tables")]

    operations = [
        migrations.RunSQL([REFUSE], "DROP FUNCTION stepwell_refuse_change"),
        migrations.RunSQL(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON workflows_auditentry"
            " FOR EACH ROW EXECUTE FUNCTION stepwell_refuse_change()",
            "DROP TRIGGER append_only ON workflows_auditentry",
        ),
        # Nearly every row of this table is dead within milliseconds, so it is vacuumed by count and not by share.
        migrations.RunSQL(
            "ALTER TABLE workflows_wakeup SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000)",
            "ALTER TABLE workflows_wakeup RESET (autovacuum_vacuum_scale_factor, autovacuum_vacuum_threshold)",
        ),
    ]
