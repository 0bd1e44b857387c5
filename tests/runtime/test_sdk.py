import re

import pytest
from django.db import transaction

from tests.support.bus import work
from tests.support.processes import ROOT
from tests.support.waiting import in_thread
from workflows import sdk

CALL = "id: call\nsteps: [{id: go, kind: call, tool: http.request, input: {url: SERVICE/go}}]"


def test_a_run_started_in_a_transaction_runs_only_after_the_commit(api, service):
    api.publish(CALL)
    with transaction.atomic():
        run = sdk.start("call", {}, tenant=api.tenant)
        in_thread(work).result()
        assert (run.status, service.received) == ("running", [])
    assert (api.output(run.id), service.paths()) == ({}, ["/go"])


def test_a_run_started_in_a_transaction_that_rolls_back_never_runs(api, service):
    api.publish(CALL)
    with transaction.atomic():
        sdk.start("call", {}, tenant=api.tenant)
        transaction.set_rollback(True)
    work()
    assert (api.list("/runs"), service.received) == ([], [])


def test_a_refusal_leaves_the_callers_transaction_usable(api):
    api.publish(CALL)
    with transaction.atomic():
        with pytest.raises(sdk.Refused, match="Did you mean `call`"):
            sdk.start("cal", {}, tenant=api.tenant)
        with pytest.raises(sdk.Invalid, match=r"input\.when: A set is not JSON data"):
            sdk.start("call", {"when": {1}}, tenant=api.tenant)
        run = sdk.start("call", {}, tenant=api.tenant)
    assert [found["id"] for found in api.list("/runs")] == [run.id]


@pytest.mark.parametrize("run_id", ["nonsense", "00000000-0000-0000-0000-000000000000"])
def test_a_signal_to_no_run_says_so(clock, run_id):
    with pytest.raises(sdk.Refused, match="There is no run"):
        sdk.signal(run_id, "go", {})


def test_a_signal_with_a_tenant_cannot_reach_anothers_run(api):
    run = api.run(CALL)
    with pytest.raises(sdk.Refused, match="There is no run"):
        sdk.signal(run, "go", {}, tenant="default")


def test_the_guides_start_and_signal_example_runs(clock, processes, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/authors/python.md").read_text(), re.DOTALL)
    (tmp_path / "guide.py").write_text("\n".join(block for block in blocks if "start(" not in block))
    (example,) = (block for block in blocks if "start(" in block)
    web = processes.serve("web", STEPWELL_MODULES="guide")
    code, output = processes.finish("shell", "-c", example, STEPWELL_MODULES="guide")
    assert code == 0, output
    assert len(web.api("GET", "/runs?workflow=invoice")["results"]) == 1
