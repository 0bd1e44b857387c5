"""The section "Add a step kind" of CONTRIBUTING.md, followed to the letter."""

import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.admin.test_run_page import sentence, source
from tests.support.bus import work
from workflows.engine.evaluation import Evaluator
from workflows.engine.outcomes import Fault
from workflows.language.fields import LONGEST_KIND
from workflows.models import StepDefinition, StepRun
from workflows.steps import KINDS, parser
from workflows.testing import Sandbox, definitions

ROOT = Path(__file__).parents[2]
SECTION = (ROOT / "CONTRIBUTING.md").read_text().split("## Add a step kind")[1].split("\n## ")[0]
MODULE, WORKFLOW = re.findall(r"```\w+\n(.*?)```", SECTION, re.DOTALL)
TRIAL = """
import sys
from workflows.language import diagram
from workflows.language.validation import Catalog
from workflows.sdk import Workflow
from workflows.steps import parser
from workflows.steps.hold import HoldBlock
from workflows.testing import Sandbox

text = sys.argv[1]
document = parser.validate(text, Catalog()).accepted()
wrong = parser.validate(text.replace("input.amount }\\"", "nothing }\\", limit: -1"), Catalog())
assert {(error.code, error.path[2]) for error in wrong.errors} == {("bad_expression", "amount"), ("bad_value", "limit")}
assert parser.json_schema()["$defs"]["Hold"]["properties"]["amount"]["description"] == "The amount to compare."
assert "hold over 1000" in diagram.dot(parser.graph(document))

class Payout(Workflow):
    id = "payout"
    steps = [HoldBlock("cool_off", "${ input.amount }", set={"held": "${ result.held }"})]

assert Payout.document() == document
box = Sandbox(text)
small, large, odd = (box.start("payout", {"amount": amount}) for amount in (5, 5000, "many"))
assert (small.output, large.status, odd.status) == ({"held": False}, "waiting", "incident")
box.advance("1d")
assert large.output == {"held": True}
"""


def run_with(module, program, folder):
    """Runs a program against a copy of the package that has one more file, and one more entry in `KINDS`."""
    steps = shutil.copytree(ROOT / "workflows", folder / "workflows") / "steps"
    (steps / "hold.py").write_text(module)
    listing = steps / "__init__.py"
    added = re.sub(r"(?m)^KINDS.*\n", r"from workflows.steps.hold import Hold\n\g<0>    Hold,\n", listing.read_text())
    listing.write_text(added)
    return subprocess.run([sys.executable, "-c", program, WORKFLOW], cwd=folder, capture_output=True, text=True)


def test_one_file_and_its_entry_make_a_kind_that_validates_runs_and_is_drawn(tmp_path):
    trial = run_with(MODULE, TRIAL, tmp_path)
    assert trial.returncode == 0, trial.stderr


def test_a_kind_without_its_behaviour_stops_start_up(tmp_path):
    trial = run_with(MODULE.replace("def start(", "def begin("), "import workflows.sdk", tmp_path)
    assert "TypeError: The step kind `Hold` must define `start`." in trial.stderr


def test_a_kind_whose_name_the_tables_cannot_store_stops_start_up(tmp_path):
    assert {table._meta.get_field("kind").max_length for table in (StepDefinition, StepRun)} == {LONGEST_KIND}
    trial = run_with(MODULE.replace('"hold"', '"hold_large_amount"'), "import workflows.sdk", tmp_path)
    assert "TypeError: The `kind` of `Hold` may have at most 16 characters." in trial.stderr


@pytest.fixture
def hold(tmp_path, monkeypatch):
    (tmp_path / "hold.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    kind = importlib.import_module("hold").Hold
    monkeypatch.setattr(parser, "KINDS", (*KINDS, kind))
    yield kind
    del sys.modules["hold"]
    definitions._graph.cache_clear()  # it holds this import of the kind


def test_a_new_kind_runs_on_the_database_and_shows_in_the_portal(hold, api, clock):
    run = api.run(WORKFLOW, amount=5000)
    assert sentence(api, run).startswith("It waits for the end of a hold at “cool_off”, until ")
    assert "hold over 1000" in source(api, run).text
    clock.advance("1d")
    work()
    assert api.get(f"/runs/{run}")["output"] == {"held": True}


def test_a_start_that_forgets_to_end_does_not_leave_a_run_hanging(hold, monkeypatch):
    monkeypatch.setattr(hold, "start", lambda self, machine, execution: None)
    with pytest.raises(AssertionError, match="must succeed, fail or begin a wait"):
        Sandbox(WORKFLOW).start("payout", {"amount": 5})


def test_a_resume_that_forgets_to_end_does_not_leave_a_run_hanging(hold, monkeypatch):
    monkeypatch.setattr(hold, "resume", lambda self, machine, execution, event: None)
    box = Sandbox(WORKFLOW)
    box.start("payout", {"amount": 5000})
    with pytest.raises(AssertionError, match="must succeed, fail or begin another wait"):
        box.advance("1d")


def fails_to_evaluate(self, machine, execution, event):
    Evaluator(machine, execution).data("amount", "${ input.missing }")


def raises_a_fault(self, machine, execution, event):
    raise Fault("expression_error", "It is not a number.")


@pytest.mark.parametrize("resume", [fails_to_evaluate, raises_a_fault])
def test_an_error_in_resume_opens_an_incident_whose_retry_starts_the_step_again(hold, monkeypatch, resume):
    box = Sandbox(WORKFLOW)
    run = box.start("payout", {"amount": 5000})
    with monkeypatch.context() as patch:
        patch.setattr(hold, "resume", resume)
        box.advance("1d")
    assert (run.status, run.incident().error["code"]) == ("incident", "expression_error")
    run.incident().retry()
    assert (run.status, run.incidents) == ("waiting", [])
    box.advance("1d")
    assert run.output == {"held": True}
