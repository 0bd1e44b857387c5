import subprocess

import pytest

from config.database.embedded import Postgres

STEP_BY_STEP = """
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
executor = MigrationExecutor(connection)
executor.loader = loader = MigrationLoader(connection, replace_migrations=False)
executor.migrate([key for key in loader.graph.leaf_nodes() if key not in loader.replacements])
"""


def statements(dump):
    """Whatever the order of a table's columns, in which a foreign key that closes a circle comes last."""
    return [sorted(line.rstrip(",") for line in statement.splitlines()) for statement in dump.split("\n\n")]


@pytest.mark.servers
def test_the_squashed_migrations_give_the_schema_that_those_they_replace_give(processes):
    schemas = []
    for command in (["migrate"], ["shell", "-c", STEP_BY_STEP]):
        (folder := processes.data_folder()).mkdir()
        processes.callback((server := Postgres(folder)).stop)
        server.start()
        code, output = processes.finish(*command, STEPWELL_DATA_DIR=folder)
        assert (code, "Warning" in output) == (0, False), output
        dump = [*server.client("pg_dump"), "--schema-only", "--restrict-key=same"]
        schemas.append(subprocess.run(dump, capture_output=True, text=True, check=True).stdout)
    assert "CREATE TABLE public.workflows_run " in schemas[0]
    assert statements(schemas[0]) == statements(schemas[1])
