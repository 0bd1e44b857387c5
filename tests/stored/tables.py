"""Every table's rows as `COPY` writes them, and the migrations that they fit."""

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

_NOT_DATA = ("django_migrations", "django_content_type", "auth_permission", "test_clock")


def migrations():
    return MigrationExecutor(connection).loader.graph.leaf_nodes()


def dump():
    tables = {}
    with connection.cursor() as cursor:
        for table in sorted(set(connection.introspection.table_names()) - set(_NOT_DATA)):
            with cursor.copy(f"COPY {table} TO STDOUT (HEADER)") as copy:
                lines = b"".join(copy).decode().split("\n")[:-1]
            if len(lines) > 1:
                tables[table] = lines
    return tables


def load(applied, tables):
    """Into an empty database."""
    executor = MigrationExecutor(connection)
    executor.loader = MigrationLoader(connection, replace_migrations=False)  # step by step, as that release did
    executor.migrate([tuple(each) for each in applied])
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")  # no foreign keys, so that any order will do
        for table, (header, *rows) in tables.items():
            columns = ", ".join(map(connection.ops.quote_name, header.split("\t")))
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                copy.write("".join(f"{row}\n" for row in rows))
            for sequence in connection.introspection.get_sequences(cursor, table):
                cursor.execute(f"SELECT setval(%s, max({sequence['column']})) FROM {table}", [sequence["name"]])
        cursor.execute("RESET session_replication_role")
