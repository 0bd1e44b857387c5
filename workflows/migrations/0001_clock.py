from django.db import migrations


class Migration(migrations.Migration):
    """The one clock. It is a function of its own so that tests can replace it with one that they move."""

    operations = [
        migrations.RunSQL(
            "CREATE FUNCTION stepwell_now() RETURNS timestamptz LANGUAGE sql VOLATILE RETURN clock_timestamp()",
            "DROP FUNCTION stepwell_now",
        ),
    ]
