from django.db import migrations

_ANNOUNCE = """
    CREATE FUNCTION stepwell_announce(channel text, due text) RETURNS void LANGUAGE sql
    AS 'SELECT pg_notify(channel, due)'
"""


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0013_replies"),
    ]

    operations = [
        migrations.RunSQL("DROP FUNCTION stepwell_announce", [_ANNOUNCE]),
    ]
