"""A module in STEPWELL_MODULES that starts a run as it is imported."""

import pytest

from tests.connectors.webhooks.helpers import subscribe

EAGER = """
from workflows import sdk

sdk.start("ask", {}, tenant=%r)
"""


@pytest.mark.servers
def test_a_run_that_is_started_on_import_gets_its_task_and_its_webhook(api, processes, tmp_path):
    api.publish("id: ask\nsteps: [{id: ask, kind: task}]")
    subscribe(api, "run.started")
    (tmp_path / "eager.py").write_text(EAGER % api.tenant)
    later = f"from workflows import sdk; sdk.start('ask', {{}}, tenant={api.tenant!r})"
    code, output = processes.finish("shell", "-c", later, STEPWELL_MODULES="eager")
    assert code == 0, output
    assert (len(api.list("/tasks")), len(api.list("/deliveries?direction=outbound"))) == (2, 2)
