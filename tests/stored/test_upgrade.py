import io
import json
from pathlib import Path

import pytest
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connection

from config import node
from tests.stored import ending, tables
from tests.support.api import Api
from tests.support.clock import Clock


@pytest.fixture
def empty_database(clock):
    def use(name):
        node.release_connections()
        ContentType.objects.clear_cache()
        connection.settings_dict["NAME"] = name

    usual = connection.settings_dict["NAME"]
    connection.cursor().execute("CREATE DATABASE stored TEMPLATE template0")
    use("stored")
    yield
    use(usual)
    connection.cursor().execute("DROP DATABASE stored (FORCE)")


@pytest.mark.servers
@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def test_stored_runs_end_after_the_migrations_as_they_would_have_without_them(empty_database, service, clock, path):
    stored = json.loads(path.read_text())
    tables.load(stored["migrations"], stored["tables"])
    call_command("migrate", verbosity=0, stdout=io.StringIO())
    Clock.install()
    clock.set(stored["now"])
    account = ending.finish(Api(*stored["admin"], service), clock)
    for part, expected in stored["ending"].items():
        assert json.dumps(account[part], indent=1).splitlines() == json.dumps(expected, indent=1).splitlines()
