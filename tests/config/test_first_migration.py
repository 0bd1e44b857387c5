import subprocess

import pytest

from config.database.embedded import Postgres


@pytest.mark.servers
def test_the_quick_first_migration_gives_the_schema_that_djangos_own_gives(processes):
    plain = "from django.core import management as m; m.call_command(m.load_command_class('django.core', 'migrate'))"
    schemas = []
    for command in (["migrate"], ["shell", "-c", plain]):
        (folder := processes.data_folder()).mkdir()
        processes.callback((server := Postgres(folder)).stop)
        server.start()
        code, output = processes.finish(*command, STEPWELL_DATA_DIR=folder)
        assert (code, "Warning" in output) == (0, False), output
        dump = [*server.client("pg_dump"), "--schema-only", "--restrict-key=same"]
        schemas.append(subprocess.run(dump, capture_output=True, text=True, check=True).stdout)
    assert "CREATE TABLE public.workflows_run " in schemas[0]
    assert schemas[0] == schemas[1]
