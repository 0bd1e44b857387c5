import io
from urllib.parse import urlsplit

import pytest
from django.core.management import CommandError, call_command

from config.demo import webhooks
from tests.support.api import Api
from tests.support.bus import work
from tests.support.processes import free_port
from workflows.language.validation import Catalog
from workflows.steps.parser import validate
from workflows.testing import Coverage, Sandbox

DISPUTE = {"dispute": "DP-1", "amount": 20, "customer": "Marlpit Cycles"}


def test_a_dispute_is_answered_unless_the_customer_withdraws_it():
    coverage = Coverage()
    answered, withdrawn = (Sandbox(webhooks.DEFINITION, coverage=coverage).start("dispute", DISPUTE) for _ in range(2))
    answered.signal("news", {"type": "dispute.created"})
    answered.task().complete("contest")
    withdrawn.signal("news", {"type": "dispute.withdrawn"})
    assert (answered.output, withdrawn.output, coverage.untaken()) == (
        {"response": "contest"},
        {"response": "none"},
        [],
    )
    report = validate(webhooks.DEFINITION.read_bytes(), Catalog(connections=["payments"]))
    assert report.errors + report.warnings == []


def test_the_sample_command_starts_a_dispute(clock, processes):
    with pytest.raises(CommandError, match="up --demo"):
        call_command("sample")
    webhooks.load("default")
    webhooks.load("default")
    work()
    with pytest.raises(CommandError, match="Nothing answers"):
        call_command("sample", f"http://127.0.0.1:{free_port()}")
    admin = Api.superuser()
    call_command("sample", processes.serve("web", STEPWELL_ADMIN_TOKEN=None).url, stdout=(said := io.StringIO()))
    work()
    (run,) = admin.list("/runs?workflow=dispute")
    assert [task["title"] for task in admin.open_tasks(run["id"])] == ["Marlpit Cycles disputes a charge of 149.9"]
    assert admin.pages().get(urlsplit(said.getvalue().split()[-1]).path).status_code == 200
