import json
import logging
import socket

import pytest

from config import logs
from tests.support.bus import work
from tests.support.waiting import eventually
from workflows import bus
from workflows.sdk import PermanentError

PAY = "id: pay\nsteps: [{id: charge, kind: call, tool: test.tool}]"


@pytest.fixture
def lines():
    """What this process logs, in a format."""
    handlers = []

    def listen(formatter):
        found, handler = [], logging.Handler()
        handler.emit = lambda record: found.append(formatter.format(record))
        handlers.append(handler)
        logging.getLogger().addHandler(handler)
        return found

    yield listen
    for handler in handlers:
        logging.getLogger().removeHandler(handler)


def declined(input, context):
    logging.getLogger("billing").warning("Asking the bank.\nTwice.")
    raise PermanentError("declined", "The card 4111 was declined.")


def test_a_tools_own_line_and_the_engines_name_the_run_the_step_and_the_node(api, tool, lines):
    tool(declined)
    run, logged = api.run(PAY), lines(logs.JsonLines())
    incident = api.incident(run)["id"]
    logging.getLogger("billing").warning("Afterwards.")
    own, attempt, opened, later = (json.loads(line) for line in logged)
    node = api.list(f"/runs/{run}/events")[-1]["node"]
    for line in (own, attempt, opened):
        assert (line["tenant"], line["run"], line["step"], line["node"]) == (api.tenant, run, "charge", node)
    assert (own["logger"], own["message"], own["attempt"]) == ("billing", "Asking the bank.\nTwice.", 1)
    assert (attempt["level"], attempt["message"]) == ("warning", "Attempt 1 of `charge` failed with `declined`.")
    assert opened["incident"] == incident
    assert "run" not in later
    assert not any("\n" in line or "card" in line for line in logged)


def test_a_failed_wakeups_traceback_stays_on_its_line(api, lines):
    wakeup = bus.Wakeup(kind="unheard_of", tenant_id=api.tenant)
    bus.schedule(wakeup)
    logged = lines(logs.JsonLines())
    work()
    (line,) = (json.loads(line) for line in logged)
    assert (line["level"], line["wakeup"]) == ("error", str(wakeup.id))
    assert line["exception"].startswith("Traceback")


def test_text_for_a_terminal_ends_with_the_run_and_the_step(api, tool, lines):
    tool(declined)
    run, logged = api.run(PAY), lines(logs.TextLines())
    work()
    assert logged[1].endswith(f"Attempt 1 of `charge` failed with `declined`. run={run} step=charge")


@pytest.mark.servers
def test_a_worker_whose_output_is_no_terminal_logs_json(api, processes):
    worker = processes.start("worker", STEPWELL_LOG_LEVEL="debug", STEPWELL_MODULES="tests.support.tools")
    run = api.run(PAY.replace("test.tool", "test.echo"))
    line = json.loads(eventually(lambda: next((each for each in worker.output.split("\n")[:-1] if run in each), None)))
    assert (line["level"], line["run"], line["step"]) == ("debug", run, "charge")
    assert line["node"].startswith(f"{socket.gethostname()}:")


def test_an_unknown_format_is_refused_by_name(processes):
    code, output = processes.finish("validate", "none.yaml", STEPWELL_LOG_FORMAT="xml")
    assert (code, output.strip()) == (1, "stepwell: STEPWELL_LOG_FORMAT must be one of json, text, not 'xml'.")
